"""Rounds of steps, until the removal's own probes are at chance. Nothing is proved."""

import numpy as np
import torch

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.contrasts import Contrasts
from torch_geometric_fair.mixing import geometry, steps
from torch_geometric_fair.mixing.check import Check, Findings
from torch_geometric_fair.mixing.classes import classes_of
from torch_geometric_fair.mixing.secret import Secret

ROUNDS, _ROW_ROUNDS = 12, 1_000_000
_SETTLED = 0.535  # going further costs more than it hides
_SLOW_ROWS, _SLIGHT_GAIN = 50_000, 0.01  # beyond these rows, a round must earn its time
_SHARP, _DOUBT = 0.55, 1.5
_STRENGTH, _STRONGEST, _GAIN, _MIRRORED = 1.15, 1.6, 4.0, -0.025  # of the decoys
_LEANING = "neighbours 30 raw", "neighbours 30 whitened", "features whitened"
_ROWS_PER_AXIS, _FEWEST_AXES, _LEAST_VARIANCE = 16, 16, 0.8
_MANY_ROWS, _HOPELESS_AT_FIRST, _HOPELESS, _FAIR_TRIAL = 200_000, 0.75, 0.7, 3


def mixed(
    x: np.ndarray,
    attributes: list[Attribute],
    secret: Secret,
    limit: float,
    rounds: int,
    may_give_up: bool,
) -> tuple[np.ndarray, Findings]:
    """The vectors in which least was found, which may be those of the input, and the findings.
    Each row has some known attribute."""
    generator, goal = secret.generator("steps"), min(limit, _SETTLED)
    check = Check(attributes, generator, is_rough=rounds < ROUNDS)
    mixer = _Mixer(x, attributes, check, generator, goal)
    if may_give_up and len(x) > _MANY_ROWS:  # too many for the rounds that small communities need
        first = check(mixer.with_means_matched(x.copy()))
        if first.excess(_HOPELESS_AT_FIRST, "neighbours") > 0:
            return x, first
    least = check(x, is_lost=lambda found: found.excess(_HOPELESS_AT_FIRST) > 0)
    if not np.ptp(x, axis=0).any() or _is_clean(least, goal, limit):
        return x, least

    best, z, found = None, mixer.start(), None

    def is_lost(latest: Findings) -> bool:
        is_worse = found is not None and latest.total_excess(goal) >= found.total_excess(goal)
        return is_worse and latest.excess(goal) >= least.excess(goal)

    for number in range(min(max(_ROW_ROUNDS // len(x), 1), rounds)):
        moved = mixer.round(z.copy(), found)
        were_decoys_weak = mixer.learn(latest := check(moved, mixer.axes.T, is_lost))
        if (gain := least.excess(goal) - latest.excess(goal)) > 0:
            best, least = moved, latest
        # Every round adds noise, so one that mirrored the groups or gained nothing is taken back.
        if were_decoys_weak:
            continue
        if found is None or latest.total_excess(goal) < found.total_excess(goal):
            z, found = moved, latest
        is_enough = len(x) > _SLOW_ROWS and gain < _SLIGHT_GAIN and least.shows_at_most(limit)
        is_hopeless = may_give_up and number >= _FAIR_TRIAL and least.excess(_HOPELESS) > 0
        if least.excess(goal) <= 0 or is_enough or is_hopeless:
            break
    return x if best is None else best @ mixer.axes.T + mixer.mean, least


def _is_clean(found: Findings, goal: float, limit: float) -> bool:
    """Moving such vectors could only mark the groups. One of so many probes is often a little
    beyond chance, so where the check is sharp, the input gets the benefit of the doubt."""
    allowed = max(goal, 0.5 + _DOUBT * (found.resolution - 0.5))
    return found.resolution <= _SHARP and found.excess(allowed) <= 0 and found.shows_at_most(limit)


class _Mixer:
    """It works along the principal axes."""

    def __init__(
        self,
        x: np.ndarray,
        attributes: list[Attribute],
        check: Check,
        generator: np.random.Generator,
        goal: float,
    ) -> None:
        self._x, self._check, self._generator, self._goal = x, check, generator, goal
        columns = Contrasts(attributes).columns(torch.arange(len(x)))
        self._columns = geometry.orthonormal(columns.numpy())
        self._classes = [classes_of(each) for each in attributes]
        self._strength, self._has_marks = _STRENGTH, False
        variances, axes = geometry.axes(x)
        self.mean, self.axes = x.mean(axis=0), axes[:, : _worth_keeping(variances, len(x))]
        # Matched channels would be only half matched once they are projected again.
        self._keeps_channels = self.axes.shape == axes.shape

    def start(self) -> np.ndarray:
        z = (steps.without_spikes(self._x, self._generator) - self.mean) @ self.axes
        steps.pull_in_tails(z)
        return self.with_means_matched(z)

    def with_means_matched(self, z: np.ndarray) -> np.ndarray:
        steps.match_means(z, self._columns, self._generator.permutation(self._columns))
        return z

    def round(self, z: np.ndarray, found: Findings | None) -> np.ndarray:
        """Only the steps against what was ``found`` run. ``z`` is overwritten."""
        generator, columns = self._generator, self._columns
        if found is None or found.excess(self._goal, "second moments") > 0:
            for classes in self._classes:
                steps.match_covariances(z, classes, generator.permutation(len(z)))
        if found and found.excess(self._goal, "neighbours") > 0:
            for whiten in (False, True):
                steps.mix_neighbours(z, columns, whiten)
        for whiten in (False, True):
            decoys = steps.scaled(generator.permutation(columns), z, self._strength)
            steps.match_features(z, columns, decoys, whiten, self.axes, generator)
        if not self._keeps_channels:
            return z
        z = z @ self.axes.T
        for channels in [slice(None)] if self._has_marks else self._check.telling_pairs(z):
            for classes in self._classes:
                steps.match_channels(part := z[:, channels], classes, generator)
                z[:, channels] = part
        return z @ self.axes

    def learn(self, found: Findings) -> bool:
        """Groups that mirror each other score below chance. Whether stronger decoys can help."""
        lean = np.mean([found.offsets[name] for name in _LEANING]) if found.offsets else 0
        can_help = bool(lean < _MIRRORED and self._strength < _STRONGEST)
        self._strength = float(np.clip(self._strength - _GAIN * lean, 1, _STRONGEST))
        self._has_marks |= found.excess(self._goal, "channels") > 0
        return can_help


def _worth_keeping(variances: np.ndarray, rows: int) -> int:
    """Few rows in many dimensions cannot be mixed, and their thin directions are worth little."""
    needed = np.searchsorted(variances.cumsum(), _LEAST_VARIANCE * variances.sum()) + 1
    return max(rows // _ROWS_PER_AXIS, _FEWEST_AXES, int(needed))
