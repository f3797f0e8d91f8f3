"""Scores of held-out predictions, with standard errors from each row's influence."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm, rankdata, t

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def folded(self, chance: float) -> "Estimate":
        """Mirrored, if it lies below ``chance``."""
        if self.value >= chance:
            return self
        return Estimate(*(2 * chance - each for each in (self.value, self.high, self.low)))


def z_score(error_rate: float = 1 - CONFIDENCE) -> float:
    return float(norm.isf(error_rate / 2))


def auc_with_influence(scores: np.ndarray, positive: np.ndarray) -> tuple[float, np.ndarray]:
    """The AUC, and terms whose squares add up to DeLong's estimate of its variance."""
    ranks = rankdata(scores)
    influence = np.empty(len(scores))
    for side, sign in ((positive, 1.0), (~positive, -1.0)):
        others_below = (ranks[side] - rankdata(scores[side])) / (~side).sum()
        influence[side] = sign * (others_below - others_below.mean()) / side.sum()
    count = positive.sum()
    return float((ranks[positive].mean() - (count + 1) / 2) / (~positive).sum()), influence


def share_interval(value: float, variance: float, smallest_group: int, z: float) -> Estimate:
    """Wilson's interval for a score in [0, 1], at the sample size that its variance implies.

    A score of exactly 0 or 1 shows no variance, so the size of the smallest group stands in.
    """
    spread, variance = value * (1 - value), float(variance)
    size = spread / variance if min(spread, variance) > 1e-12 else smallest_group
    return wilson_interval(value, size, z)


def wilson_interval(value: float, size: float, z: float) -> Estimate:
    spread = value * (1 - value)
    shrink = 1 / (1 + z**2 / size)
    centre = shrink * (value + z**2 / (2 * size))
    half = shrink * z * float(np.sqrt(max(spread, 0) / size + z**2 / (4 * size**2)))
    return Estimate(value, max(min(centre - half, value), 0.0), min(max(centre + half, value), 1.0))


def mean_interval(shares: np.ndarray) -> Estimate:
    """For the mean of independent scores in [0, 1]."""
    variance = shares.var(ddof=1) / len(shares) if len(shares) > 1 else 0.0
    return share_interval(min(float(shares.mean()), 1.0), variance, len(shares), z_score())


def difference_interval(differences: np.ndarray) -> Estimate:
    """Student's, for the mean of independent differences between two scores in [0, 1]."""
    mean, count = float(differences.mean()), len(differences)
    if count < 2:
        return Estimate(mean, -1.0, 1.0)
    half = float(t.isf((1 - CONFIDENCE) / 2, count - 1) * differences.std(ddof=1)) / count**0.5
    return Estimate(mean, max(mean - half, -1.0), min(mean + half, 1.0))
