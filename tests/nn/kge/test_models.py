import pykeen.nn.modules as peer
import pytest
import torch
from torch_geometric.nn import kge as pyg

from tests.helpers import people_graph, randomised
from torch_geometric_fair.nn.kge import TransD, TransE, TransH, TransR

HEAD, RELATION, TAIL = torch.arange(20), torch.arange(20) % 3, torch.arange(20).flip(0) // 2


def pykeen_scores(model):
    h, r, t = model.node_emb(HEAD), model.rel_emb(RELATION), model.node_emb(TAIL)
    if isinstance(model, TransH):
        r = torch.nn.functional.normalize(model.rel_normal(RELATION)), r
    if isinstance(model, TransR):
        r = r, model.rel_matrix(RELATION).view(20, 6, -1)
    if isinstance(model, TransD):
        h, r, t = (
            (h, model.node_proj(HEAD)),
            (r, model.rel_proj(RELATION)),
            (t, model.node_proj(TAIL)),
        )
    interaction = getattr(peer, f"{type(model).__name__}Interaction")
    return interaction(p=model.p_norm, power_norm=False)(h, r, t)


@pytest.mark.parametrize("p_norm", [1, 2])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(TransE, {}), (TransH, {}), (TransD, {}), (TransR, {}), (TransR, {"relation_channels": 4})],
)
def test_scores_equal_pykeens(kind, options, p_norm):
    # Small weights keep PyKEEN's norm clamps inactive.
    model = randomised(kind(20, 3, 6, p_norm=p_norm, **options).double(), std=0.15)
    torch.testing.assert_close(model(HEAD, RELATION, TAIL), pykeen_scores(model))


@pytest.mark.parametrize("p_norm", [1.0, 2.0])
def test_normalised_transe_is_pygs_and_exports_what_it_scores(p_norm):
    theirs, ours = pyg.TransE(20, 3, 6, 1.0, p_norm), TransE(20, 3, 6, 1.0, p_norm, normalize=True)
    ours.load_state_dict(theirs.state_dict())
    expected, vectors = theirs(HEAD, RELATION, TAIL), ours.entity_embeddings()
    torch.testing.assert_close(ours(HEAD, RELATION, TAIL), expected)
    torch.testing.assert_close(
        -(vectors[HEAD] + ours.rel_emb(RELATION) - vectors[TAIL]).norm(p_norm, 1), expected
    )


@pytest.mark.parametrize("kind", [TransE, TransH, TransR, TransD])
def test_it_drops_into_pygs_own_training_loop(kind):
    graph = people_graph()
    model = kind(num_nodes=graph.num_nodes, num_relations=graph.num_relations, hidden_channels=16)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(25):
        for batch in model.loader(*graph.train.T, batch_size=500, shuffle=True):
            optimizer.zero_grad()
            model.loss(*batch).backward()
            optimizer.step()
    mean_rank, _, _ = model.test(*graph.test.T, batch_size=1000, log=False)
    assert mean_rank < graph.num_nodes / 4
    assert kind.test is pyg.KGEModel.test


def test_the_corrupted_side_does_not_depend_on_the_position_in_the_batch():
    zeros = torch.zeros(2000, dtype=torch.long)
    head, _, tail = TransE(10**5, 1, 1).random_sample(zeros, zeros, zeros)
    assert ((head == 0) | (tail == 0)).all()
    for half in head.chunk(2):
        assert 450 < half.count_nonzero() < 550
