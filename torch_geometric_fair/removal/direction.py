from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.removal.remover import Remover
from torch_geometric_fair.removal.state import State
from torch_geometric_fair.utils.errors import InputError


@dataclass(kw_only=True, eq=False)
class Direction(Remover):
    r"""A baseline from word embeddings: removes the one direction along which two groups differ.
    It needs no attribute once it is fitted.

    .. math::
        x \leftarrow x - (x \cdot v) v, \qquad
        v \propto \frac{\sum_i w_i x_i}{\sum_i w_i} - \operatorname*{mean}_{w_i = 0} x_i

    That makes the two means equal. With weights that are not all 0 or 1 it leaves linear leakage.
    The metadata is one vector: 0 for one group, and 1 or a weight above 0 for the other.

    Args:
        kind: ``'continuous'`` reads integers as weights. By default they are classes, of which
            there must be two.
    """

    method = "direction"
    _shapes: ClassVar = {"direction": "d"}

    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        values = attributes[0].values
        if len(attributes) > 1 or not ((values == 0).any() and (values > 0).any()):
            raise InputError("weights must be one vector, with some zeros and some entries above 0")
        if attributes[0].categorical and (count := len(attributes[0].distinct)) > 2:
            raise InputError(
                f"one direction parts two classes, and the attribute has {count}; use LEACE, or "
                "set kind='continuous' if these are weights"
            )
        marked, clean = values.nan_to_num().clamp(min=0), (values == 0).double()
        difference = (marked / marked.sum() - clean / clean.sum()) @ x.double()
        return {"direction": torch.nn.functional.normalize(difference, dim=0)}

    def _transform(self, x: Tensor, attributes: list[Attribute]) -> Tensor:
        wide, direction = x.double(), self._state["direction"].double()
        return wide - torch.outer(wide @ direction, direction)
