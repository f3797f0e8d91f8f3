from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.nn import kge

from tests.helpers import people_graph
from torch_geometric_fair.federated import PPAT, Owner, Procrustes
from torch_geometric_fair.federated.protocol.messages import Message, Vectors
from torch_geometric_fair.federated.protocol.transport import InProcessTransport
from torch_geometric_fair.federated.training import learner
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.nn.kge import TransD, TransE, TransH, TransR
from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors


@pytest.fixture
def merges(monkeypatch):
    """The model and the graph that each retraining starts from."""
    found, retrain = [], learner.Learner.retrain

    def watched(self, model, graph):
        found.append((learner.resized(model, model.num_nodes, model.num_relations), graph))
        return retrain(self, model, graph)

    monkeypatch.setattr(learner.Learner, "retrain", watched)
    return found


@pytest.mark.parametrize("normalize", [False, True])
def test_the_merge_is_the_mean_of_the_scored_vectors(graphs, federation, merges, normalize):
    graph = graphs["ann"]
    own, peer = (
        TransE(graph.num_nodes, graph.num_relations, 8, p_norm=2, normalize=normalize) for _ in "ab"
    )
    owners = Owner("a", graph, own, epochs=0, sends=False), Owner("b", graph, peer, epochs=0)
    pairs = [(name, name) for name in graph.entities[:40]] + [("absent", graph.entities[50])]
    federation(owners, PPAT(votes=0), entities=pairs).run()
    ((merged, _),) = merges
    expected = entity_vectors(own)
    expected[:40] = (expected[:40] + entity_vectors(peer)[:40]) / 2
    expected = torch.nn.functional.normalize(expected) if normalize else expected
    assert_close(entity_vectors(merged), expected)
    assert_close(merged.rel_emb.weight, (own.rel_emb.weight + peer.rel_emb.weight) / 2)


def test_virtual_entities_serve_one_retraining_and_the_control_trains_as_much(
    owner, federation, graphs, merges, monkeypatch
):
    work, fit = [], Fitter.fit

    def counted(fitter, module, feed, epochs, *rest, **options):
        work.append(epochs * len(feed.graph.train))
        return fit(fitter, module, feed, epochs, *rest, **options)

    monkeypatch.setattr(Fitter, "fit", counted)
    host, sender = owner("ann", sends=False), owner("bo")
    people = {n for n in host.graph.entities if n.startswith("person")} & set(sender.graph.entities)
    exchange = Procrustes(virtual_entities=True)
    pairs = [(name, name) for name in people]
    results = federation([host, sender], exchange, entities=pairs).run().to_dict()["owners"]

    ((merged, graph),) = merges
    ends = [[sender.graph.entities[end] for end in pair] for pair in sender.graph.train[:, ::2]]
    outside = [set(pair) - people for pair in ends if (pair[0] in people) != (pair[1] in people)]
    assert len(graph.train) == len(host.graph.train) + len(outside)
    assert merged.num_nodes == host.graph.num_nodes + len(set.union(*outside))
    assert host.model.node_emb.weight.size(0) == host.model.num_nodes == host.graph.num_nodes
    assert sum(work[:2]) <= sum(work[2:]) < 1.2 * sum(work[:2])
    assert "outright" in " ".join(results["bo"]["privacy"]["explanation"])


@pytest.mark.parametrize("exchange", [Procrustes(virtual_entities=True), PPAT()], ids=str)
@pytest.mark.parametrize(
    "kinds", [(TransH, TransR), (TransD, kge.ComplEx), (kge.TransE, kge.RotatE)]
)
def test_models_and_sizes_may_differ(federation, exchange, kinds, monkeypatch):
    monkeypatch.setattr(learner, "_STAGES", ((2, 0.25),))
    graphs = dict.fromkeys(("ann", "bo"), people_graph(60))
    owners = [
        Owner(name, graphs[name], kind, dim=dim, epochs=2, ledger=False)
        for name, kind, dim in zip(("ann", "bo"), kinds, (8, 12), strict=True)
    ]
    pairs = [(name, name) for name in graphs["ann"].entities[::2]]
    timeline = federation(owners, exchange, entities=pairs).run().to_dict()["timeline"]
    assert [(each["failure"], each["kept"]) for each in timeline] == [(None, True)] * 2
    assert [(type(o.model), o.model.hidden_channels) for o in owners] == [
        (kinds[0], 8),
        (kinds[1], 12),
    ]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda m: replace(m, entities=m.entities * np.nan), "finite"),
        (lambda m: replace(m, entities=m.entities[:5]), "fewer"),
        (lambda m: replace(m, relations=m.relations[:, :3]), "shape"),
        (lambda m: replace(m, entity_pairs=m.entity_pairs + 10**6), "below"),
        (lambda m: replace(m, triples=np.array([[0, 0, -1]])), "below"),
        (lambda m: Message(), "not Vectors"),
    ],
)
def test_a_damaged_message_fails_that_handshake_alone(
    owner, federation, trained, monkeypatch, damage, problem
):
    call = InProcessTransport.call

    def damaging(*arguments):
        reply = call(*arguments)
        return damage(reply) if isinstance(reply, Vectors) else reply

    monkeypatch.setattr(InProcessTransport, "call", damaging)
    host = owner("ann", sends=False)
    (handshake,) = federation([host, owner("bo")], "procrustes").run().to_dict()["timeline"]
    assert problem in handshake["failure"]
    assert_close(host.model.state_dict(), trained["ann"].state_dict())


def test_a_wrapped_table_is_refused(graphs, owner, federation):
    graph = graphs["bo"]
    model = TransE(graph.num_nodes, graph.num_relations, 8)
    model.node_emb = MONETProjection(model.node_emb, torch.arange(graph.num_nodes) % 2)
    with pytest.raises(ValueError, match="wrapped table"):
        federation([owner("ann"), Owner("bo", graph, model)], "procrustes")
