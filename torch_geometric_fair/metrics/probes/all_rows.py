"""Probes that are cheap enough to learn from every known row. They score the first ``sampled``.

A sample of a large graph holds hardly two nodes of a community. Nor does it obey the equations
that an exact removal leaves among all rows.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.stats import chi2

from torch_geometric_fair.metrics.neighbours import nearest
from torch_geometric_fair.utils.pairs import Pairs

NEIGHBOURS = {"neighbours_1": 1, "neighbours_5": 5, "neighbours": 25}
_SHRINKAGE, _MOST_QUADRATIC_AXES = 0.1, 256


def neighbour_votes(x: np.ndarray, columns: np.ndarray, left_out: Pairs) -> dict[str, np.ndarray]:
    """For each row of ``left_out``, the mean of its nearest rows that are not listed there."""
    sampled = left_out.shape[0]
    most = max(1, min(max(NEIGHBOURS.values()), len(x) // 4))
    found = nearest(x[:sampled], x, most, left_out)
    votes = np.where(found[..., None] >= 0, columns[found], 0.0).astype(float)
    # Equal votes must tie, in whatever order they came.
    return {name: votes[:, :k].mean(axis=1).round(9) for name, k in NEIGHBOURS.items()}


def linear_scores(
    x: np.ndarray, columns: np.ndarray, folds: np.ndarray, sampled: int
) -> np.ndarray:
    """Least squares on whitened ``x``, with each fold left out in turn. Fold -1 always teaches."""
    columns = (columns - columns.mean(axis=0)).astype(np.float32)
    products, totals = x.T @ columns, x.sum(axis=0, dtype=float)
    scores = np.zeros((sampled, columns.shape[1]))
    for fold in np.unique(folds[:sampled]):
        rows = np.flatnonzero(folds == fold)
        own, values = x[rows].astype(float), columns[rows].astype(float)
        mean_of_others = -values.sum(axis=0) / max(len(x) - len(rows), 1)
        weights = products - own.T @ values - np.outer(totals - own.sum(axis=0), mean_of_others)
        scores[rows[rows < sampled]] = own[rows < sampled] @ weights
    return scores


def are_too_alike(x: np.ndarray, columns: np.ndarray, error_rate: float) -> bool:
    """Whether some column is less correlated with whitened ``x`` than chance would leave it."""
    columns = (columns - columns.mean(axis=0)) / columns.std(axis=0)
    statistics = np.square(x.T @ columns.astype(np.float32)).sum(axis=0) / len(x)
    return bool(x.any() and chi2.cdf(statistics.min(), x.shape[1]) < error_rate / len(statistics))


def quadratic_scores(
    x: np.ndarray, members: np.ndarray, folds: np.ndarray, sampled: int
) -> np.ndarray:
    """Quadratic discriminants on whitened ``x``, for each column's members against the rest."""
    x = x[:, :_MOST_QUADRATIC_AXES]
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    of_all = np.stack([_moments(x[rows]) for rows in parts])
    scores = np.zeros((sampled, members.shape[1]))
    for column, is_member in enumerate(members.T):
        inside = np.stack([_moments(x[rows[is_member[rows]]]) for rows in parts])
        for sign, moments in ((1, inside), (-1, of_all - inside)):
            for rows, of_others in zip(parts, moments.sum(axis=0) - moments, strict=True):
                tested = rows[rows < sampled]
                scores[tested, column] += sign * _log_density(x[tested], of_others)
    return scores


def _moments(x: np.ndarray) -> np.ndarray:
    """The sums of products, with the sums and the count in the last row."""
    padded = np.pad(x.astype(float), ((0, 0), (0, 1)), constant_values=1)
    return padded.T @ padded


def _log_density(x: np.ndarray, moments: np.ndarray) -> np.ndarray:
    moments = moments / max(moments[-1, -1], 1)
    mean = moments[-1, :-1]
    covariance = moments[:-1, :-1] - np.outer(mean, mean)
    ridge = _SHRINKAGE * max(np.trace(covariance) / len(mean), 1e-6)
    root = cholesky((1 - _SHRINKAGE) * covariance + ridge * np.eye(len(mean)), lower=True)
    distances = np.square(solve_triangular(root, (x - mean).T, lower=True)).sum(axis=0)
    return -distances / 2 - np.log(root.diagonal()).sum()
