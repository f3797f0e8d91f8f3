"""The figures of one classifier, and the rule that chooses among many."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from torch_geometric_fair.audit.decisions.study import Decisions
from torch_geometric_fair.metadata.groups import Groups, intersections
from torch_geometric_fair.metrics.decisions.group_gaps import GroupGaps
from torch_geometric_fair.metrics.decisions.labels import numbered
from torch_geometric_fair.metrics.intervals import auc_with_influence, share_interval, z_score
from torch_geometric_fair.nn import ScoreEqualizer

KEPT_UTILITY, _NEGLIGIBLE_GAP = 0.95, 0.01
RULE = (
    "Utility is the mean of AUC and balanced accuracy on the validation set. Among the epochs "
    f"and settings that keep {KEPT_UTILITY:.0%} of the plain model's, the smallest gap wins. Gaps "
    f"under what chance gives, or under {_NEGLIGIBLE_GAP:g}, count as equal, and then utility "
    "decides, with one standard error in favour of the trees. The parity gap "
    "needs no labels, so it is taken over everyone outside the test set."
)


@dataclass(frozen=True)
class Validation:
    utility: float
    gap: float
    negligible: float
    error: float = 0.0  # the utility's standard error, roughly


@dataclass(frozen=True)
class Fitted:
    validation: Validation
    probabilities: np.ndarray
    setting: str = ""
    epoch: int = 0
    weights: dict[str, Any] = field(default_factory=dict)
    equalizer: ScoreEqualizer | None = None


def most_useful(options: Sequence[Fitted]) -> Fitted:
    return max(options, key=lambda each: each.validation.utility)


def fairest(options: Sequence[Fitted], plain_utility: float) -> Fitted:
    useful = [each for each in options if each.validation.utility >= KEPT_UTILITY * plain_utility]
    if not useful:
        return most_useful(options)
    negligible = most_useful(useful).validation.negligible
    return min(useful, key=lambda e: (max(e.validation.gap, negligible), -e.validation.utility))


@dataclass(frozen=True)
class Judge:
    y: np.ndarray  # -1 is unknown
    classes: list[Any]
    attributes: dict[str, Groups]
    val: np.ndarray
    test: np.ndarray
    criterion: str

    def validate(self, probabilities: np.ndarray) -> Validation:
        """It reads nothing of the test nodes, and no label outside validation."""
        figures, rows = quality(probabilities[self.val], self.y[self.val]), ~self.test
        y = np.where(self.val, self.y, -1)[rows]
        groups = {"": intersections(list(self.attributes.values())).select(rows)}
        gaps = GroupGaps(numbered(decisions(probabilities[rows]), y, self.classes), groups, True)
        chance = (gaps.chance[self.criterion] or {"mean": 0.0})["mean"]
        return Validation(
            (figures["auc"] + figures["balanced_accuracy"]) / 2,
            float(np.nan_to_num(gaps[self.criterion])),
            max(chance, _NEGLIGIBLE_GAP),
            float(np.ptp(figures["auc_interval"])) / 4,
        )

    def on_test(self, probabilities: np.ndarray) -> dict[str, Any]:
        rows = self.test & (self.y >= 0)
        return quality(probabilities[rows], self.y[rows]) | self.gaps(probabilities, rows)

    def gaps(self, probabilities: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
        groups = {name: each.select(rows) for name, each in self.attributes.items()}
        own = probabilities[rows]
        scores = own[:, 1] if len(self.classes) == 2 else None
        return Decisions(decisions(own), self.y[rows], self.classes, groups, scores).figures()


def decisions(probabilities: np.ndarray) -> np.ndarray:
    """Of two classes, the positive one from a score of 0.5 up."""
    is_binary = probabilities.shape[1] == 2
    return (probabilities[:, 1] >= 0.5).astype(int) if is_binary else probabilities.argmax(axis=1)


def quality(probabilities: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """With more than two classes, AUC and F1 are means over those that occur."""
    decided, present = decisions(probabilities), np.unique(y)
    positives = [1] if probabilities.shape[1] == 2 else present
    aucs, influences = zip(
        *(auc_with_influence(probabilities[:, c], y == c) for c in positives), strict=True
    )
    variance, smallest = np.square(np.mean(influences, axis=0)).sum(), np.bincount(y)[present].min()
    auc = share_interval(float(np.mean(aucs)), variance, int(smallest), z_score())
    hits = {c: ((decided == c) & (y == c)).sum() for c in present}
    return {
        "auc": auc.value,
        "auc_interval": [auc.low, auc.high],
        "f1": float(
            np.mean([2 * hits[c] / ((decided == c).sum() + (y == c).sum()) for c in positives])
        ),
        "balanced_accuracy": float(np.mean([hits[c] / (y == c).sum() for c in present])),
        "accuracy": float((decided == y).mean()),
    }
