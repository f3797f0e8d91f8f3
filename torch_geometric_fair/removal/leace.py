from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.moments import Moments
from torch_geometric_fair.nn.projection.linear_eraser import erase, solve_erasure
from torch_geometric_fair.removal.remover import ROWS_AT_ONCE, Remover
from torch_geometric_fair.removal.state import State


@dataclass(kw_only=True, eq=False)
class LEACE(Remover):
    """The map of :class:`LinearEraser`: of all affine maps that leave the fitted rows with no
    linear leakage, it moves them least. It needs no attribute once it is fitted.

    Args:
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
    """

    method = "leace"
    _shapes: ClassVar = {"mean": "d", "reading": "dr", "removal": "rd"}

    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        parts = any_known(attributes).nonzero()[:, 0].split(ROWS_AT_ONCE)
        moments = Moments.empty(x[parts[0]], attributes)
        for rows in parts:
            moments = moments.add(x[rows], [attribute.select(rows) for attribute in attributes])
        return dict(zip(self._shapes, solve_erasure(moments), strict=True))

    def _transform(self, x: Tensor, attributes: list[Attribute]) -> Tensor:
        erasure = [self._state[name] for name in self._shapes]
        return torch.cat([erase(part.double(), erasure).to(x) for part in x.split(ROWS_AT_ONCE)])
