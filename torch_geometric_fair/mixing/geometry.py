"""Covariances, axes and regions of a table of vectors in float32."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
import torch
from torch import Tensor

from torch_geometric_fair.metrics.neighbours import nearest

_THINNEST = 1e-10  # of the largest variance
_ODD_SCALE = 4
_VALUES_AT_ONCE, _ROWS_FOR_AN_AXIS = 2**21, 1024
_EXACT_ROWS, _PAIRS = 20_000, 10**9


def parts(rows: int, width: int) -> list[slice]:
    size = _VALUES_AT_ONCE // width + 1
    return [slice(start, start + size) for start in range(0, rows, size)]


def members(classes: np.ndarray) -> list[np.ndarray]:
    """The rows of each class that occurs."""
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)


def units(x: Tensor) -> Tensor:
    """The usual spread, but its own for a channel that would drown the others or be drowned."""
    spreads = x[:: len(x) // 100_000 + 1].std(dim=0).nan_to_num()
    usual = spreads[spreads > 0].median().nan_to_num(1)
    is_odd = (spreads > _ODD_SCALE * usual) | (spreads < usual / _ODD_SCALE)
    return torch.where(is_odd & (spreads > 0), spreads, usual)


def covariance(x: np.ndarray) -> np.ndarray:
    mean = x.mean(axis=0, dtype=float)
    centred = (x[part] - mean for part in parts(*x.shape))
    return np.sum([each.T @ each for each in centred], axis=0) / len(x)


def axes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variances, from the largest down, and a column for each direction in which x varies."""
    if len(x) < x.shape[1]:
        _, singular, turn = np.linalg.svd(x - x.mean(axis=0, dtype=float), full_matrices=False)
        variances, directions = singular**2 / len(x), turn.T
    else:
        variances, directions = (each[..., ::-1] for each in np.linalg.eigh(covariance(x)))
    kept = max(int((variances > _THINNEST * variances[0]).sum()), 1)
    return variances[:kept].clip(min=1e-30), directions[:, :kept].astype(np.float32)


def whitened(x: np.ndarray) -> np.ndarray:
    variances, directions = axes(x)
    return (x - x.mean(axis=0)) @ (directions / np.sqrt(variances).astype(np.float32))


def orthonormal(columns: np.ndarray) -> np.ndarray:
    """Of centred columns, some of which may be sums of the others."""
    variances, directions = axes(columns)
    kept = variances > 1e-5 * variances[0]
    return columns @ (directions[:, kept] / np.sqrt(variances[kept])).astype(np.float32)


def ridge_solution(system: np.ndarray, ridge: float, targets: np.ndarray) -> np.ndarray:
    """``system`` is positive semi-definite, and is overwritten."""
    system[np.diag_indices(len(system))] += ridge
    factor = scipy.linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, targets, check_finite=False)


def unit(x: np.ndarray) -> np.ndarray:
    return x / np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-20)


def leading_axis(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Roughly, by a few steps of the power method on some of the rows."""
    sample = x[rows[:: len(rows) // _ROWS_FOR_AN_AXIS + 1]]
    sample = sample - sample.mean(axis=0)
    axis = sample[np.einsum("ij,ij->i", sample, sample).argmax()]
    for _ in range(6):
        axis = sample.T @ (sample @ axis)
        axis /= max(np.abs(axis).max(), 1e-30)
    return axis


def halves(x: np.ndarray, rows: np.ndarray, axis: np.ndarray) -> list[np.ndarray]:
    places = np.concatenate([x[rows[part]] @ axis for part in parts(len(rows), x.shape[1])])
    return np.split(rows[places.argpartition(len(rows) // 2)], [len(rows) // 2])


def neighbours(x: np.ndarray, k: int, among: np.ndarray | None = None) -> np.ndarray:
    """Each row's nearest other rows, or -1. On a large table, those within its region."""
    size = len(x) if len(x) <= _EXACT_ROWS else max(_PAIRS // len(x), 2048)
    found = np.empty((len(x), k), np.int32)
    for rows in _regions(x, np.arange(len(x)), size):
        is_candidate = np.full(len(rows), True) if among is None else among[rows]
        rows = np.concatenate([rows[is_candidate], rows[~is_candidate]])
        own = x[rows]
        found[rows] = np.append(rows, -1)[nearest(own, own[: is_candidate.sum()], k)]
    return found


def _regions(x: np.ndarray, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    if len(rows) <= size:
        yield rows
        return
    for half in halves(x, rows, leading_axis(x, rows)):
        yield from _regions(x, half, size)
