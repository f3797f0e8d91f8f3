"""Tree models of one table: the plain one, and those whose scores are moved to close the gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from torch_geometric_fair.audit.decisions.boosting import fit_ensemble
from torch_geometric_fair.audit.decisions.scoring import Fitted, Judge
from torch_geometric_fair.nn.fairness.tree_classifier import shifted_logits
from torch_geometric_fair.utils.stages import announce

_SHARES = 0.5, 0.75, 0.85, 0.925, 1.0  # of the shifts that close the gap
_SHARPNESS, _RIDGE, _MOST_ROWS = 10.0, 1e-7, 50_000


@dataclass
class _Estimate:
    tensors: dict[str, Tensor]
    final: np.ndarray  # every node's probabilities, from the model that is kept
    honest: np.ndarray  # the same, but for a training node from a model that never saw it


@dataclass
class TreeTrials:
    """Only training nodes are learned from, so nobody else's attribute enters their own score."""

    x: np.ndarray
    train: np.ndarray
    groups: np.ndarray  # -1 for a test node, and outside the compared groups
    judge: Judge
    seed: int
    name: str

    def plain(self) -> Fitted:
        label = self._label
        return Fitted(self.judge.validate(label.honest), label.final, self.name, 0, label.tensors)

    def fair(self) -> Iterator[Fitted]:
        yield self.plain()
        if len(np.unique(self.groups[self.train & (self.groups >= 0)])) < 2:
            return
        label, group = self._label, self._group
        honest, final = (
            [torch.from_numpy(getattr(each, kind)) for each in (label, group)]
            for kind in ("honest", "final")
        )
        is_among_positives = self.judge.criterion == "equal_opportunity"
        whole = self._closing_shifts(honest[0], honest[1], is_among_positives)
        for share in _SHARES:
            checked, kept = (
                shifted_logits(each[0], each[1], share * whole, is_among_positives).softmax(dim=1)
                for each in (honest, final)
            )
            own = {"shifts": share * whole, "is_among_positives": torch.tensor(is_among_positives)}
            weights, setting = label.tensors | group.tensors | own, f"{self.name}, share={share:g}"
            yield Fitted(self.judge.validate(checked.numpy()), kept.numpy(), setting, 0, weights)

    @cached_property
    def _label(self) -> _Estimate:
        return self._estimate(self.judge.y, len(self.judge.classes), "label.")

    @cached_property
    def _group(self) -> _Estimate:
        return self._estimate(self.groups, int(self.groups.max()) + 1, "group.")

    def _estimate(self, y: np.ndarray, num_classes: int, prefix: str) -> _Estimate:
        announce("Training: trees")
        rows = self.train & (y >= 0)
        model, held_out = fit_ensemble(
            self.x[rows], y[rows], num_classes, prefix == "label.", self.seed
        )
        final = softmax(model.logits(self.x), axis=1)
        honest = final.copy()
        honest[rows] = held_out
        return _Estimate(model.tensors(prefix), final, honest)

    def _closing_shifts(
        self, chances: Tensor, memberships: Tensor, is_among_positives: bool
    ) -> Tensor:
        """The smallest that give every group the same rate, with decisions made smooth."""
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.groups >= 0))
        rows, judge = rows[:_MOST_ROWS], self.judge
        chances, memberships = chances[rows], memberships[rows]
        counted = torch.ones_like(chances)
        if is_among_positives:
            y = np.where(self.train | judge.val, judge.y, -1)[rows]
            counted = torch.from_numpy(y[:, None] == np.arange(len(judge.classes))).double()
            counted[:, 0] *= len(judge.classes) > 2
        members = torch.eye(memberships.size(1), dtype=torch.float64)[self.groups[rows]]
        sizes = members.T @ counted
        centre, spread = memberships.mean(dim=0), memberships.std(dim=0).clamp(min=1e-3)
        free = torch.zeros_like(sizes, requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [free], max_iter=50, line_search_fn="strong_wolfe", tolerance_change=1e-10
        )

        def shifts() -> Tensor:
            slopes = free / spread[:, None]
            return torch.cat([slopes, -(centre @ slopes)[None]])

        def loss() -> Tensor:
            optimizer.zero_grad()
            logits = shifted_logits(chances, memberships, shifts(), is_among_positives)
            hits = members.T @ (counted * (_SHARPNESS * logits).softmax(dim=1))
            excess = hits / sizes.clamp(min=1) - hits.sum(dim=0) / sizes.sum(dim=0).clamp(min=1)
            total = (excess.square() * (sizes > 0)).sum() + _RIDGE * free.square().sum()
            total.backward()
            return total

        with torch.enable_grad():
            optimizer.step(loss)
        return shifts().detach()
