"""Every probe's reading of one column of values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from torch_geometric_fair.metrics.probes import all_rows
from torch_geometric_fair.metrics.probes.cross_validation import held_out_scores
from torch_geometric_fair.metrics.probes.learners import LEARNERS
from torch_geometric_fair.metrics.probes.targets import (
    FOLDS,
    ClassTarget,
    NumberTarget,
    ProbeScore,
    Target,
    within,
)
from torch_geometric_fair.metrics.probes.views import exact_view, raw_view, whitened_view
from torch_geometric_fair.utils.pairs import Pairs, as_pairs

# Each probe has two views, but the two linear ones that know most rows have one each.
TESTS = 2 * (len(LEARNERS) + len(all_rows.NEIGHBOURS) + 2)
_TENTHS, _LEFT_TO_GUESS, _PLAIN_LEAK = 10, 100, 0.7


@dataclass(frozen=True)
class Reading:
    score: ProbeScore
    guesses: np.ndarray  # for the sampled rows, in the view that gave the score


@dataclass(frozen=True)
class Panel:
    """The first ``sampled`` rows are scored. All rows come in random order within their part."""

    y: np.ndarray  # numbers, or classes from 0
    labels: list[str] | None  # of the classes
    sampled: int
    error_rate: float  # of one of the ``TESTS``
    seed: int
    strata: np.ndarray
    features: list[np.ndarray] = field(default_factory=list)  # of what is given

    def target(self, folds: int = FOLDS, is_given: bool = True) -> Target:
        y, strata = self.y[: self.sampled], self.strata[: self.sampled] * is_given
        if self.labels is None:
            return NumberTarget(y, strata, self.error_rate, self.seed, folds)
        return ClassTarget(y, self.labels, strata, self.error_rate, self.seed, folds)

    def read(self, x: np.ndarray, is_brief: bool = False) -> list[Reading]:
        """If brief, the slow probes run only where the quick ones find no plain leak."""
        target, tenths = self.target(), self.target(_TENTHS)
        folds = np.append(tenths.folds, np.arange(self.sampled, len(x)) % _TENTHS)
        columns = self._columns()
        members = columns > (np.median(columns) if self.labels is None else 0)
        members |= False if members.any() else columns == columns.max()
        quadratic = partial(
            all_rows.quadratic_scores, members=members, folds=folds, sampled=self.sampled
        )

        makers: dict[str, Callable[[], np.ndarray]] = {
            "raw": lambda: raw_view(x, self.sampled),
            "whitened": lambda: whitened_view(x, self.strata, self.sampled),
        }
        left_out = self._left_out(target)
        samples, votes, curved = {}, {}, {}
        for name, make in makers.items():  # one at a time, as each is a copy of the table
            view = np.hstack([make(), *self.features]) if self.features else make()
            samples[name] = view[: self.sampled].copy()
            votes[name] = all_rows.neighbour_votes(view, within(columns, self.strata), left_out)
            if name == "whitened":
                curved[name] = quadratic(view)
            del view
        exact = exact_view(x, self.sampled)
        curved["exact"] = quadratic(exact)

        found = [("linear", target, held_out_scores("linear", samples, target, self.seed))]
        found += [(p, target, {v: votes[v][p] for v in votes}) for p in all_rows.NEIGHBOURS]
        found += [("quadratic", tenths, curved)]
        found += [("linear_nine_tenths", tenths, self._linear(exact, folds))]
        is_large = len(x) > _TENTHS * _LEFT_TO_GUESS
        if is_large and all_rows.are_too_alike(exact, self._exact_columns(), self.error_rate):
            few = self.target(max(self.sampled // _LEFT_TO_GUESS, 1), is_given=False)
            folds = np.pad(few.folds, (0, len(x) - self.sampled), constant_values=-1)
            found += [("linear_nearly_all", few, self._linear(exact, folds))]
        readings = [_reading(*each) for each in found]
        scores = (each.score for each in readings if each.score.beats_chance)
        if not (is_brief and any(each.reading.value >= _PLAIN_LEAK for each in scores)):
            readings[1:1] = [
                _reading(probe, target, held_out_scores(probe, samples, target, self.seed))
                for probe in LEARNERS
                if probe != "linear"
            ]
        return readings

    def _left_out(self, target: Target) -> Pairs:
        """The rows that may not vote on each sampled row. Were it only itself, its own class
        would always be one short, and that would pass for a leak."""
        rows, shape = np.arange(self.sampled), (self.sampled, len(self.y))
        if self.features:
            cells = as_pairs([rows, target.cells], (self.sampled, self.sampled))
            return as_pairs((cells @ cells.T).nonzero(), shape)
        generator, pairs = np.random.default_rng(self.seed), [np.stack([rows, rows])]
        for number in range(len(self.labels or ())):
            others = rows[self.y[: self.sampled] != number]
            members = generator.choice(np.flatnonzero(self.y == number), len(others))
            pairs.append(np.stack([others, members]))
        return as_pairs(np.hstack(pairs), shape)

    def _linear(self, exact: np.ndarray, folds: np.ndarray) -> dict[str, np.ndarray]:
        return {"exact": all_rows.linear_scores(exact, self._exact_columns(), folds, self.sampled)}

    def _columns(self) -> np.ndarray:
        if self.labels is None:
            return NumberTarget(self.y, 0 * self.strata, self.error_rate, self.seed).columns
        return np.eye(len(self.labels), dtype=np.float32)[self.y, len(self.labels) == 2 :]

    def _exact_columns(self) -> np.ndarray:
        """A number as it was given, and not by its rank."""
        return (self.y / np.ptp(self.y))[:, None] if self.labels is None else self._columns()


def _reading(probe: str, target: Target, by_view: dict[str, np.ndarray]) -> Reading:
    score = target.score(probe, by_view)
    return Reading(score, by_view[score.view])
