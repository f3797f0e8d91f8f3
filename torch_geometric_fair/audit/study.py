"""Everything that is measured on one embedding matrix."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from torch_geometric_fair.audit.attribute_study import AttributeStudy, Finding, study_attribute
from torch_geometric_fair.audit.picture import Picture, pca_picture
from torch_geometric_fair.metrics.intervals import CONFIDENCE, Estimate
from torch_geometric_fair.metrics.leakage import metadata_leakage
from torch_geometric_fair.metrics.link_prediction import link_auc
from torch_geometric_fair.metrics.probes import PROBES
from torch_geometric_fair.utils.attributes import Attribute

DEFAULT_MAX_ROWS = 5000


@dataclass(frozen=True)
class Utility:
    link_auc: Estimate | None
    link_auc_within: dict[str, Estimate | None]  # by attribute, for pairs inside one class
    held_out: bool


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
        """The worst finding of any attribute."""
        order: tuple[Finding, ...] = ("leaks", "cannot tell", "not found")
        return min((study.finding for study in self.attributes), key=order.index, default=None)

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


def measure_utility(
    embeddings: Tensor,
    attributes: list[Attribute],
    edges: np.ndarray,
    train_edges: np.ndarray | None,
    seed: int,
) -> Utility:
    matrix = embeddings.float().numpy()
    within = {
        attribute.name: link_auc(matrix, edges, train_edges, attribute.values.numpy(), seed)
        for attribute in attributes
        if attribute.categorical
    }
    overall = link_auc(matrix, edges, train_edges, seed=seed)
    return Utility(overall, within, held_out=train_edges is not None)


def run_study(
    embeddings: Tensor,
    attributes: list[Attribute],
    utility: Utility | None,
    *,
    seed: int,
    progress: bool,
    max_rows: int = DEFAULT_MAX_ROWS,
) -> Study:
    steps = len(attributes) * len(PROBES)
    with tqdm(total=steps, desc="Probing", leave=False, disable=not (progress and steps)) as bar:
        studies = [
            study_attribute(
                embeddings,
                attribute,
                false_alarm_rate=(1 - CONFIDENCE) / len(attributes),
                max_rows=max_rows,
                seed=seed,
                on_probe=bar.update,
            )
            for attribute in attributes
        ]
    pictures = [pca_picture(embeddings, attribute, seed) for attribute in attributes]
    return Study(
        (embeddings.size(0), embeddings.size(1)),
        studies,
        metadata_leakage(embeddings, attributes) if attributes else None,
        metadata_leakage(embeddings, attributes, relative=True) if attributes else None,
        utility,
        pictures or [pca_picture(embeddings, None, seed)],
    )
