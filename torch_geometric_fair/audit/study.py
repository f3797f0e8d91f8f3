"""Everything that is measured on one embedding matrix."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from torch_geometric_fair.audit.leakage.attribute_study import AttributeStudy, ClassResult, Finding
from torch_geometric_fair.audit.leakage.probing import Prober
from torch_geometric_fair.audit.utility import Links, Utility, variance_kept
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.intervals import CONFIDENCE
from torch_geometric_fair.metrics.leakage import coarse, leakages
from torch_geometric_fair.metrics.probes.task_probe import task_auc
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.utils.stages import announce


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

    @property
    def finding(self) -> Finding | None:
        return worst_finding(self.attributes)

    def strongest(self, categorical: bool) -> float | None:
        chosen = (study for study in self.attributes if study.is_categorical == categorical)
        return max((s.strongest.reading.value for s in chosen if s.strongest), default=None)

    @property
    def worst_class(self) -> ClassResult | None:
        classes = (study.worst_class for study in self.attributes)
        return max(filter(None, classes), key=ClassResult.severity, default=None)

    def to_dict(self) -> dict[str, Any]:
        leakage = {
            "finding": self.finding,
            "strongest_probe_auc": self.strongest(categorical=True),
            "strongest_probe_r2": self.strongest(categorical=False),
            "worst_class": _plain(self.worst_class),
            "metadata_leakage": self.metadata_leakage,
            "relative_leakage": self.relative_leakage,
            "attributes": [study.to_dict() for study in self.attributes],
        }
        return {
            "embeddings": {"rows": self.shape[0], "dimensions": self.shape[1]},
            "leakage": leakage if self.attributes else None,
            "utility": _plain(self.utility),
        }


@dataclass(frozen=True)
class Comparison:
    """The same nodes after debiasing, and perhaps before."""

    after: Study
    before: Study | None

    @property
    def columns(self) -> dict[str, Study]:
        if self.before is None:
            return {"Result": self.after}
        return {"Before": self.before, "After": self.after}

    def to_dict(self) -> dict[str, Any]:
        return {**self.after.to_dict(), "before": self.before.to_dict() if self.before else None}


def _plain(record: Any) -> dict[str, Any] | None:
    return None if record is None else asdict(record)


@dataclass
class Auditor:
    """Measures any number of embedding matrices of the same nodes, in the same way."""

    attributes: list[Attribute]
    seed: int
    progress: bool = False
    max_rows: int = AuditSettings.max_rows
    links: Links | None = None
    task: tuple[Tensor, Tensor] | None = None
    degrees: np.ndarray | None = None
    given: list[Attribute] = field(default_factory=list)
    is_brief: bool = False

    def utility(
        self,
        embeddings: Tensor,
        original: Tensor | None = None,
        known: Utility | None = None,
        links: Links | None = None,
    ) -> Utility | None:
        """``original`` is what the embeddings were filtered from; ``known`` is measured already."""
        utility = known or Utility()
        if links := links or self.links:
            if self.degrees is None:
                self.degrees = links.degrees(len(embeddings))
            announce("Measuring link prediction")
            utility = links.measure(embeddings, self.attributes, self.degrees, self.seed)
        if self.task is not None:
            utility = replace(utility, task_auc=task_auc(embeddings, *self.task, self.seed))
        if original is not None:
            utility = replace(utility, variance_kept=variance_kept(original, embeddings))
        return None if utility == Utility() else utility

    def compare(
        self, after: Tensor, before: Tensor | None, rows: Tensor | None = None
    ) -> Comparison:
        """Leakage alone."""
        earlier = None if before is None else self.study_before(before, rows=rows)
        return Comparison(self.study(after, rows=rows), earlier)

    def compare_filtered(
        self, after: Tensor, before: Tensor, rows: Tensor | None = None
    ) -> Comparison:
        later = self.study(after, self.utility(after, before), rows)
        return Comparison(later, self.study_before(before, self.utility(before, before), rows))

    def study_before(
        self, embeddings: Tensor, utility: Utility | None = None, rows: Tensor | None = None
    ) -> Study:
        """Of embeddings that no finding or gate is about, so that a plain leak needs no more."""
        return replace(self, is_brief=True).study(embeddings, utility, rows)

    def study(
        self, embeddings: Tensor, utility: Utility | None = None, rows: Tensor | None = None
    ) -> Study:
        """Only the ``rows`` of a mask are probed."""
        attributes = self.attributes
        if rows is not None:
            attributes = [attribute.among(rows) for attribute in attributes]
        rate = (1 - CONFIDENCE) / max(len(attributes), 1)
        prober = Prober(self.given, self.degrees, rate, self.max_rows, self.seed, self.is_brief)
        if attributes:
            announce("Auditing")
        shown = self.progress and bool(attributes)
        studies = [
            prober.study(embeddings, attribute)
            for attribute in tqdm(attributes, desc="Probing", leave=False, disable=not shown)
        ]
        present = [attribute for attribute in attributes if attribute.known.any()]
        absolute, relative = map(coarse, leakages(embeddings, present)) if present else (None, None)
        return Study((embeddings.size(0), embeddings.size(1)), studies, absolute, relative, utility)
