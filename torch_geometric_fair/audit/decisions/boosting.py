"""Boosted trees and a linear model, blended as their held-out predictions suggest."""

import warnings
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from torch_geometric_fair.nn.fairness.tree_classifier import Ensemble

_FOLDS, _MOST_ROUNDS, _FEWEST_IN_LEAF = 5, 300, 20
_PRIORS, _BLENDS = (0.03, 1.0), (0.0, 0.25, 0.5, 0.75, 1.0)
_ABSENT = -30.0  # the logit of a class that no training row has


def fit_ensemble(
    x: np.ndarray, y: np.ndarray, num_classes: int, is_balanced: bool, seed: int
) -> tuple[Ensemble, np.ndarray]:
    """The mean of five folds' models, and each row's probabilities from the one that lacked it."""
    counts = np.bincount(y, minlength=num_classes)
    weights = len(y) / np.count_nonzero(counts) / counts[y] if is_balanced else np.ones(len(y))
    order, folds = np.random.default_rng(seed).permutation(len(y)), np.empty(len(y), int)
    folds[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % _FOLDS
    models, logits = [], np.empty((1 + len(_PRIORS), len(y), num_classes))
    for fold in np.unique(folds):
        is_held = folds == fold
        is_taught = ~is_held | (counts[y] == 1)
        taught, held = ((x[rows], y[rows], weights[rows]) for rows in (is_taught, is_held))
        with (
            threadpool_limits(torch.get_num_threads()),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            linear = [LogisticRegression(C=prior, max_iter=200).fit(*taught) for prior in _PRIORS]
            trees = _trees(taught, held, num_classes, seed)
        models.append([trees, *(_linear(each, num_classes) for each in linear)])
        logits[:, is_held] = [each.logits(held[0]) for each in models[-1]]

    def blended(blend: float, kind: int) -> np.ndarray:
        return blend * logits[0] + (1 - blend) * logits[kind]

    def fit_of(choice: tuple[float, int]) -> float:
        return weights @ log_softmax(blended(*choice), axis=1)[np.arange(len(y)), y]

    blend, kind = max(product(_BLENDS, range(1, len(logits))), key=fit_of)
    shares = (0, blend / len(models)), (kind, (1 - blend) / len(models))
    whole = Ensemble.sum_of([(share, each[place]) for each in models for place, share in shares])
    return whole, softmax(blended(blend, kind), axis=1)


def _trees(taught: Any, held: Any, num_classes: int, seed: int) -> Ensemble:
    model = HistGradientBoostingClassifier(
        max_iter=_MOST_ROUNDS,
        min_samples_leaf=_FEWEST_IN_LEAF,
        l2_regularization=1.0,
        early_stopping=True,
        random_state=seed,
    )
    model.fit(*taught, X_val=held[0], y_val=held[1], sample_weight_val=held[2])
    return as_ensemble(model, num_classes, int(model.validation_score_.argmax()))


def as_ensemble(model: HistGradientBoostingClassifier, num_classes: int, rounds: int) -> Ensemble:
    """scikit-learn has no public way to these trees, and a pickle is no way to store them."""
    trees, start = vars(model)["_predictors"][:rounds], vars(model)["_baseline_prediction"]
    weight = np.zeros((model.n_features_in_, num_classes))
    parts = [_without_trees(weight, _bias(model.classes_, start.ravel(), num_classes))]
    for each in trees:
        for column, tree in zip(_columns(model.classes_), each, strict=True):
            nodes, is_leaf = tree.nodes, tree.nodes["is_leaf"].astype(bool)
            links = np.stack([nodes[key] for key in ("feature_idx", "left", "right")], axis=1)
            numbers = np.where(is_leaf, nodes["value"], nodes["num_threshold"])
            indices = (
                np.array([[0, column]], np.int32),
                (links * ~is_leaf[:, None]).astype(np.int32),
            )
            parts.append(Ensemble(weight, np.zeros(num_classes), *indices, numbers))
    return Ensemble.sum_of([(1.0, each) for each in parts])


def _linear(model: LogisticRegression, num_classes: int) -> Ensemble:
    weight = np.zeros((model.n_features_in_, num_classes))
    weight[:, _columns(model.classes_)] = model.coef_.T
    return _without_trees(weight, _bias(model.classes_, model.intercept_, num_classes))


def _without_trees(weight: np.ndarray, bias: np.ndarray) -> Ensemble:
    return Ensemble(
        weight, bias, np.zeros((0, 2), np.int32), np.zeros((0, 3), np.int32), np.zeros(0)
    )


def _columns(classes: np.ndarray) -> np.ndarray:
    """Of two classes, only the second has a logit."""
    return classes[1:] if len(classes) == 2 else classes


def _bias(classes: np.ndarray, values: np.ndarray, num_classes: int) -> np.ndarray:
    bias = np.full(num_classes, _ABSENT)
    bias[classes], bias[_columns(classes)] = 0, values
    return bias
