import copy

import pytest
import torch
from torch_geometric.nn import kge as pyg

from tests.helpers import people_graph, randomised, trainer
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.lightning.kge.shared_softmax import SharedSampler, shared_softmax_loss
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.nn.kge import ComplEx, DistMult, RotatE, TransE
from torch_geometric_fair.nn.kge.descriptions import Penalties

KINDS = [ComplEx, DistMult, RotatE]
GRAPH = people_graph(100)
SIZES = GRAPH.num_nodes, GRAPH.num_relations


def as_pyg(model, relations):
    """PyG's class with the same entities, and with one of our two tables of relations."""
    peer = getattr(pyg, type(model).__name__)(*SIZES, 6 // (1 + model.is_complex)).double()
    for name, table in (("node_emb", model.node_emb), ("rel_emb", relations)):
        names = [each for each in (name, f"{name}_im") if hasattr(peer, each)]
        for each, part in zip(names, table.weight.data.chunk(len(names), dim=1), strict=True):
            getattr(peer, each).weight.data = part
    peer.margin = 0
    return peer


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_ranks_are_pygs_with_the_inverse_for_heads(kind):
    model = randomised(kind(*SIZES, 6)).double()
    forward, inverse = (as_pyg(model, table) for table in (model.rel_emb, model.rel_inverse))
    torch.testing.assert_close(model(*GRAPH.test.T), forward(*GRAPH.test.T))
    ranks = rank_triples(model, GRAPH.test, GRAPH.triples)
    assert torch.equal(ranks.tail, rank_triples(forward, GRAPH.test, GRAPH.triples).tail)
    flipped = rank_triples(inverse, GRAPH.test.flip(1), GRAPH.triples.flip(1))
    assert torch.equal(ranks.head, flipped.tail)


@pytest.mark.parametrize("kind", KINDS)
def test_with_every_entity_as_a_negative_the_loss_is_the_full_softmax(kind):
    model, triples = randomised(kind(*SIZES, 6)).double(), GRAPH.train[:50]
    sampler = SharedSampler(triples.numpy(), *SIZES, 10**6)
    batches = [sampler.plan(0, epoch, 1, slice(None))(0) for epoch in (0, 1)]

    def total(*penalties):
        return sum(shared_softmax_loss(model, each, 1, Penalties(*penalties)) for each in batches)

    torch.testing.assert_close(total(0, 0), 100 * model.loss(*triples.T))
    if kind is not ComplEx:
        return
    entities, *relations = (torch.complex(*t.weight.chunk(2, dim=1)) for t in model.children())
    head, relation, tail = entities[triples[:, 0]], triples[:, 1], entities[triples[:, 2]]
    factors = torch.cat([head, tail, head, tail, *(each[relation] for each in relations)])
    torch.testing.assert_close(total(1, 0) - total(0, 0), factors.abs().pow(3).sum())
    pairs = torch.cat([head * tail.conj(), tail * head.conj()])
    logits, tasks = (
        (pairs @ torch.cat(relations).T).real,
        torch.cat([relation, relation + SIZES[1]]),
    )
    expected = torch.nn.functional.cross_entropy(logits, tasks, reduction="sum")
    torch.testing.assert_close(total(0, 1) - total(0, 0), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_the_fused_step_equals_autograd(kind):
    start, results = randomised(kind(*SIZES, 38)), []
    for fused in (True, False):
        module = KGEModule(copy.deepcopy(start), temperature=0.7, fused=fused)
        job = trainer(1, limit_train_batches=6, limit_val_batches=0)
        job.fit(module, KGEDataModule(GRAPH, shared_negatives=40))
        sums = [job.optimizers[0].sums(each) for each in module.parameters()]
        results.append((module.state_dict(), sums, job.callback_metrics["train_loss"]))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options"),
    [*((kind, {}) for kind in KINDS), (ComplEx, {"loss": "self_adversarial"}), (None, {})],
)
def test_each_learns(kind, options):
    model = (kind or DistMult)(*SIZES, 32)
    if kind is None:
        model.node_emb = MONETProjection(model.node_emb, torch.arange(SIZES[0]) % 2)
    trainer(8, limit_val_batches=0).fit(KGEModule(model, **options), KGEDataModule(GRAPH))
    assert rank_triples(model, GRAPH.train, GRAPH.triples).mrr > 0.25


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda: ComplEx(3, 2, 5), "even number"),
        (lambda: KGEModule(ComplEx(3, 2, 4), weight_decay=0.1), "takes n3"),
        (lambda: KGEModule(RotatE(3, 2, 4), relation_loss=1), "no relation_loss"),
        (lambda: KGEModule(TransE(3, 2, 4), n3=0.1), "n3 needs"),
    ],
)
def test_bad_input(make, problem):
    with pytest.raises(ValueError, match=problem):
        make()
