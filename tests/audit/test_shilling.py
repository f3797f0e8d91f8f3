import numpy as np
import pytest
import torch
from scipy.stats import rankdata
from sklearn.metrics.pairwise import cosine_distances
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from tests.helpers import trainer
from torch_geometric_fair.audit import ShillingAttack
from torch_geometric_fair.datasets import MovieLensBipartite
from torch_geometric_fair.lightning import GloVeDataModule, GloVeModule
from torch_geometric_fair.nn import GloVe
from torch_geometric_fair.transforms import RandomWalkCooccurrence

WALKS = RandomWalkCooccurrence(5, 100, 5, node_mask_attr="is_item")


@pytest.fixture
def ratings():
    edges = 2 * torch.randint(100, (2, 900)) + torch.tensor([[0], [1]])
    is_item = torch.arange(200) % 2 == 1
    return Data(edge_index=edges, is_item=is_item, edge_weight=torch.ones(900), num_nodes=200)


def test_the_attack_adds_one_block_of_ratings_and_leaves_its_input_alone(ratings):
    before = ratings.clone()
    attack = ShillingAttack(ratings, num_promoted=6)
    assert all(torch.equal(ratings[key], before[key]) for key in ("edge_index", "edge_weight"))
    old, new = (to_dense_adj(data.edge_index)[0][::2, 1::2] > 0 for data in (ratings, attack.data))
    rated = torch.tensor([attack.target, *attack.promoted]) // 2
    gang = new[:, rated].all(dim=1)
    old[gang.nonzero(), rated] = True
    assert (int(gang.sum()), torch.equal(old, new), attack.data.is_undirected()) == (10, True, True)
    assert attack.data.known_attackers[1::2][rated].tolist() == [5] * 7
    assert attack.data.known_attackers[::2].isnan().all()


def test_the_measures_are_those_of_a_dense_ranking(ratings):
    attack, vectors = ShillingAttack(ratings), torch.randn(200, 3).double()
    counted = WALKS(attack.data)
    distances = cosine_distances(vectors[1::2]) + np.diag([np.inf] * 100)
    ranks = rankdata(distances, axis=1)
    expected = (ranks[attack.target // 2, attack.promoted // 2] <= 40).sum()
    assert attack.promoted_in_top(vectors, 40) == expected > 0

    counts = to_dense_adj(counted.cooccurrence_index, edge_attr=counted.cooccurrence_weight)[0]
    nearest = np.argsort(-counts[1::2, 1::2].fill_diagonal_(0).numpy(), kind="stable")[:, :5]
    mrr = (1 / np.take_along_axis(ranks, nearest, 1)).mean()
    lift = attack.ranking_lift(vectors, counted, 5)
    assert lift == pytest.approx(mrr / (1 / np.arange(1, 100)).mean(), rel=1e-5)
    assert attack.promoted_in_top(torch.ones(200, 3)) == 0  # ties are no hits


def test_a_graph_that_is_not_of_users_and_items_is_refused(ratings):
    with pytest.raises(ValueError, match="do not allow 200 attackers"):
        ShillingAttack(ratings, attackers=1)
    ratings.is_item[:] = True
    with pytest.raises(ValueError, match="a user and an item"):
        ShillingAttack(ratings)
    del ratings.is_item
    with pytest.raises(ValueError, match="needs is_item"):
        ShillingAttack(ratings)


@pytest.mark.long
def test_monet_defends_movielens(data_folder):
    attack = ShillingAttack(MovieLensBipartite(data_folder / "ml-100k")[0])
    counted, size = WALKS(attack.data), attack.data.num_nodes
    plain, monet = GloVe(size, 128), GloVe(size, 128, attack.data.known_attackers, intercept=False)
    for model in (plain, monet):
        trainer(20).fit(GloVeModule(model, lr=0.2), GloVeDataModule(counted))
    assert attack.promoted_in_top(plain()) >= 9
    assert attack.promoted_in_top(monet()) <= 2
    assert attack.ranking_lift(monet(), counted) > 7.5
