"""Each job returns tensors that must not depend on the number of processes."""

import sys

import pytest
import torch
from torch_geometric.nn import GraphSAGE

from tests.helpers import people_graph, planted_graph, trainer, with_masks
from torch_geometric_fair.lightning import (
    NIFTY,
    AdversarialGloVeModule,
    FairGB,
    FairGNN,
    FANDataModule,
    FANModule,
    GloVeDataModule,
    GloVeModule,
    KGEDataModule,
    KGEModule,
    LinkPredictorDataModule,
    LinkPredictorModule,
    NodeClassifierDataModule,
    NodeClassifierModule,
    PPATDataModule,
    PPATModule,
    SkipGramDataModule,
    SkipGramModule,
)
from torch_geometric_fair.nn import FANFilter, GloVe, IndependencePenalty, MONETProjection, SkipGram
from torch_geometric_fair.nn.kge import TransH
from torch_geometric_fair.privacy import PPATClient, PPATHost
from torch_geometric_fair.transforms import RandomWalkCooccurrence


def fitter(processes, epochs):
    return trainer(
        epochs, num_nodes=processes, devices=1, strategy="ddp" if processes > 1 else "auto"
    )


def glove(processes):
    data = planted_graph()
    module = GloVeModule(GloVe(120, 8, data.group).double(), fused=False)
    feed = GloVeDataModule(data, RandomWalkCooccurrence(10, 5, 3), batch_size=1000 // processes)
    fitter(processes, 2).fit(module, feed)
    return module.state_dict()


def skip_gram(processes):
    data = planted_graph(121)  # so that one process has no walk in the last step
    module = SkipGramModule(SkipGram(121, 8, data.group).double())
    walks = RandomWalkCooccurrence(10, 1, 3)
    fitter(processes, 2).fit(module, SkipGramDataModule(data, walks, batch_size=40 // processes))
    return module.state_dict()


def classifier(processes, sampled):
    data = with_masks(planted_graph(125))
    data.x, data.group[:4] = data.x.double(), torch.tensor([2, 2, -1, 3])
    model = MONETProjection(GraphSAGE(8, 16, 2, 3), data.group, keep_mean=True).double()
    module = NodeClassifierModule(model, "group", penalty="statistical_parity")
    feed = NodeClassifierDataModule(data, *([20 // processes, [-1, -1]] if sampled else []))
    job = fitter(processes, 3)
    job.fit(module, feed)
    results = {**module.state_dict(), **job.callback_metrics}
    # Here every process sees every node, and each must still count once.
    model.calibrate(data.x, data.edge_index, n_id=torch.arange(125))
    return {**results, "repeated": model.state_dict()["statistics.coefficients"]}


def kge(processes, wrapped):
    graph = people_graph(40)
    model = TransH(graph.num_nodes, graph.num_relations, 8, sparse=not wrapped).double()
    if wrapped:
        model.node_emb = MONETProjection(model.node_emb, torch.arange(graph.num_nodes) % 2)
    module, job = KGEModule(model, weight_decay=0.01), fitter(processes, 2)
    job.fit(module, KGEDataModule(graph, 5))
    return {**module.state_dict(), **job.callback_metrics}


def links(processes, encoder):
    data = planted_graph(121)
    data.x = data.x.double()
    module, job = LinkPredictorModule(encoder.double(), monet=data.group), fitter(processes, 2)
    job.fit(module, LinkPredictorDataModule(data, batch_size=40 // processes))
    return {**module.encoder.state_dict(), **job.callback_metrics}


JOBS = {
    "link table": lambda processes: links(processes, torch.nn.Embedding(121, 4)),
    "link GNN": lambda processes: links(processes, GraphSAGE(8, 4, 1)),
    "sparse kge": lambda processes: kge(processes, wrapped=False),
    "wrapped kge": lambda processes: kge(processes, wrapped=True),
    "glove": glove,
    "skip-gram": skip_gram,
    "whole graph": lambda processes: classifier(processes, sampled=False),
    "mini-batches": lambda processes: classifier(processes, sampled=True),
}


def fan():
    """Each process draws its own batches, so here the two must agree with each other."""
    data = planted_graph(400)
    module = FANModule(FANFilter(8, 16))
    fitter(2, 1).fit(module, FANDataModule(data.x, data.group, batch_size=16))
    return {**module.state_dict(), "filtered": module(data.x)}


def adversary():
    data = planted_graph()
    module = AdversarialGloVeModule(GloVe(120, 8), data.group)
    fitter(2, 1).fit(
        module, GloVeDataModule(data, RandomWalkCooccurrence(10, 5, 3), batch_size=500)
    )
    return module.state_dict()


def independence():
    """The two must agree on the table, and on the weight that each finds from its own batches."""
    data = with_masks(planted_graph())
    table = GloVeModule(GloVe(120, 4, data.y), independence=IndependencePenalty(data.y))
    fitter(2, 1).fit(table, GloVeDataModule(data, RandomWalkCooccurrence(5, 2, 2), batch_size=300))
    penalty = IndependencePenalty(data.group)
    model = GraphSAGE(8, 4, 1, 3)
    module = NodeClassifierModule(model, "group", independence=penalty, encoder=model)
    fitter(2, 2).fit(module, NodeClassifierDataModule(data, 30, [-1]))
    assert penalty.weight != IndependencePenalty(data.group).weight
    return {**module.state_dict(), "table": table().detach()}


def methods():
    """Each process has its own batches and noise, and the two must end on the same weights."""
    data, results = with_masks(planted_graph()), {}
    for method in (
        FairGNN(in_channels=8, hidden_channels=3),
        NIFTY(hidden_channels=3),
        FairGB(warmup=0),
    ):
        module = NodeClassifierModule(GraphSAGE(8, 4, 1, 3), "group", method=method, balanced=True)
        fitter(2, 1).fit(module, NodeClassifierDataModule(data, 20, [3]))
        results |= module.state_dict(prefix=type(method).__name__)
    return results


def refuse_ppat():
    module = PPATModule(PPATClient(torch.eye(4)), PPATHost(torch.eye(4)))
    with pytest.raises(ValueError, match="one process"):
        fitter(2, 1).fit(module, PPATDataModule())


def run(name, processes):
    torch.manual_seed(0)
    return JOBS[name](processes)


if __name__ == "__main__":
    results = {name: run(name, 2) for name in JOBS}
    results |= {"fan": fan(), "adversary": adversary(), "independence": independence()}
    results["methods"] = methods()
    torch.save(results, f"{sys.argv[1]}/{torch.distributed.get_rank()}.pt")
    refuse_ppat()
    torch.distributed.barrier()
