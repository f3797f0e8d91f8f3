"""Finds the gentlest route for new people whose vectors and lists pass the removal's probes."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import torch

from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.blurs import blurs, denoised, fading, trusted_axes
from torch_geometric_fair.mixing.check import Check, Findings
from torch_geometric_fair.mixing.classes import classes_of
from torch_geometric_fair.mixing.lists import readable
from torch_geometric_fair.mixing.remove import BLUNTEST
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.nn.fairness.fan_filter import affine_weights, filter_from
from torch_geometric_fair.pipelines.recommendation.newcomers import Newcomers
from torch_geometric_fair.pipelines.recommendation.route import Route
from torch_geometric_fair.removal import FAN, LEACE
from torch_geometric_fair.settings.filter import EPOCHS
from torch_geometric_fair.utils.errors import InputError, RemovalWarning
from torch_geometric_fair.utils.stages import announce

_PEOPLE_PER_EPOCH = 500  # with fewer, FAN has too little to learn from, and LEACE takes its place
_CHECKED, _CHECKED_SHARE, _MARGIN = (600, 2000), 0.2, 0.02
_DOUBT = 1.3  # times chance. Every blur is checked on the same rows, so bad luck would fail all.


@dataclass(frozen=True)
class RouteCleaner:
    newcomers: Newcomers
    attributes: list[Attribute]  # with a row for each id
    k: int
    seed: int
    fitter: Fitter

    def linear(self) -> Newcomers:
        return self.newcomers.like(self._filtered(self.newcomers.fitted, 0) or self._constant)

    def within(self, limit: float, earlier: Recommender | None) -> Newcomers:
        """An update keeps the ``earlier`` filter and blur if they work on people they never saw."""
        announce("Fitting the filter for new people")
        people, route = self.newcomers, None
        if earlier and earlier.blur is not None and earlier.blur[0].any() and people.are_held_new:
            kept = replace(people.final, filter=earlier.filter, blur=earlier.blur.numpy())
            route = kept if self._still_works(kept, limit) else None
        if not (route := route or self._gentlest(limit)):
            return people.like(self._constant)
        return people.like(route).balanced(self.attributes, self.k)

    def _gentlest(self, limit: float) -> Route | None:
        plain, rows = self.newcomers.final, self.newcomers.fitted
        count = min(int(np.clip(_CHECKED_SHARE * len(rows), *_CHECKED)), len(rows) // 2)
        checked, taught = rows[:count], rows[count:]
        found = self._found(plain, rows[: _CHECKED[1]], limit)
        if found.shows_at_most(limit) and found.resolution <= max(limit, BLUNTEST):
            return self._blurred(plain, np.inf, taught, checked, limit)

        epochs = min(int(any_known(self._of(rows)).sum()) // _PEOPLE_PER_EPOCH, EPOCHS)
        route, most_axes = self._filtered(taught, epochs), trusted_axes(self._of(rows), limit)
        route = route and self._blurred(route, most_axes, taught, checked, limit)
        if not route or len(rows) * _CHECKED_SHARE >= _CHECKED[0]:
            return route
        return replace(self._filtered(rows, epochs) or route, blur=route.blur)  # it needs every row

    def _blurred(
        self, route: Route, most_axes: float, taught: np.ndarray, checked: np.ndarray, limit: float
    ) -> Route | None:
        """Of the blurs whose vectors pass, the first whose lists do, or else the one whose lists
        tell least."""
        least, best, most_signal = np.inf, None, 1.0
        for signal, blur in blurs(route.sources(taught), most_axes):
            route = replace(route, blur=blur)
            if not (found := self._found(route, checked, limit, _DOUBT)).shows_at_most(limit):
                most_signal = signal * fading(found.strongest, limit - _MARGIN)
            elif signal <= most_signal:
                if (auc := self._read_in_lists(route, taught, checked)) < least:
                    least, best = auc, route
                if auc <= max(limit - _MARGIN, found.resolution):
                    break
        return best

    def _still_works(self, route: Route, limit: float) -> bool:
        people = self.newcomers
        if not (found := self._found(route, people.held, limit, _DOUBT)).shows_at_most(limit):
            return False
        auc = self._read_in_lists(route, people.fitted, people.held)
        return auc <= max(limit, found.resolution)

    def _read_in_lists(self, route: Route, taught: np.ndarray, checked: np.ndarray) -> float:
        targets = route.balanced(taught, self.attributes, self.k).lists(checked, self.k).targets
        classes = (classes_of(each, bins=3) for each in self._of(checked))
        return max(readable(targets.numpy()[each >= 0], each[each >= 0]) for each in classes)

    def _found(self, route: Route, rows: np.ndarray, limit: float, doubt: float = 1) -> Findings:
        check = Check(self._of(rows), np.random.default_rng(self.seed))
        x = denoised(route.sources(rows), route.blur)
        found = check(x, is_lost=lambda found: not found.with_doubt(doubt).shows_at_most(limit))
        return found.with_doubt(doubt)

    def _filtered(self, rows: np.ndarray, epochs: int) -> Route | None:
        """By FAN, or with no epochs by LEACE. ``None`` if the rows are too few."""
        plain, fitter = self.newcomers.final, self.fitter
        remover: FAN | LEACE = LEACE()
        if epochs:
            remover = FAN(
                epochs=epochs, seed=self.seed, progress=fitter.progress, device=fitter.device
            )
        try:
            with warnings.catch_warnings(action="ignore", category=RemovalWarning):
                remover.fit(torch.from_numpy(plain.sources(rows)), self._of(rows))
        except InputError:
            return None
        state = {k: v for k, v in remover.state_dict().items() if not k.startswith("outline.")}
        weights = state if epochs else affine_weights(**state)
        return replace(plain, filter=filter_from({k: v.float() for k, v in weights.items()}))

    @property
    def _constant(self) -> Route:
        """Everyone gets the vector of a source without an edge."""
        plain = self.newcomers.final
        blur = np.zeros((3, plain.width), np.float32)
        blur[1] = plain.vectors.newcomer[: plain.width]
        return replace(plain, blur=blur)

    def _of(self, rows: np.ndarray) -> list[Attribute]:
        return [each.select(rows) for each in self.attributes]
