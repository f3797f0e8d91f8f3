import torch
from torch import Tensor
from torch_geometric.data import Data

from benchmarks import common
from torch_geometric_fair.lightning import (
    GloVeDataModule,
    GloVeModule,
    SkipGramDataModule,
    SkipGramModule,
)
from torch_geometric_fair.nn import GloVe, SkipGram
from torch_geometric_fair.transforms import RandomWalkCooccurrence


def glove(
    counts: GloVeDataModule, dim: int, epochs: int, *metadata: Tensor, lr: float = 0.1, **options
) -> GloVe:
    torch.manual_seed(counts.seed)
    model = GloVe(counts.data.num_nodes, dim, *metadata, **options)
    common.trainer(epochs).fit(GloVeModule(model, lr), counts)
    return model.requires_grad_(False)


def deepwalk(graph: Data, walks: RandomWalkCooccurrence, dim: int, epochs: int) -> Tensor:
    """The centre vectors alone, which is what the papers' word2vec gives."""
    torch.manual_seed(walks.seed)
    model = SkipGram(graph.num_nodes, dim)
    feed = SkipGramDataModule(graph, walks, seed=walks.seed)
    common.trainer(epochs).fit(SkipGramModule(model), feed)
    return model.center.detach()
