import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

from tests.helpers import planted_graph
from torch_geometric_fair.utils.neighbour_sampler import NeighbourSampler


def test_all_neighbours_give_the_whole_graphs_output():
    data, model, seeds = planted_graph(600), GraphSAGE(8, 16, 2), np.array([77, 3, 500])
    data.edge_index = data.edge_index[:, ::2]
    data.edge_weight = torch.rand(data.num_edges)
    batch = NeighbourSampler(data, [-1, -1])(seeds, np.random.default_rng(0))
    assert batch.num_nodes < 300
    torch.testing.assert_close(
        model(batch.x, batch.edge_index)[:3], model(data.x, data.edge_index)[seeds]
    )
    weights = torch.zeros(600, 600).index_put(tuple(data.edge_index), data.edge_weight)
    assert torch.equal(batch.edge_weight, weights[tuple(batch.n_id[batch.edge_index])])


def test_a_limit_draws_distinct_neighbours_with_equal_chances():
    star = Data(edge_index=torch.stack([torch.arange(1, 8), torch.zeros(7).long()]), num_nodes=8)
    sampler, generator = NeighbourSampler(star, [3]), np.random.default_rng(0)
    drawn = torch.stack([sampler(np.array([0]), generator).n_id[1:] for _ in range(1400)])
    assert drawn.shape == (1400, 3)
    assert ((drawn.flatten().bincount()[1:] - 600).abs() < 60).all()
