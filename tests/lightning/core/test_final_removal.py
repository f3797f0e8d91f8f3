"""Every module that trains embeddings takes the penalty."""

import shutil

import pytest
import pytorch_lightning as pl
import torch
from torch_geometric.nn import GraphSAGE, Sequential

from tests.helpers import (
    one_hot,
    people_graph,
    planted_graph,
    relative_leakage,
    trainer,
    with_masks,
)
from torch_geometric_fair import lightning
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import GloVe, IndependencePenalty, SkipGram
from torch_geometric_fair.nn.kge import TransE
from torch_geometric_fair.transforms import RandomWalkCooccurrence

DATA, WALKS = planted_graph(400), RandomWalkCooccurrence(10, 10, 5)


def strongest(z, metadata=DATA.group):
    return audit_embeddings(z, metadata).strongest_probe_auc


def glove(group=DATA.group, **options):
    torch.manual_seed(0)
    model = GloVe(400, 8, group, keep_mean=True)
    return lightning.GloVeModule(model, independence=IndependencePenalty(group), **options)


@pytest.mark.parametrize("kind", ["kernel", "autograd", "skip-gram without metadata"])
def test_tables_lose_the_attribute_and_keep_the_rest(kind):
    module, feed = glove(fused=kind == "kernel"), lightning.GloVeDataModule(DATA, WALKS)
    if kind.startswith("skip-gram"):
        penalty, feed = IndependencePenalty(DATA.group), lightning.SkipGramDataModule(DATA, WALKS)
        module = lightning.SkipGramModule(SkipGram(400, 8), independence=penalty)
    trainer(5).fit(module, feed)
    z = module().detach()
    assert module.uses_kernel == (kind != "autograd")
    assert relative_leakage(z, one_hot(DATA.group) - 0.5) > 1e-4  # it was not projected again
    assert strongest(z) < 0.6 < 0.9 < strongest(z, DATA.y)


def test_a_run_resumes_exactly_and_its_last_checkpoint_is_clean(tmp_path):
    class CopyBeforeTheEnd(pl.Callback):
        def on_train_end(self, *_):
            shutil.copy(tmp_path / "epoch=6.ckpt", tmp_path / "killed")

    saver = pl.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    classes = torch.arange(400) % 6
    whole, resumed, feed = glove(classes), glove(classes), lightning.GloVeDataModule(DATA, WALKS)
    trainer(8, enable_checkpointing=True, callbacks=[saver, CopyBeforeTheEnd()]).fit(whole, feed)
    trainer(8).fit(resumed, feed, ckpt_path=tmp_path / "killed", weights_only=True)
    torch.testing.assert_close(resumed(), whole())
    last = torch.load(tmp_path / "epoch=7.ckpt", weights_only=True)
    torch.testing.assert_close(last["state_dict"], whole.state_dict())
    loaded = glove(classes)
    loaded.load_state_dict(dict(last["state_dict"]))
    assert torch.equal(loaded(), whole())
    assert "independence" not in last["hyper_parameters"]


def test_a_knowledge_graph():
    graph, gender, _ = people_graph(1000).take_attribute("gender")
    found = []
    for penalty in (None, IndependencePenalty(gender)):
        model = TransE(graph.num_nodes, graph.num_relations, 16)
        module, job = (
            lightning.KGEModule(model, independence=penalty),
            trainer(30, check_val_every_n_epoch=10),
        )
        job.fit(module, lightning.KGEDataModule(graph))
        assert module.uses_kernel
        (scores,) = job.test(module, lightning.KGEDataModule(graph), verbose=False)
        found.append((strongest(model.entity_embeddings(), gender), scores["test_mrr"]))
    (leak, mrr), (leak_after, mrr_after) = found
    assert leak_after < 0.6 < 0.67 < leak
    assert mrr_after > 0.7 * mrr


@pytest.mark.parametrize("seen", ["logits", "encoder"])
def test_a_classifier(seen):
    data, encoder = with_masks(DATA.clone()), GraphSAGE(8, 6, 1)
    data.y = data.y.where(torch.rand(400) < 0.7, data.group)  # so that the group helps
    model = Sequential("x, edge_index", [(encoder, "x, edge_index -> x"), torch.nn.Linear(6, 3)])
    module = lightning.NodeClassifierModule(
        model,
        "group",
        lr=0.03,
        independence=IndependencePenalty(data.group),
        encoder=encoder if seen == "encoder" else model,
    )
    trainer(100, limit_val_batches=0).fit(module, lightning.NodeClassifierDataModule(data))
    z = (encoder if seen == "encoder" else model)(data.x, data.edge_index).detach()
    assert strongest(z) < 0.6 < 0.85 < strongest(z, DATA.y)


def test_the_attribute_must_fit_the_model():
    with pytest.raises(ValueError, match="metadata has 400 rows, but the model has 9"):
        lightning.GloVeModule(GloVe(9, 4), independence=IndependencePenalty(DATA.group))
