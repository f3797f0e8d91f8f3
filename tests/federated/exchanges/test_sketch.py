import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.nn.kge import DistMult

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Alignment, Federation, Owner, Sketch
from torch_geometric_fair.federated.protocol.messages import SketchRequest
from torch_geometric_fair.federated.training.split import hold_out_by_name
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel, SketchedModel, TransE, TransH
from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors


def declared(*graphs):
    return {
        kind: sorted({(name, name) for graph in graphs for name in getattr(graph, kind)})
        for kind in ("entities", "relations")
    }


def sent_bits(owner, peer):
    return owner.last_sent[peer][1].bits


def named_graph(triples):
    """As a file gives it: the vocabulary, and so every number, comes from the triples."""
    entities = sorted({name for head, _, tail in triples for name in (head, tail)})
    empty = KnowledgeGraph(entities, sorted({triple[1] for triple in triples}), [[0, 0, 0]])
    return replace(empty, train=empty.encode(triples))


@given(st.integers(0, 1000), st.tuples(st.integers(0, 34), st.integers(0, 3), st.integers(0, 34)))
def test_one_triple_changes_at_most_one_bit(owner, federation, seed, extra):
    def names(head, relation, tail):
        return f"person{head}", ("knows", "skill", "lives_in", "new")[relation], f"person{tail}"

    triples = [
        names(*row) for row in np.random.default_rng(seed).integers([30, 3, 30], size=(200, 3))
    ]
    aligning = {
        "entities": [(f"person{i}",) * 2 for i in range(33)],
        "relations": [(name, name) for name in ("knows", "skill", "new")],
    }
    sketches = []
    for held in (triples, [names(*extra), *triples]):
        graph = hold_out_by_name(named_graph(held), 0.1, 0.1, "x")
        sender = Owner("x", graph, epsilon=1, ledger=False, noise=np.random.default_rng(0).bytes)
        run = federation([sender, owner("bo", sends=False)], "sketch", **aligning)
        party = run._checked_parties()[0]
        sketches.append(run.exchange.answer(party, party.links["bo"], SketchRequest()).bits)
    is_shared = max(extra[0], extra[2]) < 33 and extra[1] != 2
    assert np.bitwise_count(sketches[0] ^ sketches[1]).sum() <= is_shared


def test_owners_gain_in_one_round_from_one_sketch_each(owner, federation, graphs):
    owners = [owner(name, epsilon=2.73) for name in graphs]
    report = federation(owners, "sketch", 5, **declared(*graphs.values())).run().to_dict()
    assert len(report["timeline"]) == 6
    for each in owners:
        result = report["owners"][each.name]
        privacy = {k: result["privacy"][k] for k in ("protected", "unit", "epsilon", "delta")}
        assert privacy == {"protected": True, "unit": "triple", "epsilon": 2.73, "delta": 0}
        assert not result["privacy"]["conditional"]
        assert result["gain"]["value"] > 0.015
        assert np.array_equal(*(sent_bits(each, peer) for peer in result["aligned"]))
        for attack in each.membership_test().values():
            assert attack.value == pytest.approx(1 / (1 + np.exp(-2.73)), abs=0.03)


def test_nothing_but_the_bits_depends_on_the_data(owner, federation, graphs):
    def traffic(graph):
        owners = (
            Owner("ann", graph, dim=8, epochs=2, epsilon=1, ledger=False),
            owner("bo", epsilon=1),
        )
        run = federation(owners, "sketch", 5, **declared(graphs["ann"]))
        messages, (ann, bo) = [], run._join(lambda handshake: None)
        bo._transport.listen("bo", lambda *sent: messages.append(sent[1]) or bo.receive(*sent))
        while ann.begin():
            ann.finish()
        assert bo.begin()
        return messages, ann.bytes_sent

    assert traffic(graphs["ann"]) == traffic(replace(graphs["ann"], train=graphs["ann"].train[:9]))


def test_a_restart_sends_the_same_bits_at_no_cost(owner, federation, tmp_path):
    def run(name="first", exchange="sketch", epsilon=2):
        torch.manual_seed(0)
        sender = owner("ann", epsilon=epsilon, ledger=tmp_path / name, noise=os.urandom)
        report = federation([sender, owner("bo", sends=False)], exchange).run().to_dict()
        return sender, report["owners"]["ann"]

    (first, _), (again, result), (other, _) = run(), run(epsilon=4), run("other")
    assert np.array_equal(sent_bits(first, "bo"), sent_bits(again, "bo"))
    assert not np.array_equal(sent_bits(first, "bo"), sent_bits(other, "bo"))
    assert (result["privacy"]["epsilon"], result["privacy"]["conditional"]) == (2, True)
    assert "at no new cost" in result["notes"][0]
    with pytest.raises(ValueError, match="over its budget"):
        run(epsilon=1)
    run(exchange="procrustes")
    assert run()[1]["privacy"]["epsilon"] is None


def test_a_peers_inverse_relation_is_found(graphs, trained, federation):
    own = graphs["ann"]
    mirrored = replace(own, train=own.triples.flip(1))
    receiver = Owner("ann", own, trained["ann"], epochs=0, sends=False)
    sender = Owner(
        "x",
        mirrored,
        dim=4,
        epochs=1,
        epsilon=5,
        ledger=False,
        noise=np.random.default_rng(0).bytes,
    )
    result = federation([receiver, sender], "sketch").run().to_dict()["owners"]["ann"]
    assert result["gain"]["value"] > 0.25


@pytest.mark.parametrize(
    "build",
    [
        lambda *sizes: TransE(*sizes, 8, p_norm=2),
        lambda *sizes: TransH(*sizes, 8),
        lambda *sizes: DistMult(*sizes, 8),
    ],
)
def test_the_model_ranks_as_its_forward_does_and_saves(owner, federation, tmp_path, build):
    receiver = owner("ann", sends=False)
    federation([receiver, owner("bo", epsilon=4)], Sketch(num_bytes=5001)).run()
    graph = receiver.graph
    model = SketchedModel(build(graph.num_nodes, graph.num_relations), [*receiver.model.evidence])

    class Opaque(TransE):
        def forward(self, *triple):
            return model(*triple)

    fast, slow = (
        rank_triples(each, graph.test, graph.triples)
        for each in (model, Opaque(graph.num_nodes, graph.num_relations, 1))
    )
    assert (fast.tail != slow.tail).sum() + (fast.head != slow.head).sum() <= 2
    assert fast.mean_rank < rank_triples(model.model, graph.test, graph.triples).mean_rank
    NamedModel(model, graph.entities, graph.relations).save(tmp_path / "model.safetensors")
    loaded = NamedModel.load(tmp_path / "model.safetensors").model
    assert_close(loaded(*graph.test.T), model(*graph.test.T))
    assert_close(entity_vectors(loaded), entity_vectors(model.model))


def test_an_owner_with_no_alignment_spends_nothing(owner):
    owners = [owner(name, epsilon=1) for name in ("ann", "bo", "cy")]
    report = Federation(owners, [Alignment("ann", "bo", "same-ids", "same-ids")], "sketch").run()
    assert [each.ledger.spent for each in owners] == [1, 1, 0]
    assert report.to_dict()["owners"]["cy"]["gain"]["value"] == 0


def test_refusals_come_before_any_charge(owner, federation):
    ann = owner("ann", epsilon=1)
    with pytest.raises(ValueError, match="needs an epsilon, and bo has none"):
        federation([ann, owner("bo")], "sketch")
    with pytest.raises(ValueError, match="share no relation"):
        federation([ann, owner("bo", epsilon=1)], "sketch", relations="none")
    assert ann.ledger.charges() == []
    ann.ledger.charge_votes(0.05, 5)
    with pytest.raises(ValueError, match="does not cover the sketch"):
        federation([ann, owner("bo", epsilon=1)], "sketch").run()
