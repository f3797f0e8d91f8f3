"""A small module of each kind with its data, for tests that every training loop must pass."""

import numpy as np
from torch.nn import Embedding
from torch_geometric.nn import GraphSAGE

from tests.helpers import people_graph, planted_graph, with_masks
from torch_geometric_fair import lightning as fair
from torch_geometric_fair.nn import FANFilter, GloVe, IndependencePenalty, MONETProjection, SkipGram
from torch_geometric_fair.nn.kge import ComplEx, TransE
from torch_geometric_fair.transforms import RandomWalkCooccurrence

DATA, GRAPH = with_masks(planted_graph(131)), people_graph(20)
SIZES = GRAPH.num_nodes, GRAPH.num_relations, np.int64(4)
WALKS, LR = RandomWalkCooccurrence(np.int64(5), 2, 2), np.float64(0.05)


def wrapped():
    return MONETProjection(GraphSAGE(8, 4, 1, 3), DATA.group, keep_mean=True)


JOBS = {
    "glove": lambda: (
        fair.AdversarialGloVeModule(GloVe(131, 4, DATA.group), DATA.group, lr=LR),
        fair.GloVeDataModule(DATA, WALKS),
    ),
    "skip-gram": lambda: (
        fair.SkipGramModule(SkipGram(131, 4), LR, independence=IndependencePenalty(DATA.group)),
        fair.SkipGramDataModule(DATA, WALKS),
    ),
    "classifier": lambda: (
        fair.NodeClassifierModule(
            model := wrapped(),
            "group",
            lr=LR,
            independence=IndependencePenalty(DATA.group),
            encoder=model,
        ),
        fair.NodeClassifierDataModule(DATA, np.int64(40), [3]),
    ),
    "link table": lambda: (
        fair.LinkPredictorModule(Embedding(131, 4), monet=DATA.group, lr=LR, k=np.int64(5)),
        fair.LinkPredictorDataModule(DATA),
    ),
    "link GNN": lambda: (
        fair.LinkPredictorModule(GraphSAGE(8, 4, 1), monet=DATA.group, lr=LR),
        fair.LinkPredictorDataModule(DATA),
    ),
    "transe": lambda: (fair.KGEModule(TransE(*SIZES), lr=LR), fair.KGEDataModule(GRAPH, 3)),
    "complex": lambda: (fair.KGEModule(ComplEx(*SIZES), lr=LR), fair.KGEDataModule(GRAPH)),
    "fan": lambda: (
        fair.FANModule(FANFilter(8, 4), LR, patience=np.int64(2)),
        fair.FANDataModule(DATA.x, DATA.group),
    ),
}
