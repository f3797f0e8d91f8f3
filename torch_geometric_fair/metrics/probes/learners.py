"""The probes that train on a sample. Each learns a lesson, and scores other rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, RidgeCV

from torch_geometric_fair.kernels.probes.boosting import BINS, boost
from torch_geometric_fair.kernels.probes.mlp import train_mlp

_HIDDEN_UNITS, _BATCH_SIZE = 64, 128
_MAX_KERNEL_ROWS, _PAIRS_AT_ONCE = 4000, 2**22


@dataclass(frozen=True)
class Lesson:
    """Training rows in float32, in random order.

    ``targets`` has one column for a number or for two classes, and else one for each class. Scores
    have the same columns; with two classes a positive one stands for the second.
    """

    x: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    are_classes: bool
    seed: int

    def first(self, rows: int) -> "Lesson":
        return replace(
            self, x=self.x[:rows], targets=self.targets[:rows], weights=self.weights[:rows]
        )

    @property
    def centred_targets(self) -> np.ndarray:
        return self.targets - np.average(self.targets, axis=0, weights=self.weights)


def linear(lesson: Lesson, x: np.ndarray) -> np.ndarray:
    if not lesson.are_classes:
        model = RidgeCV(alphas=np.logspace(-2, 5, 8)).fit(lesson.x, lesson.targets[:, 0])
        return model.predict(x)[:, None]
    columns = lesson.targets.shape[1]
    y = lesson.targets.argmax(axis=1) if columns > 1 else lesson.targets[:, 0]
    if y.min() == y.max():
        return np.zeros((len(x), columns))
    model = LogisticRegression(max_iter=300).fit(lesson.x, y, sample_weight=lesson.weights)
    margins = model.decision_function(x).reshape(len(x), -1)
    if columns == 1:
        return margins
    scores = np.full((len(x), columns), -np.inf)
    margins = np.pad(margins, ((0, 0), (len(model.classes_) - margins.shape[1], 0)))
    scores[:, model.classes_] = log_softmax(margins.astype(float), axis=1)
    return scores


def mlp(lesson: Lesson, x: np.ndarray) -> np.ndarray:
    generator, rows = np.random.default_rng(lesson.seed), len(lesson.x)
    size = min(_BATCH_SIZE, rows)
    epochs = int(np.clip(1000 * size // rows, 10, 200))
    order = np.concatenate([generator.permutation(rows) for _ in range(epochs)])
    batches = order[: len(order) // size * size].reshape(-1, size)
    first, second = (
        (generator.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))).astype(np.float32)
        for shape in (
            (x.shape[1] + 1, _HIDDEN_UNITS),
            (_HIDDEN_UNITS, lesson.targets.shape[1]),
        )
    )
    train, x = (np.pad(each, ((0, 0), (0, 1)), constant_values=1) for each in (lesson.x, x))
    train_mlp(train, lesson.targets, lesson.weights, lesson.are_classes, batches, first, second)
    scores = (np.maximum(x @ first[:, :-1], 0) @ second[:-1] + second[-1]).astype(float)
    return log_softmax(scores, axis=1) if scores.shape[1] > 1 else scores


def rbf(lesson: Lesson, x: np.ndarray) -> np.ndarray:
    """A least-squares SVM, which serves all classes with one factorisation."""
    lesson = lesson.first(_MAX_KERNEL_ROWS)

    def kernel(rows: np.ndarray) -> np.ndarray:
        values = _squared_distances(rows, lesson.x)
        values *= -1 / x.shape[1]
        np.exp(values.clip(-30, 0, out=values), out=values)
        values += 1  # the intercept
        return values

    system = kernel(lesson.x)
    system[np.diag_indices(len(system))] += 1 / lesson.weights
    factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    dual = cho_solve(factor, lesson.centred_targets, check_finite=False)
    return _in_blocks(lambda rows: kernel(rows) @ dual, x, len(dual))


def trees(lesson: Lesson, x: np.ndarray) -> np.ndarray:
    """With many classes, each is boosted against a changing sample of the rest."""
    rows, columns = lesson.targets.shape
    bins, scores = (
        _binned(np.concatenate([lesson.x, x]), lesson.weights),
        np.zeros((len(x), columns)),
    )
    for column, targets in enumerate(np.ascontiguousarray(lesson.targets.T)):
        weights, stride = lesson.weights, 1
        if columns > 1:
            sides = targets.astype(int)
            weights = (weights * rows / 2 / np.bincount(sides, weights)[sides]).astype(np.float32)
            stride = max(1, (rows - int(sides.sum())) // max(6 * int(sides.sum()), 400))
        fewest = int(np.clip(rows // 20, 2, 20))
        scores[:, column] = boost(bins, targets, weights, lesson.are_classes, fewest, stride)[rows:]
    return scores


LEARNERS = {learner.__name__: learner for learner in (linear, mlp, rbf, trees)}


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = (-2 * first) @ second.T
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return distances


def _in_blocks(score: Callable[[np.ndarray], np.ndarray], x: np.ndarray, others: int) -> np.ndarray:
    size = _PAIRS_AT_ONCE // others + 1
    return np.concatenate([score(x[start : start + size]) for start in range(0, len(x), size)])


def _binned(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At weighted quantiles of the first rows, so that a rare class gets its share of the bins."""
    bins, shares = np.empty(x.shape, np.uint8), np.arange(1, BINS) / BINS
    for number, column in enumerate(np.ascontiguousarray(x.T)):
        everyone = np.argsort(column)
        order = everyone[everyone < len(weights)]
        values, totals = column[order], np.cumsum(weights[order], dtype=float)
        edges = values[:-1][np.diff(values) > 0]
        if len(edges) >= BINS:  # else each value gets a bin
            edges = values[np.searchsorted(totals, shares * totals[-1])]
        bins[everyone, number] = np.searchsorted(edges, column[everyone])  # quicker in order
    return bins
