import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sklearn.metrics import roc_auc_score
from torch.nn import Embedding
from torch_geometric.data import HeteroData
from torch_geometric.nn import GAE, GCN, VGAE, GCNConv, GraphSAGE, LightGCN, to_hetero
from torch_geometric.transforms import ToUndirected

from tests.helpers import needs_cuda, one_hot, planted_graph, relative_leakage, trainer
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.lightning import LinkPredictorDataModule, LinkPredictorModule
from torch_geometric_fair.lightning.links.losses import softmax_loss
from torch_geometric_fair.lightning.links.smoothed import SmoothedTable
from torch_geometric_fair.metrics import list_metrics, top_targets
from torch_geometric_fair.nn import IndependencePenalty, MONETProjection
from torch_geometric_fair.transforms import FairDrop
from torch_geometric_fair.utils.pairs import as_pairs


def ratings(users=120):
    """Users like the items of their taste, and more so those that lean to their gender."""
    data, user, item = HeteroData(), torch.arange(users)[:, None], torch.arange(48)
    odds = (0.01 + 0.4 * (user // 2 % 4 == item // 2 % 4)) * (1 + (user % 2 == item % 2))
    data["user"].x, data["item"].x = torch.eye(users), torch.eye(48)
    data["user", "rates", "item"].edge_index = (torch.rand(odds.shape) < odds).nonzero().T
    return ToUndirected()(data)


class Variational(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = GCNConv(8, 32)

    def forward(self, x, edge_index):
        mean, spread = self.conv(x, edge_index).chunk(2, dim=1)
        return mean, spread - 3


def hetero_sage(data):
    return to_hetero(GraphSAGE(-1, 16, 1), data.metadata())


ENCODERS = {
    "table": (ratings, lambda data: Embedding(168, 8)),
    "one-sided table": (planted_graph, lambda data: Embedding(120, 8)),
    "LightGCN": (ratings, lambda data: LightGCN(168, 16, 2)),
    "to_hetero": (ratings, hetero_sage),
    "GAE": (planted_graph, lambda data: GAE(GCN(8, 16, 1))),
    "VGAE": (planted_graph, lambda data: VGAE(Variational())),
    "wrapped": (planted_graph, lambda data: MONETProjection(GCN(8, 16, 1), data.group)),
}


@pytest.mark.parametrize(
    ("name", "loss", "device"),
    [
        *((name, "softmax", "cpu") for name in ENCODERS),
        *((name, "bpr", "cpu") for name in ("table", "LightGCN")),
        *(pytest.param(name, "softmax", "cuda", marks=needs_cuda) for name in ("table", "GAE")),
    ],
)
def test_every_encoder_learns_the_held_out_links(name, loss, device):
    data = ENCODERS[name][0]()
    feed = LinkPredictorDataModule(data, num_val=0, num_test=0.2, batch_size=30)
    module = LinkPredictorModule(ENCODERS[name][1](data), loss, k=5)
    job = trainer(10, accelerator=device)
    job.fit(module, feed)
    source, target = (z.detach() for z in feed.sides.of(module.eval()(feed)))
    train, test = (feed.pairs(split).toarray() > 0 for split in ("train", "test"))
    assert roc_auc_score(test[~train], (source @ target.T).numpy()[~train]) > 0.66

    other = None if feed.sides.is_one_sided else target
    lists = top_targets(source, other, 5, exclude=feed.edges("train"))
    expected = list_metrics(lists, feed.edges("test"), len(target))
    (logged,) = job.test(module, feed, verbose=False)
    assert logged["test_ndcg"] == pytest.approx(expected["ndcg"]["value"], abs=1e-4)
    ((targets, _),) = job.predict(module, feed)
    assert not torch.tensor(train | test).gather(1, targets).any()


@pytest.mark.parametrize("graph", [ratings, planted_graph])
def test_with_all_targets_the_loss_is_the_cross_entropy(graph):
    feed = LinkPredictorDataModule(graph())
    batch = next(iter(feed.train_dataloader()))
    own, targets = torch.randn(len(batch.sources), 4), torch.randn(feed.sides.shape[1], 4)
    logits = own @ targets.T
    if feed.sides.is_one_sided:
        logits[torch.arange(len(own)), batch.sources] = -torch.inf
    expected = torch.nn.functional.cross_entropy(logits[batch.owners], batch.targets)
    torch.testing.assert_close(softmax_loss(own, targets, batch) / len(batch.targets), expected)


@pytest.mark.parametrize("num_negatives", [10, 500])
@pytest.mark.parametrize("graph", [ratings, planted_graph])
def test_the_fused_step_equals_autograd(graph, num_negatives):
    data, results = graph(), []
    for fused in (True, False):
        feed = LinkPredictorDataModule(data, batch_size=50, num_negatives=num_negatives)
        module = LinkPredictorModule(Embedding(data.num_nodes, 19), fused=fused, patience=None)
        job = trainer(2)
        job.fit(module, feed)
        sums = job.optimizers[0].sums(module.encoder.weight)
        results.append((module.encoder.weight, sums, job.callback_metrics["train_loss"]))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


def test_lightgcn_has_a_row_for_a_last_item_without_edges():
    data = ratings()
    data["item"].x = torch.eye(49)
    module, feed = LinkPredictorModule(LightGCN(169, 4, 1)), LinkPredictorDataModule(data)
    trainer(1).fit(module, feed)
    assert len(module(feed)["item"]) == 49


def test_it_stops_early_and_ends_on_its_best_epoch():
    feed, scores = LinkPredictorDataModule(planted_graph()), []

    class Watch(pl.Callback):
        def on_validation_end(self, trainer, module):
            scores.append(float(trainer.callback_metrics["val_ndcg"]))

    module = LinkPredictorModule(Embedding(120, 16), patience=2)
    job = trainer(100, callbacks=[Watch()], num_sanity_val_steps=0)
    job.fit(module, feed)
    assert len(scores) == scores.index(max(scores)) + 3 < 100
    assert job.validate(module, feed, verbose=False)[0]["val_ndcg"] == max(scores)


@pytest.mark.parametrize("name", ["table", "GAE"])
def test_a_checkpoint_resumes_exactly_and_holds_no_attribute(name, tmp_path):
    data, gender = ENCODERS[name][0](), torch.arange(120) % 2
    data.sensitive = gender

    def run(epochs, path=None):
        torch.manual_seed(1)
        module = LinkPredictorModule(ENCODERS[name][1](data), monet=gender, patience=None)
        job, transform = trainer(epochs), FairDrop() if name == "GAE" else None
        feed = LinkPredictorDataModule(data, batch_size=60, transform=transform)
        job.fit(module, feed, ckpt_path=path)
        job.save_checkpoint(tmp_path / f"{epochs}.ckpt")
        return module, feed

    run(2)
    (resumed, feed), (whole, _) = run(4, tmp_path / "2.ckpt"), run(4)
    torch.testing.assert_close(resumed(feed), whole(feed))
    arguments = {"encoder": ENCODERS[name][1](data), "monet": gender, "weights_only": True}
    loaded = LinkPredictorModule.load_from_checkpoint(tmp_path / "4.ckpt", **arguments)
    torch.testing.assert_close(loaded(feed), whole(feed))
    stored = torch.load(tmp_path / "4.ckpt", weights_only=True)
    assert "monet" not in stored["hyper_parameters"]
    assert all(len(torch.atleast_1d(x)) != 120 for x in stored["state_dict"].values())


@pytest.mark.parametrize("name", ["table", "to_hetero"])
def test_monet_is_exact_on_the_node_types_that_have_the_attribute(name):
    data, gender, genre = ratings(), torch.arange(120) % 2, torch.arange(48) % 2
    feed = LinkPredictorDataModule(data)
    for monet, is_clean in ((gender, [True, False]), ({"item": genre}, [False, True])):
        module = LinkPredictorModule(ENCODERS[name][1](data), monet=monet)
        trainer(3).fit(module, feed)
        sides = zip(feed.sides.of(module(feed)), (gender, genre), strict=True)
        assert [relative_leakage(z, one_hot(y) - 0.5) < 1e-5 for z, y in sides] == is_clean
        assert module(feed)["user"].mean(dim=0).norm() > 1e-3


@pytest.mark.parametrize("name", ["table", "LightGCN"])
def test_the_penalty_removes_what_probes_read_and_keeps_the_tastes(name):
    data, gender, found = ratings(400), torch.arange(400) % 2, []
    for penalty in (None, IndependencePenalty(gender)):
        encoder = Embedding(448, 8) if name == "table" else LightGCN(448, 8, 1)
        module = LinkPredictorModule(encoder, independence=penalty, regularization=0.1)
        feed = LinkPredictorDataModule(data, num_val=0.1 * bool(penalty), batch_size=50)
        job = trainer(60 if penalty else 15)
        job.fit(module, feed)
        auc = audit_embeddings(module(feed)["user"], gender).strongest_probe_auc
        found.append((auc, job.test(module, feed, verbose=False)[0]["test_recall"]))
    assert found[0][0] > 0.7 > 0.6 > found[1][0]
    assert found[1][1] > 0.9 * found[0][1]


def test_a_penalty_that_had_no_time_to_work_is_named():
    data = planted_graph()
    module = LinkPredictorModule(GCN(8, 4, 1), independence=IndependencePenalty(data.group))
    with pytest.warns(UserWarning, match="before the independence penalty had settled"):
        trainer(2).fit(module, LinkPredictorDataModule(data))


def test_vectors_of_ones_own_and_those_of_an_earlier_fit_are_kept():
    feed, start = LinkPredictorDataModule(planted_graph(), num_val=0), torch.randn(120, 4)
    table = Embedding.from_pretrained(start.clone(), freeze=False)
    trainer(1).fit(LinkPredictorModule(table, lr=1e-9, spectral_start=False), feed)
    torch.testing.assert_close(table.weight.data, start)
    module = LinkPredictorModule(table, lr=1e-9)
    trainer(1).fit(module, feed)
    assert not torch.allclose(table.weight.data, start)
    table.weight.data.copy_(start)
    trainer(1).fit(module, feed)
    torch.testing.assert_close(table.weight.data, start)


@pytest.mark.parametrize(
    ("encoder", "options", "problem"),
    [
        (Embedding(120, 4), {}, "each of the 168 nodes"),
        (LightGCN(120, 4, 1), {}, "the graph has 168"),
        (MONETProjection(LightGCN(168, 4, 1)), {}, "bare LightGCN"),
        (Embedding(168, 4), {"monet": {"film": [0, 1] * 9}}, "node type 'film'"),
        (Embedding(168, 4), {"independence": IndependencePenalty([0, 1] * 84)}, "168 rows"),
    ],
)
def test_bad_input(encoder, options, problem):
    with pytest.raises(ValueError, match=problem):
        trainer(1).fit(LinkPredictorModule(encoder, **options), LinkPredictorDataModule(ratings()))


def test_weights_count_alike_in_the_fused_step_and_in_autograd():
    data, tables = planted_graph(), []
    data.plays = data.edge_index.sum(dim=0) % 7 + 1.0
    for fused, name in ((True, "plays"), (False, "plays"), (True, None)):
        module = LinkPredictorModule(Embedding(120, 8), fused=fused, patience=None)
        trainer(2).fit(module, LinkPredictorDataModule(data, weight_attr=name))
        tables.append(module.encoder.weight)
    torch.testing.assert_close(tables[0], tables[1], rtol=1e-3, atol=1e-4)
    assert not torch.allclose(tables[0], tables[2], atol=1e-2)
    data.plays[0] = 0
    with pytest.raises(ValueError, match="'plays' must be above 0"):
        LinkPredictorDataModule(data, weight_attr="plays")


def test_a_smoothed_table_is_its_dense_formula_with_its_gradient():
    pairs = as_pairs(np.array([[0, 0, 1, 2, 2], [0, 1, 1, 1, 3]]), (3, 4))
    encoder, dense = SmoothedTable(torch.randn(7, 5), pairs, 2), torch.zeros(7, 7)
    dense[:3, 3:] = torch.from_numpy(pairs.toarray())
    roots = (dense + dense.T).sum(dim=1).clamp(min=1).rsqrt()
    step = roots[:, None] * (dense + dense.T) * roots
    smooth = (torch.eye(7) + step + step @ step) @ encoder.weight
    both = encoder()[:, :-1], torch.nn.functional.normalize(smooth) * 10**0.5
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(z.sin().sum(), encoder.weight) for z in both))
