"""A gate on a sample that stands for people who are yet to come."""

from dataclasses import dataclass
from typing import Any

from torch_geometric_fair.audit.study import Study
from torch_geometric_fair.metrics.intervals import Estimate


@dataclass(frozen=True)
class SampleCheck:
    """A sample's score scatters widely, so it fails only where its whole interval is too high."""

    what: str
    score: Estimate
    most_r2: float | None = None  # for a number, in place of the limit on the AUC

    def leak(self, limit: float) -> str | None:
        return self._sentence if self.score.low > (self.most_r2 or limit) else None

    def objection(self, limit: float) -> str | None:
        return self.leak(limit)

    def remarks(self, limit: float) -> list[str]:
        is_high = self.score.value > (self.most_r2 or limit)
        return [f"{self._sentence} That sample cannot show that it is over the limit."] * is_high

    @property
    def _sentence(self) -> str:
        score = "{value:.3f} ({low:.3f} to {high:.3f})".format(**vars(self.score))
        return f"A probe reads {self.what} at {'R²' if self.most_r2 else 'AUC'} {score}."


def on_vectors(study: Study, where: str) -> list[SampleCheck]:
    """For each attribute, and for its worst class if it has three or more."""
    checks = []
    for each in study.attributes:
        if each.strongest:
            most_r2 = None if each.is_categorical else each.negligible
            checks.append(SampleCheck(f"“{each.name}” {where}", each.strongest.reading, most_r2))
        if each.has_many_classes:
            worst = max(each.class_results, key=lambda result: result.auc.low)
            checks.append(
                SampleCheck(f"the class “{worst.name}” of “{each.name}” {where}", worst.auc)
            )
    return checks


def on_lists(aucs: dict[str, Any], worst: dict[str, Any], where: str) -> list[SampleCheck]:
    found = {f"“{name}”": auc for name, auc in aucs.items() if auc}
    found |= {f"the class “{auc['group']}” of “{name}”": auc for name, auc in worst.items() if auc}
    return [
        SampleCheck(f"{what} {where}", Estimate(auc["value"], auc["low"], auc["high"]))
        for what, auc in found.items()
    ]
