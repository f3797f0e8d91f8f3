"""Leaks that lie in just two channels. Distances and sums over all channels drown them."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import chi2, rankdata

_BINS, _MOST_CHANNELS, _FALSE_ALARMS, _MOST_PAIRS = 6, 256, 0.05, 16


def scores_of_best_pair(x: np.ndarray, members: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For each column of ``members``: its surplus in a row's cell, on the grid of the pair of
    channels that tells most. Both come from the other folds."""
    bins, scores = _binned(x), np.empty(members.shape)
    for is_tested in (folds == fold for fold in np.unique(folds)):
        grids = _grids(bins[~is_tested], members[~is_tested])
        for number, (surplus, evidence) in enumerate(grids):
            i, j = np.unravel_index(evidence.argmax(), evidence.shape)
            scores[is_tested, number] = surplus[i, bins[is_tested, i], j, bins[is_tested, j]]
    return scores


def telling_pairs(x: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A row for each pair that shows some column of ``members`` beyond chance, clearest first."""
    evidence = np.triu(np.max([each for _, each in _grids(_binned(x), members)], axis=0), 1)
    by_chance = chi2.isf(2 * _FALSE_ALARMS / (evidence.size * members.shape[1]), _BINS**2 - 1)
    best = np.argsort(-evidence, axis=None)[: min((evidence > by_chance).sum(), _MOST_PAIRS)]
    return np.column_stack(np.unravel_index(best, evidence.shape))


def _binned(x: np.ndarray) -> np.ndarray:
    return (rankdata(x[:, :_MOST_CHANNELS], "min", axis=0).astype(int) - 1) * _BINS // len(x)


def _grids(bins: np.ndarray, members: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each cell's surplus of members in standard deviations, and each pair's chi-squared."""
    held = np.eye(_BINS, dtype=np.float32)[bins].reshape(len(bins), -1)
    counts, width = held.T @ held, bins.shape[1]
    for is_member in members.T:
        own, share = held[is_member], float(is_member.mean())
        surplus = (own.T @ own - share * counts) / np.sqrt(share * (1 - share) * counts + 0.25)
        surplus = surplus.reshape(width, _BINS, width, _BINS)
        yield surplus, np.einsum("iajb,iajb->ij", surplus, surplus)
