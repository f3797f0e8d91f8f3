"""The forms in which the probes see embeddings. None depends on the attribute.

Distances and single coordinates mean most in the raw view. The whitened one gives every direction
the same variance, so that no invertible linear map can hide one. Both take their scales from the
first ``sampled`` rows, and pull in far values. The exact view is whitened over all rows and pulls
in nothing, so that an equation which holds for the embeddings holds in it too.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_FAR = 5.0  # times the distance from the median that holds 95% of a column
_MOST_OUTLIERS = 0.1
_LINEAR_UP_TO = 4.0  # standard deviations
_THINNEST = 1e-13  # float64's own rounding, and no more, counts as nothing
_VALUES_AT_ONCE = 2**21

Map = Callable[[np.ndarray], np.ndarray]


def raw_view(x: np.ndarray, sampled: int | None = None) -> np.ndarray:
    sample = x[:sampled].astype(float)
    standardise = _standardiser(sample, _ordinary_rows(sample))
    return _in_parts(x, lambda part: _softened(standardise(x[part])))


def whitened_view(x: np.ndarray, strata: np.ndarray, sampled: int | None = None) -> np.ndarray:
    """Within ``strata``, so that what sets them apart cannot drown the rest either."""
    sample, own = x[:sampled].astype(float), strata[:sampled]
    ordinary = _ordinary_rows(sample)
    standardise = _standardiser(sample, ordinary)
    sample = standardise(sample)
    means, turn = _whitening(sample, own, ordinary, strata.max() + 1)
    # An outlier in a thin direction shows only now.
    fewer = ordinary & _ordinary_rows((sample - means[own]) @ turn)
    if (fewer != ordinary).any():
        means, turn = _whitening(sample, own, fewer, len(means))
    return _in_parts(x, lambda part: _softened((standardise(x[part]) - means[strata[part]]) @ turn))


def exact_view(x: np.ndarray, sampled: int | None = None) -> np.ndarray:
    """It has a column for each direction in which the rows vary, or one of zeros."""
    sample = x[:sampled].astype(float)
    standardise, parts = _standardiser(sample, np.full(len(sample), True)), _parts(x)
    mean = sum(standardise(x[part]).sum(axis=0) for part in parts) / len(x)
    triangle: Any = np.empty((0, x.shape[1]))
    for part in parts:
        triangle = np.linalg.qr(np.vstack([triangle, standardise(x[part]) - mean]), mode="r")
    _, singular, directions = np.linalg.svd(triangle, full_matrices=False)
    varies = singular > _THINNEST * max(singular[0], len(x) ** 0.5)
    turn = directions[varies].T * (len(x) ** 0.5 / singular[varies])
    turn = turn if varies.any() else np.zeros((x.shape[1], 1))
    return _in_parts(x, lambda part: (standardise(x[part]) - mean) @ turn)


def _parts(x: np.ndarray) -> list[slice]:
    size = max(_VALUES_AT_ONCE // x.shape[1], x.shape[1])
    return [slice(start, start + size) for start in range(0, len(x), size)]


def _in_parts(x: np.ndarray, view: Callable[[slice], np.ndarray]) -> np.ndarray:
    out = np.empty((len(x), view(slice(1)).shape[1]), np.float32)
    for part in _parts(x):
        out[part] = view(part)
    return out


def _ordinary_rows(x: np.ndarray) -> np.ndarray:
    """The rows from which to take scales. The outliers are still probed."""
    distances = np.abs(x - np.median(x, axis=0))
    usual = np.quantile(distances, 0.95, axis=0, method="lower")
    furthest = (distances[:, usual > 0] / usual[usual > 0]).max(axis=1, initial=0)
    return furthest <= max(_FAR, np.quantile(furthest, 1 - _MOST_OUTLIERS))


def _standardiser(x: np.ndarray, rows: np.ndarray) -> Map:
    median = np.median(x, axis=0)
    x = x - median
    # First to a range in which squares stay finite.
    reach = _first_positive(np.abs(x[rows]).max(axis=0), np.abs(x).max(axis=0))
    mean = (x[rows] / reach).mean(axis=0)
    x = (x / reach - mean).clip(-1e100, 1e100)
    spread = _first_positive(x[rows].std(axis=0), x.std(axis=0))
    return lambda any_x: ((any_x - median) / reach - mean).clip(-1e100, 1e100) / spread


def _first_positive(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(first > 0, first, np.where(second > 0, second, 1.0))


def _whitening(
    x: np.ndarray, strata: np.ndarray, rows: np.ndarray, num_strata: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each stratum's mean, and the map that whitens what is left."""
    sums = np.zeros((num_strata, x.shape[1]))
    np.add.at(sums, strata[rows], x[rows])
    means = sums / np.bincount(strata, rows, num_strata).clip(min=1)[:, None]
    # From the rows themselves, as their covariance would square the condition number.
    triangle = np.linalg.qr((x - means[strata])[rows], mode="r")
    _, singular, directions = np.linalg.svd(triangle, full_matrices=False)
    spreads = singular / np.sqrt(rows.sum())
    return means, directions.T / np.maximum(spreads, _THINNEST * max(spreads[0], 1.0))


def _softened(x: np.ndarray) -> np.ndarray:
    """Far values keep their order, but stay within six standard deviations."""
    near = x.clip(-_LINEAR_UP_TO, _LINEAR_UP_TO)
    excess = x - near
    return near + excess / (1 + np.abs(excess) / 2)
