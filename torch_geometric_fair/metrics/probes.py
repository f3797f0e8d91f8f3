"""Fresh models that try to read an attribute from embeddings, scored by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from torch_geometric_fair.kernels.threads import thread_map
from torch_geometric_fair.metrics.intervals import (
    CONFIDENCE,
    Estimate,
    auc_with_influence,
    share_interval,
    z_score,
)

PROBES = ("linear", "mlp", "rbf", "trees", "neighbours")
FOLDS = 5
_NEIGHBOURS = 25
_TREE_BINS = 63
_thread_pools = cache(ThreadpoolController)
# In cross-validation each pair of rows meets twice, with either one as the test row. That doubles
# the variance of a score on pure noise, compared with an independent test set.
_CROSS_VALIDATION_VARIANCE = 2.0


@dataclass(frozen=True)
class ProbeScore:
    """Classes get all but ``r2``, and a number gets ``r2`` alone."""

    probe: str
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


def probe_classes(
    probe: str, x: np.ndarray, y: np.ndarray, labels: list[str], false_alarm_rate: float, seed: int
) -> tuple[ProbeScore, np.ndarray]:
    """``y`` numbers the classes from 0, with ``FOLDS`` rows or more each. Also says which rows the
    probe got right."""
    sizes = np.bincount(y)
    classes = [1] if len(sizes) == 2 else list(range(len(sizes)))
    aucs, influences = np.zeros(len(classes)), np.zeros((len(classes), len(y)))
    predicted = np.empty_like(y)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for test, scores in _cross_validate(lambda rows: _classifier(probe, rows, seed), x, y, folds):
        if probe == "rbf":
            scores = scores.reshape(len(test), -1)
            predicted[test] = scores[:, 0] > 0 if len(sizes) == 2 else scores.argmax(axis=1)
        else:
            # Neighbours take no class weights, so their votes are balanced here.
            predicted[test] = (scores / sizes if probe == "neighbours" else scores).argmax(axis=1)
            scores = scores[:, classes]
        # Each fold is ranked by itself, as the models' scores are not on one scale.
        for column, label in enumerate(classes):
            part, terms = auc_with_influence(scores[:, column], y[test] == label)
            aucs[column] += part / FOLDS
            influences[column, test] = terms / FOLDS

    def interval(columns: list[int], error_rate: float) -> Estimate:
        variance = _CROSS_VALIDATION_VARIANCE * np.square(influences[columns].mean(axis=0)).sum()
        smallest = int(sizes[columns].min() if len(sizes) > 2 else sizes.min())
        return share_interval(
            min(float(aucs[columns].mean()), 1.0), variance, smallest, z_score(error_rate)
        )

    # A mean over many classes would hide one that is easy to read, so each is tested too.
    every = list(range(len(classes)))
    singles = [[column] for column in every if len(classes) > 1]
    tests = [
        interval(columns, false_alarm_rate / (1 + len(singles))) for columns in (every, *singles)
    ]
    correct = predicted == y
    accuracy_variance = _CROSS_VALIDATION_VARIANCE * float(correct.var()) / len(y)
    score = ProbeScore(
        probe,
        beats_chance=any(test.low > 0.5 for test in tests),
        auc=interval(every, 1 - CONFIDENCE),
        accuracy=share_interval(float(correct.mean()), accuracy_variance, len(y), z_score()),
        balanced_accuracy=float((np.bincount(y, correct) / sizes).mean()),
        class_aucs={labels[c[0]]: interval(c, 1 - CONFIDENCE) for c in singles} or None,
    )
    return score, correct


def probe_number(
    probe: str, x: np.ndarray, y: np.ndarray, false_alarm_rate: float, seed: int
) -> ProbeScore:
    y = (y - y.mean()) / y.std()
    errors = np.empty(len(y))
    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    for test, guesses in _cross_validate(lambda rows: _regressor(probe, rows, seed), x, y, folds):
        errors[test] = (guesses - y[test]) ** 2
    r2 = 1 - float(errors.mean())
    variance = _CROSS_VALIDATION_VARIANCE * np.var(errors - errors.mean() * y**2) / len(y)
    error = float(np.sqrt(variance))
    return ProbeScore(
        probe,
        beats_chance=r2 - z_score(false_alarm_rate) * error > 0,
        r2=Estimate(r2, r2 - z_score() * error, min(r2 + z_score() * error, 1.0)),
    )


def _cross_validate(
    make: Callable[[int], Any], x: np.ndarray, y: np.ndarray, folds: Any
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold's rows, and its scores from a model that ``make`` builds for that many others."""

    def run(fold: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        train, test = fold
        model, options = make(len(train)), {}
        features = StandardScaler().fit(x[train]).transform(x)
        if is_classifier(model) and has_fit_parameter(model, "sample_weight"):
            options["sample_weight"] = compute_sample_weight("balanced", y[train])
        if isinstance(model, HistGradientBoostingClassifier):
            _bin_in_place(features, train, options["sample_weight"])
        with _thread_pools().select(user_api="openmp").limit(limits=1):  # it is set for each thread
            model.fit(features[train], y[train], **options)
            score = model.decision_function if isinstance(model, SVC) else model.predict
            return test, getattr(model, "predict_proba", score)(features[test])

    # The models are too small to gain from threads of their own, which stall on a busy machine.
    with _thread_pools().limit(limits=1, user_api="blas"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return thread_map(run, folds.split(x, y))


def _bin_in_place(x: np.ndarray, train: np.ndarray, weights: np.ndarray) -> None:
    """The trees' own bins, at weighted quantiles. scikit-learn 1.9 sorts anew for each quantile,
    which can take longer than all the probes together."""
    shares = np.arange(1, _TREE_BINS) / _TREE_BINS
    for column in x.T:
        order = np.argsort(column[train])
        values, totals = column[train[order]], np.cumsum(weights[order])
        if np.count_nonzero(np.diff(values)) >= _TREE_BINS:  # else each value gets a bin
            edges = values[np.searchsorted(totals, shares * totals[-1])]
            column[:] = np.searchsorted(edges, column)


def _mlp_settings(rows: int, seed: int) -> dict[str, Any]:
    batch_size = min(128, rows)
    return {
        "hidden_layer_sizes": (64,),
        "alpha": 0.1,
        "learning_rate_init": 0.005,
        "batch_size": batch_size,
        "max_iter": int(np.clip(1000 * batch_size // rows, 10, 200)),
        "random_state": seed,
    }


def _tree_settings(rows: int, seed: int) -> dict[str, Any]:
    return {
        "max_iter": 60,
        "learning_rate": 0.15,
        "max_leaf_nodes": 16,
        "max_bins": _TREE_BINS,
        "min_samples_leaf": int(np.clip(rows // 20, 2, 20)),
        "early_stopping": False,
        "random_state": seed,
    }


def _classifier(probe: str, rows: int, seed: int) -> Any:
    return {
        "linear": LogisticRegression(max_iter=300),
        "mlp": MLPClassifier(**_mlp_settings(rows, seed)),
        "rbf": SVC(),
        "trees": HistGradientBoostingClassifier(**_tree_settings(rows, seed)),
        "neighbours": KNeighborsClassifier(min(_NEIGHBOURS, rows // 4)),
    }[probe]


def _regressor(probe: str, rows: int, seed: int) -> Any:
    return {
        "linear": RidgeCV(alphas=np.logspace(-2, 5, 8)),
        "mlp": MLPRegressor(**_mlp_settings(rows, seed)),
        "rbf": SVR(),
        "trees": HistGradientBoostingRegressor(**_tree_settings(rows, seed)),
        "neighbours": KNeighborsRegressor(min(_NEIGHBOURS, rows // 4)),
    }[probe]
