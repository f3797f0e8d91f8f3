from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.nn import Linear
from torch_geometric.utils import scatter

from torch_geometric_fair.kernels.core.aggregation import mean_of_sources
from torch_geometric_fair.utils.batches import call_on_batch
from torch_geometric_fair.utils.checks import check_pairs

CHANNELS, _DROPOUT = 32, 0.5


class Classifier(Module):
    """Any encoder, under the one head that every compared method gets."""

    def __init__(self, encoder: Module, num_classes: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, Linear(-1, num_classes)

    def forward(self, data: Any) -> Tensor:
        return self.logits(call_on_batch(self.encoder, data))

    def logits(self, hidden: Tensor) -> Tensor:
        if self.training:  # F.dropout draws its mask several times as slowly
            hidden = hidden * ((torch.rand_like(hidden) >= _DROPOUT) / (1 - _DROPOUT))
        return self.head(hidden.relu())


class SAGELayer(Module):
    """``SAGEConv`` for fixed features on the CPU, without its copy of them for each edge."""

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.own = Linear(num_features, CHANNELS)
        self.nearby = Linear(num_features, CHANNELS, bias=False)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.combined(x, neighbour_means(x, edge_index))

    def combined(self, x: Tensor, means: Tensor) -> Tensor:
        return self.own(x) + self.nearby(means)


def neighbour_means(x: Tensor, edge_index: Tensor) -> Tensor:
    check_pairs("edge_index", edge_index, len(x))
    if not x.is_cpu:
        return scatter(x[edge_index[0]], edge_index[1], dim_size=len(x), reduce="mean")
    ends = edge_index.long().contiguous().numpy()
    return torch.from_numpy(mean_of_sources(x.contiguous().numpy(), ends[0], ends[1]))
