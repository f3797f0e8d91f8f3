from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_fair.lightning.embedding.local_glove_data_module import LocalGloVeDataModule
from torch_geometric_fair.settings.embed import STRANGERS, EmbedSettings
from torch_geometric_fair.settings.inputs import GraphInputs
from torch_geometric_fair.transforms import RandomWalkCooccurrence

EDGES = torch.tensor([[0, 0, 1, 2, 2, 3], [1, 2, 2, 0, 3, 4]])
WEIGHTS = torch.tensor([1.0, 3, 1, 2, 2, 1])


def feed(walks_per_node):
    data = Data(edge_index=EDGES, edge_weight=WEIGHTS, num_nodes=5)
    return LocalGloVeDataModule(data, RandomWalkCooccurrence(4, walks_per_node, directed=True))


def steps():
    matrix = torch.zeros(5, 5).index_put(tuple(EDGES), WEIGHTS)
    return matrix / matrix.sum(dim=1, keepdim=True).clamp(min=1)


def test_the_counts_are_the_powers_of_a_step_and_some_random_nodes():
    index, counts = feed(20_000)._pairs
    assert index.unique(dim=1).size(1) == len(counts)
    found = torch.zeros(5, 5).index_put(tuple(index), counts)
    near = sum(300 / k * torch.linalg.matrix_power(steps(), k) for k in range(1, 5))
    assert ((found - near > -4) & (found - near < STRANGERS)).all()
    assert found[4].sum() == STRANGERS  # it has no way out


def test_smoothing_takes_one_step_and_a_dead_end_stays():
    x = torch.randn(5, 7)
    assert_close(feed(1).smoothed(x), torch.cat([(steps() @ x)[:4], x[4:]]))


def test_the_counts_do_not_depend_on_the_threads():
    first = feed(10)._pairs
    torch.set_num_threads(2)
    assert all(map(np.array_equal, first, feed(10)._pairs))


@pytest.mark.parametrize(
    ("given", "nodes", "counting"),
    [
        ({}, 199_999, "full"),
        ({}, 200_000, "local"),
        ({"counting": "local"}, 10, "local"),
        *(
            ({name: 5}, 10**6, "full")
            for name in ("walks_per_node", "walk_length", "window_size", "max_entries_per_row")
        ),
        ({"model": "deepwalk"}, 10**6, None),
    ],
)
def test_a_setting_of_the_full_counts_keeps_them(given, nodes, counting):
    settings = EmbedSettings(**given).suited_to(GraphInputs(Path("edges.csv")))
    assert settings.completed(nodes).counting == counting
