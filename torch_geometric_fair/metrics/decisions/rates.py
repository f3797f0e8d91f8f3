"""One rate in each group: its largest gap, how sure that is, and what chance would give."""

from dataclasses import dataclass

import numpy as np

from torch_geometric_fair.metrics.intervals import CONFIDENCE, Estimate, wilson_interval, z_score

_DRAWS = 2000


@dataclass(frozen=True)
class Rates:
    """``hits`` among ``sizes`` nodes, for each group. An empty group is left out."""

    hits: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, hit: np.ndarray, counted: np.ndarray, groups: np.ndarray, count: int) -> "Rates":
        rows = counted & (groups >= 0)
        return cls(*(np.bincount(groups[each], minlength=count) for each in (rows & hit, rows)))

    def among(self, fewest: int) -> "Rates":
        """Without the groups that have fewer nodes."""
        return Rates(self.hits * (self.sizes >= fewest), self.sizes * (self.sizes >= fewest))

    @property
    def is_comparable(self) -> bool:
        return int(np.count_nonzero(self.sizes)) > 1

    def rate(self, group: int) -> float | None:
        return float(self.hits[group] / self.sizes[group]) if self.sizes[group] else None

    def gap(self) -> float:
        return float(np.ptp(self._shares()))

    def interval(self, comparisons: int) -> Estimate:
        """Newcombe's for each pair of groups, widened to hold for all ``comparisons`` at once."""
        shares, sizes = self._shares(), self.sizes[self.sizes > 0]
        z = z_score((1 - CONFIDENCE) / (comparisons * len(sizes) * (len(sizes) - 1) / 2))
        each = [wilson_interval(*pair, z) for pair in zip(shares, sizes, strict=True)]
        below, above = np.abs(np.array([(e.low, e.high) for e in each]).T - shares)
        differences = shares[:, None] - shares
        np.fill_diagonal(differences, -np.inf)
        low = (differences - np.hypot(below[:, None], above)).max()
        high = (differences + np.hypot(above[:, None], below)).max()
        return Estimate(self.gap(), max(float(low), 0.0), min(float(high), 1.0))

    def chance_gaps(self, generator: np.random.Generator) -> np.ndarray:
        """Gaps of samples of these sizes, from a classifier with one rate for all groups."""
        sizes = self.sizes[self.sizes > 0]
        hits = generator.binomial(sizes, self.hits.sum() / sizes.sum(), (_DRAWS, len(sizes)))
        return np.ptp(hits / sizes, axis=1)

    def _shares(self) -> np.ndarray:
        return self.hits[self.sizes > 0] / self.sizes[self.sizes > 0]
