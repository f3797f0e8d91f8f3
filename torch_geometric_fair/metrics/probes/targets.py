"""What a probe is asked to read, and how its answers are scored.

Rows are compared only within a cell: one fold, as the folds' models are not on one scale, and one
stratum of whatever is given. So what the strata tell about the attribute earns a probe nothing.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from torch_geometric_fair.metrics.intervals import Estimate, share_interval, z_score
from torch_geometric_fair.metrics.probes.chance import R2Chance, class_chances

FOLDS = 5
_ROWS_IN_A_CELL = 5
_FAR_GUESS = 3.0  # standard deviations; further out, two lucky rows could pass for a leak


@dataclass(frozen=True)
class ProbeScore:
    """Classes get all but ``r2``, and a number gets ``r2`` alone."""

    probe: str
    view: str
    beats_chance: bool
    auc: Estimate | None = None
    accuracy: Estimate | None = None
    balanced_accuracy: float | None = None
    r2: Estimate | None = None
    class_aucs: dict[str, Estimate] | None = None  # for three or more classes

    @property
    def headline(self) -> Estimate:
        score = self.auc or self.r2
        assert score is not None
        return score

    @property
    def chance(self) -> float:
        return 0.5 if self.auc else 0.0

    @property
    def reading(self) -> Estimate:
        """The score of someone who turns the answers round if they are mostly wrong."""
        return self.headline.folded(self.chance)

    @property
    def is_reversed(self) -> bool:
        return self.headline.high < self.chance


class ClassTarget:
    """``y`` numbers the classes from 0."""

    are_classes = True

    def __init__(
        self,
        y: np.ndarray,
        labels: list[str],
        strata: np.ndarray,
        error_rate: float,
        seed: int,
        folds: int = FOLDS,
    ) -> None:
        self.y, self.labels, self.sizes = y, labels, np.bincount(y)
        self.folds, self.cells = _folds_and_cells(y, strata, folds, seed)
        one_hot = np.eye(len(labels), dtype=np.float32)[y]
        self.columns = np.ascontiguousarray(one_hot[:, 1:] if len(labels) == 2 else one_hot)

        # A row teaches as far as its stratum holds other classes. Classes weigh the same.
        weights = 1.001 - _means(one_hot, strata)[np.arange(len(y)), y]
        weights *= len(y) / len(labels) / np.bincount(y, weights)[y]
        self.weights = weights.astype(np.float32)

        others, cell_sizes = 1 - _means(one_hot, self.cells), np.bincount(self.cells)[self.cells]
        self.information = (cell_sizes / (cell_sizes + 1)) @ (one_hot * others)
        self.chance, self.class_chances = class_chances(self.information, self.sizes, error_rate)

    def aucs(self, scores: np.ndarray) -> np.ndarray:
        """For each column, van Elteren's mean of the cells' AUCs."""
        cell_sizes = np.bincount(self.cells)
        earlier = (np.cumsum(cell_sizes) - cell_sizes)[self.cells, None]
        ranks = rankdata(rankdata(scores, axis=0) + len(scores) * self.cells[:, None], axis=0)
        places = (ranks - earlier) / (cell_sizes[self.cells, None] + 1) - 0.5
        information = np.maximum(self.information[-scores.shape[1] :], 1e-9)
        return 0.5 + (places * self.columns).sum(axis=0) / information

    def correct(self, scores: np.ndarray) -> np.ndarray:
        return (scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) == self.y

    def score(self, probe: str, by_view: dict[str, np.ndarray]) -> ProbeScore:
        """The mean and each class take the view in which they are furthest from chance."""
        aucs = {view: self.aucs(scores) for view, scores in by_view.items()}
        view = max(aucs, key=lambda name: abs(aucs[name].mean() - 0.5))
        auc, table = self.chance.estimate(aucs[view].mean()), np.array(list(aucs.values()))
        best = np.choose(np.abs(table - 0.5).argmax(axis=0), table)
        class_aucs = {
            self.labels[number]: chance.estimate(best[number])
            for number, chance in enumerate(self.class_chances)
        }
        correct = self.correct(by_view[view])
        variance = 2 * float(correct.var()) / len(correct)
        return ProbeScore(
            probe,
            view,
            beats_chance=any(each.folded(0.5).low > 0.5 for each in (auc, *class_aucs.values())),
            auc=auc,
            accuracy=share_interval(float(correct.mean()), variance, len(correct), z_score()),
            balanced_accuracy=float((np.bincount(self.y, correct) / self.sizes).mean()),
            class_aucs=class_aucs or None,
        )


class NumberTarget:
    """R² is the squared correlation of the guesses with ``y``, and keeps its sign.

    It does not punish guesses for their scale, which anyone could correct. A number with far values
    is read by its rank, as they would else be all of its variance.
    """

    are_classes = False

    def __init__(
        self, y: np.ndarray, strata: np.ndarray, error_rate: float, seed: int, folds: int = FOLDS
    ) -> None:
        self.folds, self.cells = _folds_and_cells(np.zeros(len(y)), strata, folds, seed)
        y = rankdata(y) if far_values(y).any() else y
        y = ((y - y.mean()) / np.ptp(y))[:, None]
        self.columns = _unit(within(y, strata)).astype(np.float32)
        self.weights = np.ones(len(y), np.float32)
        self.residuals = _unit(within(y, self.cells))
        self.information = int(len(y) - self.cells.max() - 1) if self.residuals.any() else 0
        self.chance = R2Chance(self.information, error_rate)

    def correlation(self, scores: np.ndarray) -> float:
        guesses = scores.astype(float) - _means(scores, self.cells)
        guesses /= np.sqrt(_means(guesses**2, self.cells)).clip(min=1e-9)
        return float((guesses.clip(-_FAR_GUESS, _FAR_GUESS) * self.residuals).mean())

    def score(self, probe: str, by_view: dict[str, np.ndarray]) -> ProbeScore:
        correlations = {view: self.correlation(scores) for view, scores in by_view.items()}
        view = max(correlations, key=lambda name: abs(correlations[name]))
        r2 = self.chance.estimate(correlations[view])
        return ProbeScore(probe, view, beats_chance=r2.folded(0).low > 0, r2=r2)


Target = ClassTarget | NumberTarget


def far_values(y: np.ndarray) -> np.ndarray:
    """Marks what lies outside Tukey's outer fences."""
    low, high = np.quantile(y, [0.25, 0.75])
    return (y < low - 3 * (high - low)) | (y > high + 3 * (high - low))


def within(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return columns - _means(columns, groups)


def _folds_and_cells(
    classes: np.ndarray, strata: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each class is dealt out evenly."""
    folds, shuffled = np.empty(len(classes), int), np.random.default_rng(seed).random(len(classes))
    folds[np.lexsort((shuffled, classes))] = np.arange(len(classes)) % count
    if strata.max() + 1 >= count:
        # Spread over the folds, a small stratum would have no two rows to compare.
        is_small = np.bincount(strata)[strata] < _ROWS_IN_A_CELL * count
        folds[is_small] = strata[is_small] % count
    return folds, np.unique(strata * count + folds, return_inverse=True)[1]


def _means(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the mean of its group."""
    sums = np.stack([np.bincount(groups, column) for column in columns.T], axis=1)
    return (sums / np.bincount(groups).clip(min=1)[:, None])[groups]


def _unit(values: np.ndarray) -> np.ndarray:
    spread = values.std()
    return values / spread if spread > 1e-9 else np.zeros_like(values)
