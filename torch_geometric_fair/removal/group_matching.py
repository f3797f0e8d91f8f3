from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.nonlinear import ROUNDS
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.removal.batch_remover import BatchRemover
from torch_geometric_fair.removal.state import State
from torch_geometric_fair.utils.checks import check_at_least


@dataclass(kw_only=True, eq=False)
class GroupMatching(BatchRemover):
    """:class:`Independence` without its fallback. What it
    cannot hide stays readable, so audit the result.

    It takes batches as :class:`Independence` does, and gives them the fitted spread too.

    Args:
        rounds: The most rounds. It stops earlier once its own probes are at chance.
        seed: The seed of the random split.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
    """

    method = "matching"
    _shapes: ClassVar = {"mean": "d", "std": "d", "known_rows": ""}

    rounds: int = ROUNDS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(1, rounds=self.rounds)

    @property
    def _removal(self) -> Removal:
        return Removal(seed=self.seed, rounds=self.rounds, may_go_on=False)

    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        return super()._fit(x, attributes) | {"std": x[any_known(attributes)].std(dim=0)}

    def _as_fitted(self, x: Tensor, rows: Tensor) -> Tensor:
        std = x[rows].std(dim=0)
        return super()._as_fitted(x * torch.where(std > 0, self._state["std"].to(x) / std, 1), rows)
