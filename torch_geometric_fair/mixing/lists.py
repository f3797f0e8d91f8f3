"""A list leaves out what its source has seen, and so tells on a source whose vector is clean.

Each group gets offsets for each target, until it is shown the target as often and as early as a
secret random group of its size is. Where that is not enough, targets are also withheld at random,
until each is missing equally often in all groups.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch

from torch_geometric_fair.metrics.intervals import auc_with_influence
from torch_geometric_fair.metrics.links.offsets import Offsets, lists_with
from torch_geometric_fair.metrics.links.top_targets import Lists, dot_products
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.utils.pairs import Pairs, as_pairs

_FEWEST_MEMBERS, _MOST_GROUPS = 20, 30
CANDIDATES = 4  # times the length of a list
_PASSES, _SCORES, _ROUNDS, _DECOYS = 6, 15 * 10**9, 12, 7
# As shares of the range of the candidates' scores. Shorter steps would end on ties.
_FIRST_STEP, _STEPS = 0.1, (0.004, 0.2)
_CHECKED, _MARGINS, _NEAR, _RETRIES = 2500, (0.02, 0.04), 0.06, 3
_FOLDS = 6  # groups that are too alike show only to a probe that knows most people
_STEADY = 20_000  # among so many sources, one decoy is like another
_STRENGTH = 1.05  # offsets never quite reach the decoy, which would leave the groups too alike


class Plan(NamedTuple):
    depth: int = 0  # targets are withheld among this many times the length of a list
    has_offsets: bool = True
    draw: int = 0
    share: float = 1.0  # of the withholding that would make the groups' rates equal


_WITHHOLDING = [
    Plan(3, False, share=0.85),  # equal rates leave the groups too alike, unless the leak is strong
    *(Plan(depth, offsets) for offsets in (False, True) for depth in (3, 4, 2)),
]


class Balance(NamedTuple):
    offsets: Offsets | None
    withheld: Pairs


@dataclass(frozen=True)
class Balancer:
    """Sources whose class is only a guess are balanced and checked among themselves."""

    sources: np.ndarray
    targets: np.ndarray
    allowed: np.ndarray  # the targets that may be suggested
    seen: Pairs
    classes: np.ndarray
    is_known: np.ndarray
    k: int
    secret: Secret

    def search(self, limit: float) -> tuple[Balance, Plan]:
        """The balance that its own probe reads least, of those that had to be tried."""
        sizes = np.bincount(self._groups + 1)[1:]
        luck = np.sqrt(1 / sizes.min(initial=len(self.sources)) / 3)  # of a probe's AUC
        goal = limit - np.clip(luck, *_MARGINS)
        tried = [self._tried(Plan())]
        while len(self.sources) < _STEADY and len(tried) <= _RETRIES:
            if abs(min(tried)[0] - limit) >= _NEAR:  # else it may be a decoy's luck
                break
            tried.append(self._tried(Plan(draw=len(tried))))
        for plan in _WITHHOLDING:
            if min(tried)[0] <= goal:
                break
            tried.append(self._tried(plan))
        _, plan, balance = min(tried)
        return balance, plan

    def fitted(self, plan: Plan) -> Balance:
        secret = self.secret.part(f"draw {plan.draw}")
        withheld = self._withheld(plan.depth * self.k, plan.share, secret)
        offsets = self._offsets(self.seen + withheld, secret) if plan.has_offsets else None
        return Balance(offsets, withheld)

    @cached_property
    def _groups(self) -> np.ndarray:
        """Numbered from 0. The members of a small class, whom offsets would only mark, get -1."""
        sizes = np.bincount(self.classes)
        largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
        largest = largest[sizes[largest] >= _FEWEST_MEMBERS]
        numbers = np.full(len(sizes), -1)
        numbers[largest] = np.arange(len(largest))
        return numbers[self.classes]

    def _lists(
        self, offsets: Offsets | None, seen: Pairs, k: int, rows: np.ndarray | None = None
    ) -> Lists:
        tiles = dot_products(self.sources, self.targets)
        rows = np.arange(len(self.sources)) if rows is None else rows
        return lists_with(offsets, tiles, rows, seen, k, self.allowed)

    def _tried(self, plan: Plan) -> tuple[float, Plan, Balance]:
        balance, groups = self.fitted(plan), self._groups
        rows = self.secret.order("checked", len(groups))
        rows, seen, aucs = rows[groups[rows] >= 0], self.seen + balance.withheld, []
        for sample in (rows[self.is_known[rows] == part][:_CHECKED] for part in (False, True)):
            targets = self._lists(balance.offsets, seen, self.k, sample).targets.numpy()
            aucs.append(readable(targets, groups[sample]))
        return max(aucs), plan, balance

    def _withheld(self, depth: int, share: float, secret: Secret) -> Pairs:
        """Of the sources that rank a target this high, the same share then lacks it in each group.
        No list is cut short for it."""
        if not depth:
            return as_pairs(np.zeros((2, 0), int), self.seen.shape)
        targets, scores = (each.numpy() for each in self._lists(None, self.seen, depth))
        pairs = np.stack(self.seen.tocoo().coords)
        parts = (pairs[:, part] for part in geometry.parts(pairs.shape[1], self.sources.shape[1]))
        theirs = [np.einsum("ij,ij->i", self.sources[s], self.targets[t]) for s, t in parts]
        seen = pairs[:, np.concatenate(theirs) >= scores[pairs[0], -1]]
        rows, places = np.nonzero(targets >= 0)
        cells, shape = self._groups + 1, (2, self._groups.max() + 2, len(self.targets))
        cells, counts = self.is_known * shape[1] + cells, []
        for sources, among in (seen, (rows, targets[rows, places])):
            found = np.bincount(cells[sources] * shape[2] + among, minlength=np.prod(shape))
            counts.append(found.reshape(shape))
        rates = counts[0] / (counts[0] + counts[1] + 1)
        chances = share * (rates.max(axis=1, keepdims=True) - rates) / (1 - rates)
        chances = chances.reshape(-1, shape[2])
        is_withheld = secret.generator("withheld").random(targets.shape)
        is_withheld = (is_withheld < chances[cells[:, None], targets]) & (targets >= 0)
        spare = (self.allowed.sum() - np.diff(self.seen.indptr) - self.k)[:, None]
        rows, places = np.nonzero(is_withheld & (is_withheld.cumsum(axis=1) <= spare))
        return as_pairs(np.stack([rows, targets[rows, places]]), self.seen.shape)

    def _offsets(self, seen: Pairs, secret: Secret) -> Offsets:
        regions, width, k = (~self.is_known).astype(int), len(self.targets), self.k
        exposure = _Exposure(self._groups, regions, width, secret)
        tables = np.zeros((2, exposure.size // width, width), np.float32)
        offsets = Offsets(exposure.rows, tables, k)
        steps = np.full(exposure.size, _FIRST_STEP, np.float32)
        for _ in range(int(np.clip(_SCORES // (len(regions) * width), 1, _PASSES))):
            candidates = self._lists(offsets, seen, CANDIDATES * k)
            tables += exposure.evening(candidates, np.linspace(1.3, 0.7, k), steps)
        steps[:] = _FIRST_STEP
        tables[1] += exposure.evening(self._lists(offsets, seen, k), np.linspace(2, 0.1, k), steps)
        return offsets


def readable(targets: np.ndarray, groups: np.ndarray) -> float:
    """By kernel ridge regressions in folds, for the group furthest beyond luck."""
    present, sizes = np.unique(groups, return_counts=True)
    if len(present) < 2:
        return 0.5
    row, place = np.nonzero(targets >= 0)
    worths = 1 - 0.7 * np.arange(targets.shape[1], dtype=np.float32) / targets.shape[1]

    def overlap(worths: np.ndarray) -> np.ndarray:
        values, shape = worths[place] / np.linalg.norm(worths), (len(targets), targets.max() + 2)
        x = scipy.sparse.csr_array((values, (row, targets[row, place])), shape)
        return (x @ x.T).toarray()

    members, aucs = groups[:, None] == present, []
    centred = members - members.mean(axis=0)
    # Three ways to cut, since one is too noisy to choose by. Each fold has its share of each group.
    ranks = np.argsort(groups, kind="stable").argsort()
    folds = [rows for run in (1, 3, 9) for rows in geometry.members(ranks // run % _FOLDS)]
    for kernel in (overlap(worths**0.25), overlap(worths) ** 3):
        ridged = torch.from_numpy(kernel + np.eye(len(kernel), dtype=np.float32))
        inverse = torch.linalg.cholesky(ridged).cholesky_inverse().numpy()  # NumPy's is in float64
        weights, scores = inverse @ centred, np.zeros(centred.shape)
        for fold in folds:  # what a fit without the fold gives it
            block = inverse[np.ix_(fold, fold)]
            scores[fold] += centred[fold] - np.linalg.solve(block, weights[fold])
        aucs.append(
            [auc_with_influence(*each)[0] for each in zip(scores.T, members.T, strict=True)]
        )
    luck = ((1 / sizes + 1 / (len(groups) - sizes)) * np.log(len(sizes) - 1)) ** 0.5 / 2
    return 0.5 + float((np.abs(np.array(aucs) - 0.5) - luck).max())


class Candidates:
    """Long lists, which offsets reorder. Their first places are shown, and have these worths."""

    def __init__(self, lists: Lists, worths: np.ndarray) -> None:
        targets, self._scores = (each.numpy() for each in lists)
        self.targets, self._is_listed, self._worths = targets.clip(min=0), targets >= 0, worths
        lowest = np.min(self._scores, axis=1, where=self._is_listed, initial=np.inf)
        ranges = self._scores[:, len(worths) // 2] - lowest
        ranges = ranges[np.isfinite(ranges)]
        self.range = np.median(ranges) if len(ranges) else 0  # of the scores; it scales a step

    def shown(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first targets once the scores have gained this, and what each is worth."""
        best = np.argsort(-(self._scores + gains), axis=1)[:, : len(self._worths)]
        shown, is_shown = (np.take_along_axis(x, best, 1) for x in (self.targets, self._is_listed))
        return shown, is_shown * self._worths


class _Exposure:
    """How often each group is shown each target, beside a decoy from the same region."""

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
        candidates = Candidates(lists, worths)
        places = self._places(candidates.targets, self.rows)
        change, last = np.zeros((2, self.size), np.float32)
        for _ in range(_ROUNDS if candidates.range else 0):
            excess = self._excess(*candidates.shown(change[places]))
            steps *= np.where(excess * last < 0, np.float32(0.5), np.float32(1.2))
            change -= candidates.range * steps.clip(*_STEPS, out=steps) * excess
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
