import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC, SVR

from tests.helpers import needs_cuda, one_hot, probe_accuracy, trainer
from torch_geometric_fair.lightning import FANDataModule, FANModule
from torch_geometric_fair.lightning.fan.losses import kernel_dependence, prediction_loss
from torch_geometric_fair.nn import FANFilter, LinearEraser


def rbf_auc(x, labels):
    scores = cross_val_predict(
        SVC(class_weight="balanced"), scale(x.double()), labels, method="decision_function"
    )
    return roc_auc_score(labels, scores)


def fit(data, epochs, resume=None, options=None, **settings):
    module = FANModule(FANFilter(data.embeddings.size(1)), **settings)
    trainer(epochs, num_sanity_val_steps=0, **(options or {})).fit(module, data, ckpt_path=resume)
    return module


def test_the_losses_match_their_definitions():
    z, out, classes, age = (
        torch.randn(40, 3),
        torch.randn(40, 3),
        (torch.arange(40) < 10).long(),
        torch.randn(40),
    )
    columns = torch.cat([one_hot(classes).float(), age[:, None]], dim=1)
    columns[30:, 2] = torch.nan
    layout = [(slice(0, 2), True), (slice(2, 3), False)]
    expected = (
        F.cross_entropy(out[:, :2], classes, 1 / classes.bincount())
        + F.mse_loss(out[:30, 2], age[:30]) / 2
    )
    torch.testing.assert_close(prediction_loss(out, columns, layout), expected)

    kernel = sum(torch.from_numpy(rbf_kernel(z, gamma=g / 6)) for g in (0.5, 2, 8))
    kernel = (kernel - kernel.mean()).fill_diagonal_(0)
    mmd = kernel[:10, :10].mean() + kernel[10:, 10:].mean() - 2 * kernel[:10, 10:].mean()
    torch.testing.assert_close(
        kernel_dependence(z, columns, layout[:1]), mmd * (0.25**2 + 0.75**2) / 2
    )
    assert kernel_dependence(0 * z, columns, layout) == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_it_removes_from_new_vectors_what_leace_cannot(device):
    rare, task = (torch.arange(4000) % 7 == 0).long(), torch.arange(4000) % 2
    x = torch.randn(4000, 6)
    x[:, 2:4] *= 1 + 4 * rare[:, None]
    x[:, 1] += 5 * task
    partly_known = torch.where(torch.arange(2500) < 2000, rare[:2500], -1)
    fan = fit(
        FANDataModule(x[:2500], partly_known),
        6,
        options={"accelerator": device, "devices": 1},
        reconstruction_weight=0.2,
    ).filter

    assert rbf_auc(LinearEraser().fit(x, rare)(x)[2500:], rare[2500:]) > 0.8
    assert rbf_auc(fan(x[2500:]), rare[2500:]) < 0.65
    assert probe_accuracy(fan(x[2500:]), task[2500:]) > 0.95


@pytest.mark.parametrize("preset", ["robust", "paper"])
def test_many_classes_and_a_number_at_once(preset):
    town, age, x = torch.arange(2400) % 3, torch.randn(2400), torch.randn(2400, 6)
    x[:, 0] += 2 * town
    x[:, 1] += 2 * age
    data = FANDataModule(x, [town, 40 + 10 * age], valid=0, test=0.4)
    out, rows = fit(data, 6, preset=preset, reconstruction_weight=0.3).filter(x), data.test_mask
    assert probe_accuracy(x[rows], town[rows]) > 0.7
    if preset == "robust":
        assert probe_accuracy(out[rows], town[rows]) < 0.42
        assert cross_val_score(SVR(), scale(out[rows].double()), age[rows]).mean() < 0.1
    else:  # it fools its own discriminator, and less so a fresh probe
        assert probe_accuracy(out[rows], town[rows]) < probe_accuracy(x[rows], town[rows])
    # LEACE takes one of the four innocent channels, since three classes span two directions.
    assert (out - x)[:, 2:].square().mean() < 0.4


def test_the_split_is_stratified_and_batches_are_balanced_and_see_training_rows_only():
    group = torch.cat([torch.zeros(900), torch.ones(50), -torch.ones(50)]).long()
    data = FANDataModule(torch.arange(1000.0)[:, None], group, valid=0.1, test=0.2)
    assert (data.train_mask.int() + data.val_mask + data.test_mask).tolist() == (
        group >= 0
    ).tolist()
    assert group[data.test_mask].bincount().tolist() == pytest.approx([180, 10], abs=2)
    batches = list(data.train_dataloader())
    labelled, others = (
        torch.cat([getattr(b, part) for b in batches]).long() for part in ("x", "any_x")
    )
    assert group[labelled].float().mean() == pytest.approx(0.5, abs=0.02)
    assert data.train_mask[labelled].all()
    assert set(others.flatten().tolist()) == set(
        (data.train_mask | (group < 0)).nonzero()[:, 0].tolist()
    )


@pytest.mark.parametrize("preset", ["robust", "paper"])
def test_it_ends_on_the_epoch_of_its_preset_and_resumes_exactly(preset, tmp_path):
    class Record(pl.Callback):
        def on_validation_end(self, trainer, module):
            epochs.append((float(trainer.callback_metrics["val_score"]), module.filter(x)))

    x, group = torch.randn(400, 4), torch.arange(400) % 2
    x[:, 0] *= 1 + 3 * group
    epochs, saver = [], pl.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    unbroken = fit(
        FANDataModule(x, group, batch_size=16),
        3,
        options={"callbacks": [Record(), saver], "enable_checkpointing": True},
        preset=preset,
    )
    chosen = max(epochs, key=lambda epoch: epoch[0]) if preset == "paper" else epochs[-1]
    assert torch.equal(unbroken(x), chosen[1])

    resumed = fit(
        FANDataModule(x, group, batch_size=16),
        3,
        tmp_path / "epoch=0.ckpt",
        {"callbacks": Record()},
        preset=preset,
    )
    assert torch.equal(epochs[-1][1], epochs[2][1])
    assert torch.equal(resumed(x), unbroken(x))
    loaded = FANModule.load_from_checkpoint(
        tmp_path / "epoch=1.ckpt", filter=FANFilter(4), weights_only=True
    )
    assert torch.equal(loaded(x), epochs[1][1])


X, GROUP = torch.randn(50, 4), torch.arange(50) % 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FANModule(FANFilter(4), 0), "reconstruction_weight must be"),
        (lambda: FANModule(FANFilter(4), preset="best"), "preset must be one of"),
        (lambda: FANDataModule(X, GROUP * 0), "only one value"),
        (lambda: FANDataModule(X, GROUP[:9]), "9 rows"),
        (lambda: trainer().fit(FANModule(FANFilter(5)), FANDataModule(X, GROUP)), "4 channels"),
        (lambda: trainer().fit(FANModule(FANFilter(4)), [X]), "from a FANDataModule"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
