import pykeen.models
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pykeen.evaluation import RankBasedEvaluator
from pykeen.triples import CoreTriplesFactory
from scipy.stats import rankdata
from torch_geometric.nn import kge as pyg

from tests.helpers import needs_cuda, people_graph, randomised
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.nn.kge import TransD, TransE, TransH, TransR, score_blocks


def brute_force(model, triples, known):
    true, ranks = set(map(tuple, known.tolist())), {0: [], 2: []}
    for triple in triples:
        for side, found in ranks.items():
            candidates = triple.repeat(model.num_nodes, 1)
            candidates[:, side] = torch.arange(model.num_nodes)
            others = [
                c for c in candidates.tolist() if tuple(c) not in true and c != triple.tolist()
            ]
            scores = model(*torch.tensor([triple.tolist(), *others]).T).detach()
            found.append(rankdata(-scores)[0])
    return ranks[0], ranks[2]


class Reversed(TransE):
    def forward(self, head_index, rel_type, tail_index):
        return -super().forward(head_index, rel_type, tail_index)


def projected(*sizes):
    model = TransH(*sizes)
    model.node_emb = MONETProjection(model.node_emb, torch.arange(sizes[0]) % 2)
    return model


MODELS = [
    *(
        TransE,
        TransH,
        TransD,
        pyg.TransE,
        pyg.DistMult,
        pyg.ComplEx,
        pyg.RotatE,
        Reversed,
        projected,
    ),
    lambda *sizes: TransR(*sizes, p_norm=2, relation_channels=5, normalize=True),
    lambda *sizes: TransE(*sizes, p_norm=3),
    lambda *sizes: TransE(*sizes).double(),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("build", MODELS)
def test_ranks_equal_a_sort_of_the_models_own_scores(build, device, monkeypatch):
    monkeypatch.setattr(score_blocks._Scorer, "scores_at_once", 1)
    torch.set_num_threads(2)
    model, known = (
        randomised(build(37, 3, 7)),
        torch.randint(111, (400, 3)) % torch.tensor([37, 3, 37]),
    )
    expected = brute_force(model, known[:41], known)
    ranks = rank_triples(model.to(device), known[:41], known[41:])
    assert (ranks.head.tolist(), ranks.tail.tolist()) == expected


@given(st.integers(0, 1000), st.integers(2, 40), st.sampled_from([1, 2]), st.booleans())
def test_ties_get_their_mean_rank(seed, num_nodes, p_norm, filtered):
    torch.manual_seed(seed)
    model, triples = (
        TransE(num_nodes, 1, 2, p_norm=p_norm),
        torch.randint(num_nodes, (9, 3)) * torch.tensor([1, 0, 1]),
    )
    for parameter in model.parameters():
        parameter.data.random_(3)
    ranks = rank_triples(model, triples, triples if filtered else None)
    assert (ranks.head.tolist(), ranks.tail.tolist()) == brute_force(
        model, triples, triples[: 9 * filtered]
    )


def test_figures_equal_pykeens():
    graph = people_graph()
    factory = CoreTriplesFactory(graph.train, graph.num_nodes, graph.num_relations)
    peer = pykeen.models.TransE(
        triples_factory=factory, embedding_dim=20, scoring_fct_norm=1, random_seed=0
    )
    model = TransE(graph.num_nodes, graph.num_relations, 20)
    model.node_emb.weight.data = peer.entity_representations[0]().detach()
    model.rel_emb.weight.data = peer.relation_representations[0]().detach()
    theirs = RankBasedEvaluator().evaluate(
        peer, graph.test, 64, additional_filter_triples=[graph.train, graph.valid], use_tqdm=False
    )
    for name, value in rank_triples(model, graph.test, graph.triples).to_dict().items():
        assert value == pytest.approx(theirs.get_metric(f"both.realistic.{name}"))


@pytest.mark.parametrize("kind", [TransE, pyg.DistMult, Reversed])
def test_a_constant_model_is_at_chance_and_nan_is_refused(kind):
    model, triples = randomised(kind(99, 1, 4), std=0), torch.tensor([[0, 0, 1]])
    assert rank_triples(model, triples, triples).mean_rank == 50
    model.node_emb.weight.data[7] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        rank_triples(model, triples, triples)


@pytest.mark.parametrize(
    ("triples", "message"),
    [
        ([[0, 0, 9]], "entity column of triples holds index 9"),
        ([[0, -1, 0]], "relation column of triples holds index -1"),
        ([[0, 0]], r"shape \[num_triples, 3\]"),
        (torch.empty(0, 3).long(), "no triples"),
    ],
)
def test_bad_input_is_named(triples, message):
    with pytest.raises(ValueError, match=message):
        rank_triples(TransE(9, 1, 2), triples, None)
