"""How a score changes with the nodes' degree."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr

from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics.intervals import Estimate, share_interval, z_score

_MAX_BINS, _NODES_PER_BIN = 8, 40


@dataclass(frozen=True)
class Bin:
    median_degree: float
    nodes: int
    score: Estimate


@dataclass(frozen=True)
class Trend:
    bins: list[Bin]
    rank_correlation: float | None  # Spearman's, over the nodes


def quality_by_degree(nodes: np.ndarray, scores: np.ndarray, degrees: np.ndarray) -> Trend:
    """``scores`` lie in [0, 1]. A node with several counts once, with their mean."""
    distinct, place = np.unique(nodes, return_inverse=True)
    means = np.bincount(place, scores) / np.bincount(place)

    def estimate(rows: np.ndarray) -> Estimate:
        return share_interval(
            float(means[rows].mean()), means[rows].var() / len(rows), len(rows), z_score()
        )

    return _trend(degrees[distinct], means, estimate)


def accuracy_by_degree(correct: np.ndarray, classes: np.ndarray, degrees: np.ndarray) -> Trend:
    """Balanced within each bin, since the mix of classes often changes with the degree."""

    def estimate(rows: np.ndarray) -> Estimate | None:
        sizes = np.bincount(classes[rows])
        recalls, sizes = (
            (np.bincount(classes[rows], correct[rows]) / sizes.clip(min=1))[sizes > 0],
            sizes[sizes > 0],
        )
        if len(sizes) < 2:
            return None
        variance = (recalls * (1 - recalls) / sizes).sum() / len(sizes) ** 2
        return share_interval(float(recalls.mean()), variance, int(sizes.min()), z_score())

    return _trend(degrees, correct, estimate)


def _trend(
    degrees: np.ndarray, scores: np.ndarray, estimate: Callable[[np.ndarray], Estimate | None]
) -> Trend:
    count = int(np.clip(len(degrees) // _NODES_PER_BIN, 1, _MAX_BINS))
    bin_of = np.searchsorted(np.quantile(degrees, np.arange(1, count) / count), degrees)
    bins = []
    for number in np.unique(bin_of):
        rows = np.flatnonzero(bin_of == number)
        if len(rows) >= FEWEST_SHOWN and (score := estimate(rows)) is not None:
            bins.append(Bin(float(np.median(degrees[rows])), len(rows), score))
    varies = degrees.min() != degrees.max() and scores.min() != scores.max()
    return Trend(bins, float(spearmanr(degrees, scores).statistic) if varies else None)
