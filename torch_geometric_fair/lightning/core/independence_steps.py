"""The independence penalty for a table of free vectors, as steps between those of its training."""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.utils.errors import InputError

# A step costs time for each row, so large tables get fewer.
_ROW_STEPS, _FEWEST_STEPS, _MOST_STEPS = 100_000, 2, 36
_START = 0.75  # of the training. Earlier steps only disturb a structure that is still forming.


class IndependenceSteps:
    """The steps follow from ``global_step`` alone, so a run resumes exactly.

    Args:
        read: Gives the vectors of all nodes.
        move: Adds its second argument to the vectors of the nodes in its first.
    """

    def __init__(
        self,
        penalty: IndependencePenalty,
        num_nodes: int,
        read: Callable[[], Tensor],
        move: Callable[[Tensor, Tensor], object],
    ) -> None:
        if not isinstance(penalty, IndependencePenalty):
            raise InputError(f"independence must be an IndependencePenalty, got {penalty!r:.40}")
        self._flow, self._seed = penalty.flow(num_nodes), penalty.seed
        self._read, self._move = read, move
        self._last_step = 0

    def after_step(self, trainer: pl.Trainer) -> None:
        step, last = trainer.global_step, trainer.estimated_stepping_batches
        if step == self._last_step:  # gradients are being accumulated
            return
        self._last_step = step
        if step == last:  # the final removal follows
            return
        total = min(max(_ROW_STEPS // len(self._flow.rows), _FEWEST_STEPS), _MOST_STEPS)
        length = last if 0 < last < torch.inf else trainer.num_training_batches
        done, wanted = (
            int(total * max(each / length - _START, 0) / (1 - _START)) for each in (step - 1, step)
        )
        if wanted > done and self._flow.gains_from_training:
            self.nudge(trainer, wanted - done, done)

    def nudge(self, trainer: pl.Trainer, steps: int, done: int) -> None:
        self._apply(trainer, lambda x: self._flow.nudge(x, steps, self._seed + done))

    def settle(self, trainer: pl.Trainer) -> None:
        self._apply(trainer, lambda x: self._flow.settle(x, self._seed))

    @torch.no_grad()
    def _apply(self, trainer: pl.Trainer, change: Callable[[Tensor], Tensor]) -> None:
        vectors = self._read()
        rows = self._flow.rows.to(vectors.device)
        moves: Any = change(vectors[rows]) - vectors[rows] if trainer.is_global_zero else None
        self._move(rows, trainer.strategy.broadcast(moves).to(vectors))
