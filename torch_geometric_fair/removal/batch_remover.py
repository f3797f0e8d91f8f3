"""For removers that fit no map, and so clean each batch by itself."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.removal.remover import Remover
from torch_geometric_fair.removal.state import State
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError

_FEWEST_ROWS = 200


@dataclass(kw_only=True, eq=False)
class BatchRemover(Remover):
    needs_metadata = True
    _shapes: ClassVar = {"mean": "d", "known_rows": ""}

    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(0, seed=self.seed)

    @property
    @abstractmethod
    def _removal(self) -> Removal: ...

    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        rows = any_known(attributes)
        return {"mean": x[rows].mean(dim=0), "known_rows": rows.sum().double()}

    def _transform(self, x: Tensor, attributes: list[Attribute]) -> Tensor:
        rows = any_known(attributes)
        if rows.sum() < (fewest := min(_FEWEST_ROWS, int(self._state["known_rows"]))):
            raise InputError(
                f"a batch is matched by itself, which takes at least {fewest} rows with a known "
                f"attribute, and this one has {int(rows.sum())}; match it together with the "
                "earlier rows, or use FAN, which cleans single rows"
            )
        return self._removal.with_warning(self._as_fitted(x, rows), attributes)

    def _as_fitted(self, x: Tensor, rows: Tensor) -> Tensor:
        return x + (self._state["mean"].to(x) - x[rows].mean(dim=0))
