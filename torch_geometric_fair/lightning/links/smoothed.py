"""Unit vectors that are smoothed over the graph, which is what sparse data need.

It is LightGCN under a softmax on cosines (Wu et al., 2022).
"""

import warnings
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.nn import Module, Parameter

from torch_geometric_fair.kernels.core.aggregation import sparse_product
from torch_geometric_fair.lightning.links.link_predictor_module import LinkPredictorModule
from torch_geometric_fair.utils.pairs import Pairs, column_lengths, row_lengths

POPULARITY = 0.5  # multiplies a target's log degree in training
_TEMPERATURE = 0.1


class _Smooth(torch.autograd.Function):
    """x + Ax + A²x + ..., whose gradient is the same map, as A is symmetric."""

    @staticmethod
    def forward(context: Any, x: Tensor, adjacency: Pairs, layers: int) -> Tensor:
        context.arguments, total = (adjacency, layers), x
        for _ in range(layers):
            total = _product(adjacency, total).add_(x)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return _Smooth.apply(gradient.contiguous(), *context.arguments), None, None


def _product(matrix: Pairs, x: Tensor) -> Tensor:
    if x.is_cpu and x.dtype == torch.float32:
        return torch.from_numpy(sparse_product(matrix, x.detach().numpy()))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that CSR is in beta
        parts = matrix.indptr, matrix.indices, matrix.data
        return torch.sparse_csr_tensor(*parts, matrix.shape).to(x) @ x


class SmoothedTable(Module):
    """The sources' rows come first. The output has a last channel for the targets' popularity.

    The first ``held`` rows of the output stay at those of ``start``.
    """

    def __init__(self, start: Tensor, pairs: Pairs, layers: int, held: int = 0) -> None:
        super().__init__()
        self.weight = Parameter(start / start.norm(dim=1).mean())
        self._layers, self._held = layers, start[:held]
        degrees = [
            each(pairs).clip(min=1).astype(np.float32) for each in (row_lengths, column_lengths)
        ]
        left, right = (scipy.sparse.diags_array(each**-0.5) for each in degrees)
        half = left @ pairs @ right
        self._matrix = scipy.sparse.block_array([[None, half], [half.T, None]], format="csr")
        last = np.concatenate([np.ones_like(degrees[0]), POPULARITY * np.log(degrees[1])])
        self._last = torch.from_numpy(last)[:, None]

    def forward(self) -> Tensor:
        z = _Smooth.apply(self.weight, self._matrix, self._layers)
        z = z * (_TEMPERATURE * z.square().sum(dim=1, keepdim=True) + 1e-12).rsqrt()
        if len(self._held):
            z = torch.cat([self._held.to(z), z[len(self._held) :]])
        return torch.cat([z, self._last.to(z)], dim=1)


class SmoothedModule(LinkPredictorModule):
    """Its rate falls to nearly 0 over the second half of the training."""

    def __init__(self, encoder: SmoothedTable, lr: float, monet: Any = None) -> None:
        options: dict[str, Any] = {"regularization": 0, "patience": None, "monet": monet}
        super().__init__(encoder, lr=lr, forward=lambda table, _: table(), **options)

    @property
    def reads_graph(self) -> bool:
        return False

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.lr, (0.7, 0.95), 1e-12, fused=True)
        steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min(1, 2.05 - 2 * step / steps)
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
