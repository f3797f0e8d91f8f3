"""How far from chance a probe can score by luck, either way, and the intervals that follow.

The spread comes from the numbers of rows alone. One estimated from the scores is far too small for
a class of a few rows, just when they happen to score well.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from torch_geometric_fair.metrics.intervals import Estimate, wilson_interval

# In cross-validation each pair of rows meets twice, with either one as the test row. That doubles
# the variance of a score on pure noise, compared with an independent test set.
_CROSS_VALIDATION_VARIANCE = 2.0


@dataclass(frozen=True)
class AucChance:
    """An AUC on pure noise, as a beta distribution: like the AUC, it ends at 1."""

    variance: float
    error_rate: float

    @property
    def level(self) -> float:
        shape = (1 / (4 * self.variance) - 1) / 2
        return float(betaincinv(shape, shape, 1 - self.error_rate / 2)) if shape > 0.5 else 1.0

    def estimate(self, auc: float) -> Estimate:
        """Its interval leaves out 0.5 exactly when ``auc`` or ``1 - auc`` is over the level."""
        z = (self.level - 0.5) / np.sqrt(self.variance)
        return wilson_interval(float(np.clip(auc, 0, 1)), 1 / (4 * self.variance), float(z))


@dataclass(frozen=True)
class R2Chance:
    """A squared correlation on pure noise, by Fisher's transformation."""

    free_rows: float
    error_rate: float

    @property
    def level(self) -> float:
        return self.estimate(0.0).high

    def estimate(self, correlation: float) -> Estimate:
        spread = np.sqrt(_CROSS_VALIDATION_VARIANCE / max(self.free_rows, 1))
        reach = ndtri(1 - self.error_rate / 2) * spread
        centre = np.arctanh(np.clip(correlation, -1 + 1e-12, 1 - 1e-12))
        ends = np.tanh([centre, centre - reach, centre + reach])
        return Estimate(*(ends * np.abs(ends)).tolist())


def class_chances(
    information: np.ndarray, sizes: np.ndarray, error_rate: float
) -> tuple[AucChance, list[AucChance]]:
    """For the mean over classes, and for each class if there are three or more.

    A class's ``information`` is Σ m n / (m + n + 1), over the sets in which m of its rows are
    ranked among n others. The mean gets half of ``error_rate``, and the classes share the rest.
    """
    variances = _CROSS_VALIDATION_VARIANCE / (12 * np.maximum(information, 1e-9))
    if len(sizes) == 2:
        return AucChance(float(variances[0]), error_rate), []
    # Two classes' AUCs correlate as their labels do, and again as their scores do.
    odds = sizes / (sizes.sum() - sizes)
    shared = np.sqrt(variances) * odds
    of_mean = (variances.sum() + shared.sum() ** 2 - np.square(shared).sum()) / len(sizes) ** 2
    each = [AucChance(float(variance), error_rate / 2 / len(sizes)) for variance in variances]
    return AucChance(float(of_mean), error_rate / 2), each
