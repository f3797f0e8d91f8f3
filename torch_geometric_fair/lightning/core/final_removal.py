"""The removal with which the fit of a table of free vectors ends."""

from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from torch_geometric_fair.metadata.attributes import any_known, check_length
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.utils.errors import InputError


class FinalRemoval:
    """A table needs no gradient, so the penalty only names the attributes and the seed."""

    def __init__(self, penalty: Any, num_nodes: int) -> None:
        if not isinstance(penalty, IndependencePenalty):
            raise InputError(f"independence must be an IndependencePenalty, got {penalty!r:.40}")
        check_length(penalty.attributes, num_nodes, "the model")
        self._attributes, self._removal = penalty.attributes, Removal(seed=penalty.seed)
        self.known = any_known(self._attributes)

    def __call__(
        self, trainer: pl.Trainer, vectors: Tensor, people: Tensor | None = None
    ) -> Tensor:
        cleaned: Any = None
        if trainer.is_global_zero:
            cleaned = self._removal.with_warning(vectors.detach().cpu(), self._attributes, people)
        return trainer.strategy.broadcast(cleaned).to(vectors)
