"""Sparse adjacencies. `make test-sparse` also runs the cases that need torch_sparse."""

import pytest
import torch
import torch_geometric.nn as gnn
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from tests.helpers import (
    hetero_graph,
    one_hot,
    planted_graph,
    relative_leakage,
    trainer,
    with_masks,
)
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.lightning import NodeClassifierDataModule, NodeClassifierModule
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.transforms import RandomWalkCooccurrence

needs_torch_sparse = pytest.mark.skipif(not WITH_TORCH_SPARSE, reason="run by make test-sparse")


@pytest.fixture(params=["coo", "csr", pytest.param("SparseTensor", marks=needs_torch_sparse)])
def graphs(request):
    """A directed, weighted graph with edge_index, and the same with adj_t."""
    data = with_masks(planted_graph())
    data.edge_index = data.edge_index[:, ::2]
    data.edge_weight = torch.rand(data.num_edges) + 0.1
    dense = torch.zeros(120, 120).index_put(tuple(data.edge_index.flip(0)), data.edge_weight)
    convert = {"coo": torch.Tensor.to_sparse_coo, "csr": torch.Tensor.to_sparse_csr}
    adj_t = convert.get(request.param, SparseTensor.from_dense)(dense)
    rest = {key: value for key, value in data if not key.startswith("edge")}
    return data, Data(adj_t=adj_t, **rest)


def test_walks(graphs):
    plain, sparse = map(RandomWalkCooccurrence(directed=True), graphs)
    assert torch.equal(plain.cooccurrence_index, sparse.cooccurrence_index)
    assert torch.equal(plain.cooccurrence_weight, sparse.cooccurrence_weight)


def test_the_audit(graphs):
    plain, sparse = graphs
    reports = [
        audit_embeddings(plain.x, plain.group, edge_index=a)
        for a in (plain.edge_index, sparse.adj_t)
    ]
    assert reports[0].to_dict() == reports[1].to_dict()


@pytest.mark.parametrize("sampling", [(), (30, [-1, -1])], ids=["whole", "sampled"])
def test_a_wrapped_gcn_trains_to_the_same_logits(graphs, sampling):
    def logits(data):
        torch.manual_seed(0)
        module = NodeClassifierModule(MONETProjection(gnn.GCN(8, 16, 2, 3), data.group), "group")
        feed = NodeClassifierDataModule(data, *sampling)
        trainer(2).fit(module, feed)
        return torch.cat(trainer().predict(module, feed))

    torch.testing.assert_close(*map(logits, graphs), atol=1e-3, rtol=0)


@needs_torch_sparse
@pytest.mark.parametrize("is_hetero", [False, True])
def test_neighbor_loader(is_hetero):
    data, inner = (hetero_graph if is_hetero else planted_graph)(), gnn.GraphSAGE(8, 16, 2, 3)
    people = with_masks(data["user"] if is_hetero else data)
    if is_hetero:
        model = MONETProjection(gnn.to_hetero(inner, data.metadata()), {"user": people.group})
    else:
        model = MONETProjection(inner, people.group)

    def loader(mask=None, **options):
        nodes = ("user", mask) if is_hetero else mask
        return NeighborLoader(data, [-1, -1], input_nodes=nodes, batch_size=16, **options)

    options = {"sensitive": "group", "node_type": "user" if is_hetero else None}
    loaders = loader(people.train_mask, shuffle=True), loader(people.val_mask)
    with pytest.raises(ValueError, match="calibration_loader"):
        trainer().fit(NodeClassifierModule(model, **options), *loaders)
    module, fitter = NodeClassifierModule(model, calibration_loader=loader(), **options), trainer(8)
    fitter.fit(module, *loaders)
    assert fitter.callback_metrics["val_accuracy"] > 0.8
    logits = torch.cat([module.eval()(batch) for batch in loader()])
    assert relative_leakage(logits, one_hot(people.group)) < 1e-6
    torch.testing.assert_close(logits, module.eval()(data), atol=1e-4, rtol=0)
