import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import people_graph, randomised
from torch_geometric_fair.kernels.kge.screening import screened_ranks
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import TransE, TransH, score_blocks


@given(
    seed=st.integers(0, 99),
    dim=st.sampled_from([1, 5, 32, 130]),
    outlier=st.sampled_from([1, 500]),
    copies=st.sampled_from([1, 3, 600]),
    threads=st.integers(1, 2),
)
def test_the_ranks_are_exact_with_ties_outliers_and_far_queries(
    seed, dim, outlier, copies, threads
):
    torch.set_num_threads(threads)
    generator = np.random.default_rng(seed)
    # Sixty-fourths, whose sums are exact, and which still fall between two bytes' values.
    entities = generator.integers(-600, 600, (600 // copies, dim)).repeat(copies, axis=0) / 64
    queries = generator.integers(-900, 900, (20, dim)) / 64
    entities[0] *= outlier
    answers, known = generator.integers(600, size=20), np.arange(0, 600, 7, dtype=np.int32)
    spans = np.sort(generator.integers(len(known), size=(20, 2)))

    expected = []
    for query, answer, (start, stop) in zip(queries, answers, spans, strict=True):
        distances = np.abs(entities - query).sum(axis=1)
        others = np.delete(distances, [answer, *known[start:stop]])
        expected.append(
            1 + (others < distances[answer]).sum() + np.sum(others == distances[answer]) / 2
        )
    found = screened_ranks(queries.astype("f"), entities.astype("f"), answers, known, spans)
    assert found.tolist() == expected


@pytest.mark.parametrize("kind", [TransE, TransH])
def test_a_large_model_ranks_as_a_small_one(kind, monkeypatch):
    graph = people_graph()
    model = randomised(kind(graph.num_nodes, graph.num_relations, 24))
    plain = rank_triples(model, graph.train, graph.triples)
    monkeypatch.setattr(score_blocks, "_MANY_ENTITIES", 1)
    screened = rank_triples(model, graph.train, graph.triples)
    assert (screened.tail != plain.tail).sum() + (screened.head != plain.head).sum() <= 2

    model.node_emb.weight.data[:] = model.node_emb.weight.data[0].clone()
    assert (rank_triples(model, graph.train, None).tail == (graph.num_nodes + 1) / 2).all()
    model.node_emb.weight.data[-1, 3] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        rank_triples(model, graph.train, None)
