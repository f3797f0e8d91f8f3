import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import people_graph
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import split_among_owners
from torch_geometric_fair.federated.training.split import hold_out_by_name, not_given_away

WHOLE = people_graph(60)


def named(graph, split):
    rows = getattr(graph, split).tolist()
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in rows]


@given(st.integers(2, 5), st.sampled_from(["triple", "relation"]), st.integers(0, 99))
def test_a_split_deals_out_every_triple_once(count, by, seed):
    parts = split_among_owners(WHOLE, count, by, seed=seed)
    for split in ("train", "valid", "test"):
        assert sorted(t for part in parts for t in named(part, split)) == sorted(
            named(WHOLE, split)
        )
    assert all(len(part.triples[:, ::2].unique()) == part.num_nodes for part in parts)
    if by == "relation":
        assert sorted(name for part in parts for name in part.relations) == WHOLE.relations


def test_overlap_copies_triples():
    parts = split_among_owners(WHOLE, 3, overlap=0.5)
    assert sum(len(part.train) for part in parts) == pytest.approx(2 * len(WHOLE.train), rel=0.08)
    with pytest.raises(ValueError, match="too few relations"):
        split_among_owners(WHOLE, 20, "relation")


def test_a_triple_whose_reverse_is_trained_on_is_not_tested():
    pairs = [(i, i + 1) for i in range(0, 2000, 2)]
    triples = [[h, 0, t] for h, t in pairs] + [[t, 1, h] for h, t in pairs[:500]]
    whole = KnowledgeGraph([f"e{i}" for i in range(2000)], ["parent", "child"], triples)
    graph = hold_out_by_name(whole, 0.1, 0.3, "salt")
    trained = {(h, t) for h, _, t in graph.train.tolist()}
    test = not_given_away(graph.test, graph)
    assert not any((t, h) in trained for h, _, t in test.tolist())
    one_way = [sum(h >= 1000 for h, _, _ in x.tolist()) for x in (graph.triples, test)]
    assert one_way == [500, pytest.approx(150, abs=35)]
