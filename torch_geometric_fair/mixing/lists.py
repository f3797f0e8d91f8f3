"""A list leaves out what its source has seen, and so tells on a source whose vector is clean.

Each group gets offsets for each target, until it is shown the target as often and as early as a
secret random group of its size is. Where similar lists still share a group, that is done
region by region.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from torch_geometric_fair.metrics.intervals import auc_with_influence
from torch_geometric_fair.metrics.links.offsets import Offsets
from torch_geometric_fair.metrics.links.top_targets import Lists
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.secret import Secret

_FEWEST_MEMBERS, _MOST_GROUPS, _MOST_OFFSETS = 20, 30, 30_000_000
_CANDIDATES = 4  # times the length of a list
_PASSES, _SCORES, _ROUNDS, _DECOYS = 6, 6 * 10**10, 12, 7
# As shares of the range of the candidates' scores. Shorter steps would end on ties.
_FIRST_STEP, _STEPS = 0.1, (0.004, 0.2)
_REGION_SIZES, _CHECKED, _MARGIN = (100, 50, 25, 12), 2500, 0.04
_RETRIES = 3
_STRENGTH = 1.05  # offsets never quite reach the decoy, which would leave the groups too alike


@dataclass(frozen=True)
class Balancer:
    """Sources whose class is only a guess are balanced and checked among themselves."""

    sources: np.ndarray
    classes: np.ndarray
    is_known: np.ndarray
    lists_with: Callable[[Offsets, int], Lists]  # of a given length
    num_targets: int
    k: int
    secret: Secret

    def search(self, limit: float) -> tuple[Offsets, int]:
        """The offsets that its own probe reads least, and the size of their regions."""
        best, best_size = self.fitted(), 0
        least = self._readable(best)
        for number in range(_RETRIES):  # near the limit, the decoy's own luck may be to blame
            if abs(least - limit) < 1.5 * _MARGIN:
                other = self.fitted(0, f"retry {number}")
                best, least = min((best, least), (other, self._readable(other)), key=lambda e: e[1])
        for size in _REGION_SIZES if least > limit else ():  # regions cost utility
            rows = 2 * len(self.classes) / size * min(self.classes.max() + 1, _MOST_GROUPS)
            if least <= limit - _MARGIN or rows * self.num_targets > _MOST_OFFSETS:
                break
            if (left := self._readable(other := self.fitted(size))) < least:
                best, best_size, least = other, size, left
        return best, best_size

    def _readable(self, offsets: Offsets) -> float:
        targets, groups = (
            self.lists_with(offsets, self.k).targets.numpy(),
            _large_groups(self.classes),
        )
        rows = self.secret.order("checked", len(groups))
        rows = rows[groups[rows] >= 0]
        samples = (rows[self.is_known[rows] == part][:_CHECKED] for part in (False, True))
        return max(_readable(targets[each], groups[each]) for each in samples)

    def fitted(self, size: int = 0, draw: str = "") -> Offsets:
        """In regions of up to ``size`` sources, or with 0 among all."""
        groups, regions = _large_groups(self.classes), np.full(len(self.classes), -1)
        for rows in geometry.members(self.is_known.astype(int)):
            found = geometry.regions(self.sources[rows], size or len(rows))
            regions[rows] = regions.max() + 1 + found
        exposure, k = _Exposure(groups, regions, self.num_targets, self.secret.part(draw)), self.k
        tables = np.zeros((2, exposure.size // self.num_targets, self.num_targets), np.float32)
        offsets = Offsets(exposure.rows, tables, k)
        passes = int(np.clip(_SCORES // (len(groups) * self.num_targets), 1, _PASSES))
        steps = np.full(exposure.size, _FIRST_STEP, np.float32)
        for _ in range(passes):
            tables += exposure.evening(
                self.lists_with(offsets, _CANDIDATES * k), np.linspace(1.3, 0.7, k), steps
            )
        steps[:] = _FIRST_STEP
        tables[1] += exposure.evening(self.lists_with(offsets, k), np.linspace(2, 0.1, k), steps)
        return offsets


def _readable(targets: np.ndarray, groups: np.ndarray) -> float:
    """By kernel ridge regressions in three folds, for the group furthest beyond luck."""
    present, sizes = np.unique(groups, return_counts=True)
    if len(present) < 2:
        return 0.5
    row, place = np.nonzero(targets >= 0)
    worths = 1 - 0.7 * np.arange(targets.shape[1], dtype=np.float32) / targets.shape[1]
    values, shape = worths[place] / np.linalg.norm(worths), (len(targets), targets.max() + 2)
    x = scipy.sparse.csr_array((values, (row, targets[row, place])), shape)
    shared, members, aucs = (x @ x.T).toarray(), groups[:, None] == present, []
    centred = members - members.mean(axis=0)
    for kernel in (shared, shared**3):
        scores = np.empty(centred.shape)
        for fold in (np.arange(len(groups)) % 3 == number for number in range(3)):
            ridged = kernel[np.ix_(~fold, ~fold)] + np.eye((~fold).sum())
            learned = centred[~fold] - centred[~fold].mean(axis=0)
            scores[fold] = kernel[np.ix_(fold, ~fold)] @ np.linalg.solve(ridged, learned)
        aucs.append(
            [auc_with_influence(*each)[0] for each in zip(scores.T, members.T, strict=True)]
        )
    luck = ((1 / sizes + 1 / (len(groups) - sizes)) * np.log(len(sizes) - 1)) ** 0.5 / 2
    return 0.5 + float((np.abs(np.array(aucs) - 0.5) - luck).max())


class _Exposure:
    """How often each group of each region is shown each target, beside its decoy."""

    def __init__(self, groups: np.ndarray, regions: np.ndarray, width: int, secret: Secret) -> None:
        self._shape = regions.max() + 1, groups.max() + 1, width
        count = self._shape[0] * self._shape[1]
        self.rows = np.where(groups < 0, count, regions * self._shape[1] + groups)
        self.size = (count + 1) * width
        sizes = np.bincount(self.rows, minlength=count + 1)[:-1].reshape(*self._shape[:2], 1)
        self._shares = sizes / sizes.sum(axis=1, keepdims=True).clip(min=1)
        self._draws, regions = [], np.where(groups < 0, -1, regions)
        for number in range(_DECOYS):
            order = secret.order(f"decoy {number}", len(groups))
            dealt = self.rows[order[np.argsort(regions[order], kind="stable")]]
            self._draws.append(dealt[np.argsort(regions, kind="stable").argsort()])

    def evening(self, lists: Lists, worths: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The change of offsets after which the first places, with these worths, are shared out as
        among the decoys. ``steps`` adapts: how fast a rate answers varies widely."""
        targets, scores = (each.numpy() for each in lists)
        is_listed, targets, k = targets >= 0, targets.clip(min=0), len(worths)
        ranges = scores[:, k // 2] - np.min(scores, axis=1, where=is_listed, initial=np.inf)
        ranges, places = ranges[np.isfinite(ranges)], self._places(targets, self.rows)
        change, last = np.zeros((2, self.size), np.float32)
        for _ in range(_ROUNDS if len(ranges) else 0):
            best = np.argsort(-(scores + change[places]), axis=1)[:, :k]
            shown, is_shown = (np.take_along_axis(x, best, 1) for x in (targets, is_listed))
            excess = self._excess(shown, is_shown * worths)
            steps *= np.where(excess * last < 0, np.float32(0.5), np.float32(1.2))
            change -= np.median(ranges) * steps.clip(*_STEPS, out=steps) * excess
            last = excess
        return change.reshape(-1, self._shape[2])

    def _places(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return rows[:, None] * self._shape[2] + targets

    def _excess(self, shown: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The log of the ratio, within 1 of 0."""

        def counts(rows: np.ndarray) -> np.ndarray:
            found = np.bincount(self._places(shown, rows).ravel(), weights.ravel(), self.size)
            return found[: -self._shape[2]].reshape(self._shape)

        own = counts(self.rows)
        even = self._shares * own.sum(axis=1, keepdims=True)
        if len(self._draws) > 1:  # a usual one is kept, since a lucky one would look like a leak
            self._draws.sort(key=lambda rows: ((counts(rows) - even) ** 2 / (even + 1)).sum())
            self._draws = [self._draws[len(self._draws) // 2]]
        wanted = (even + _STRENGTH * (counts(self._draws[0]) - even)).clip(min=0)
        excess = np.log((own + 1) / (wanted + 1)).clip(-1, 1).astype(np.float32)
        return np.pad(excess.ravel(), (0, self._shape[2]))


def _large_groups(cells: np.ndarray) -> np.ndarray:
    """Numbered from 0. The members of a small cell, whom offsets would only mark, get -1."""
    sizes = np.bincount(cells)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    largest = largest[sizes[largest] >= _FEWEST_MEMBERS]
    numbers = np.full(len(sizes), -1)
    numbers[largest] = np.arange(len(largest))
    return numbers[cells]
