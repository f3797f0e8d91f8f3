from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import people_graph
from torch_geometric_fair.federated import Alignment, Federation, Owner, split_among_owners
from torch_geometric_fair.nn.kge import TransE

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


SAME = [("a", "b", "same-ids")]


@pytest.mark.parametrize(
    ("names", "alignments", "exchange", "problem"),
    [
        ("ab", SAME, "ppat", "allow_unprotected"),
        ("ab", SAME, "procrustes", "allow_unprotected"),
        ("ab", SAME, None, "exchange must be one of"),
        ("a", [], "sketch", "two owners or more"),
        ("aA", [], "sketch", "two owners are named"),
        ("ab", [], "sketch", "nothing aligns by default"),
        ("ab", [("a", "c", "same-ids")], "sketch", "names 'c'"),
        ("ab", [("a", "a", "same-ids")], "sketch", "twice"),
        ("ab", [*SAME, ("b", "a", "same-ids")], "sketch", "two alignments"),
        ("ab", [("a", "b", [("x", "y")])], "sketch", "no pair of entities"),
        ("ab", [("a", "b", [(1, 2)])], "sketch", "as text"),
    ],
)
def test_a_bad_federation_is_refused(names, alignments, exchange, problem):
    owners = [Owner(name, WHOLE, epsilon=1) for name in names]
    with pytest.raises(ValueError, match=problem):
        Federation(owners, [Alignment(*each) for each in alignments], exchange)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"name": "../a"}, "name"),
        ({"graph": replace(WHOLE, valid=WHOLE.valid[:0])}, "no validation triples"),
        ({"model": TransE(3, 3, 3)}, "needs a KGEModel with"),
        ({"epsilon": 0}, "epsilon"),
        ({"delta": 1}, "delta"),
    ],
)
def test_a_bad_owner_is_refused(options, problem):
    with pytest.raises(ValueError, match=problem):
        Owner(**{"name": "a", "graph": WHOLE, **options})
