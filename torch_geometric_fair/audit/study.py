"""Everything that is measured on one embedding matrix."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from torch_geometric_fair.audit.attribute_study import AttributeStudy, Finding, study_attribute
from torch_geometric_fair.audit.picture import Picture, pca_picture
from torch_geometric_fair.audit.utility import Links, Utility, variance_kept
from torch_geometric_fair.metrics.intervals import CONFIDENCE
from torch_geometric_fair.metrics.leakage import leakages
from torch_geometric_fair.metrics.probes import PROBES
from torch_geometric_fair.metrics.task_probe import task_auc
from torch_geometric_fair.utils.attributes import Attribute

DEFAULT_MAX_ROWS = 5000


def worst_finding(studies: Iterable[AttributeStudy]) -> Finding | None:
    order: tuple[Finding, ...] = ("leaks", "cannot tell", "not found")
    return min((study.finding for study in studies), key=order.index, default=None)


@dataclass(frozen=True)
class Study:
    shape: tuple[int, int]
    attributes: list[AttributeStudy]
    metadata_leakage: float | None
    relative_leakage: float | None
    utility: Utility | None
    pictures: list[Picture]

    @property
    def finding(self) -> Finding | None:
        return worst_finding(self.attributes)

    def strongest(self, categorical: bool) -> float | None:
        chosen = (study for study in self.attributes if study.is_categorical == categorical)
        return max((s.strongest.headline.value for s in chosen if s.strongest), default=None)

    def to_dict(self) -> dict[str, Any]:
        leakage = {
            "finding": self.finding,
            "strongest_probe_auc": self.strongest(categorical=True),
            "strongest_probe_r2": self.strongest(categorical=False),
            "metadata_leakage": self.metadata_leakage,
            "relative_leakage": self.relative_leakage,
            "attributes": [
                {**asdict(study), "chance": study.chance, "finding": study.finding}
                for study in self.attributes
            ],
        }
        return {
            "embeddings": {"rows": self.shape[0], "dimensions": self.shape[1]},
            "leakage": leakage if self.attributes else None,
            "utility": asdict(self.utility) if self.utility else None,
        }


@dataclass
class Auditor:
    """Measures any number of embedding matrices of the same nodes, in the same way."""

    attributes: list[Attribute]
    seed: int
    progress: bool = False
    max_rows: int = DEFAULT_MAX_ROWS
    links: Links | None = None
    task: tuple[Tensor, Tensor] | None = None
    degrees: np.ndarray | None = None

    def utility(
        self, embeddings: Tensor, original: Tensor | None = None, known: Utility | None = None
    ) -> Utility | None:
        """``original`` is what the embeddings were filtered from; ``known`` is measured already."""
        utility = known or Utility()
        if self.links is not None:
            if self.degrees is None:
                self.degrees = self.links.degrees(len(embeddings))
            utility = self.links.measure(embeddings, self.attributes, self.degrees, self.seed)
        if self.task is not None:
            utility = replace(utility, task_auc=task_auc(embeddings, *self.task, self.seed))
        if original is not None:
            utility = replace(utility, variance_kept=variance_kept(original, embeddings))
        return None if utility == Utility() else utility

    def study(
        self, embeddings: Tensor, utility: Utility | None = None, rows: Tensor | None = None
    ) -> Study:
        """Only the ``rows`` of a mask are probed."""
        attributes = self.attributes
        if rows is not None:
            attributes = [replace(a, values=a.values.where(rows, torch.nan)) for a in attributes]
        steps = len(attributes) * len(PROBES)
        with tqdm(
            total=steps, desc="Probing", leave=False, disable=not (self.progress and steps)
        ) as bar:
            studies = [
                study_attribute(
                    embeddings,
                    attribute,
                    self.degrees,
                    false_alarm_rate=(1 - CONFIDENCE) / len(attributes),
                    max_rows=self.max_rows,
                    seed=self.seed,
                    on_probe=bar.update,
                )
                for attribute in attributes
            ]
        present = [attribute for attribute in attributes if attribute.known.any()]
        absolute, relative = leakages(embeddings, present) if present else (None, None)
        pictured: list[Any] = [a if a.known.any() else None for a in attributes] or [None]
        pictures = [pca_picture(embeddings, attribute, self.seed) for attribute in pictured]
        return Study(
            (embeddings.size(0), embeddings.size(1)), studies, absolute, relative, utility, pictures
        )
