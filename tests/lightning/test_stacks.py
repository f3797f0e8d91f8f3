"""Our modules among the other parts of PyG and Lightning."""

import subprocess
import sys

import lightning
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import WeightAveraging
from torch.nn import Embedding
from torch.utils._pytree import tree_leaves
from torch_geometric.data.lightning import LightningLinkData, LightningNodeData

from tests.helpers import ROOT, trainer
from tests.lightning.jobs import DATA, JOBS, wrapped
from torch_geometric_fair import lightning as fair
from torch_geometric_fair import removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import FANFilter

pytestmark = pytest.mark.filterwarnings("ignore:the non-linear removal had too few people")

QUIET = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False, "max_epochs": 2}
QUIET |= {"enable_progress_bar": False, "enable_model_summary": False}


@pytest.mark.parametrize("name", JOBS)
def test_both_trainers_give_one_result_and_a_clean_checkpoint(name, tmp_path):
    states = []
    for package in (pl, lightning):
        torch.manual_seed(0)
        (module, data), job = JOBS[name](), package.Trainer(**QUIET, limit_train_batches=3)
        job.fit(module, data)
        job.save_checkpoint(tmp_path / "last.ckpt")
        states.append(module.state_dict())
        saved = tree_leaves(torch.load(tmp_path / "last.ckpt", weights_only=True))
        columns = [x.reshape(131, -1) for x in saved if getattr(x, "shape", ())[:1] == (131,)]
        assert all(len(column.unique()) != 2 for x in columns for column in x.T)
    torch.testing.assert_close(*states, equal_nan=True)


@pytest.mark.parametrize("name", JOBS)
def test_other_precisions_work_or_are_refused(name):
    module, data = JOBS[name]()
    trainer(precision="64-true", limit_train_batches=2).fit(module, data)
    assert all(each.dtype == torch.float64 for each in module.parameters())
    (module, data), job = JOBS[name](), trainer(precision="bf16-true", limit_train_batches=2)
    if name == "classifier":
        job.fit(module, data)
        assert job.test(module, data)[0]["test_loss"] < 5
    else:
        with pytest.raises(ValueError, match="bf16-mixed"):
            job.fit(module, data)
    assert torch.get_default_dtype() == torch.float32


def test_weight_averaging_with_mini_batches():
    module, data = JOBS["classifier"]()
    averaging = WeightAveraging(avg_fn=torch.optim.swa_utils.get_ema_avg_fn(0.9))
    trainer(3, callbacks=[averaging]).fit(module, data)
    model = module.model.eval()
    served = model(DATA.x, DATA.edge_index, metadata=DATA.group)
    assert (served - model(DATA.x, DATA.edge_index)).abs().max() < 0.1


def test_pygs_node_data():
    module, job = fair.NodeClassifierModule(wrapped(), "group"), lightning.Trainer(**QUIET)
    data = LightningNodeData(DATA, loader="full")
    job.fit(module, data)
    ours = trainer().test(module, fair.NodeClassifierDataModule(DATA))
    assert job.test(module, data) == ours
    assert module.model.is_calibrated


def test_pygs_link_data_gives_its_splits():
    ours = fair.LinkPredictorDataModule(DATA)
    test = torch.cat([ours.edges("test"), torch.tensor([[0], [130]])], dim=1)
    theirs = LightningLinkData(
        DATA,
        input_val_edges=ours.edges("val"),
        input_test_edges=test,
        input_test_labels=torch.arange(test.size(1)) < test.size(1) - 1,
        loader="full",
    )
    results = []
    for data in (ours, theirs):
        module, job = fair.LinkPredictorModule(Embedding(131, 4)), lightning.Trainer(**QUIET)
        job.fit(module, data)
        results.append((job.test(module, data), module(data)))
    torch.testing.assert_close(*results)
    assert "train_dataloader" not in vars(theirs)


def test_a_second_fit_of_a_filter_takes_the_new_datas_statistics():
    module, data = JOBS["fan"]()
    trainer(limit_train_batches=2).fit(module, data)
    first = module.discriminators
    trainer(limit_train_batches=2).fit(module, data)
    assert module.discriminators is first
    other, fresh = fair.FANDataModule(5 * DATA.x + 9, DATA.y), fair.FANModule(FANFilter(8, 4))
    for each in (module, fresh):
        trainer(limit_train_batches=2).fit(each, other)
    for name in ("mean", "std", "eraser"):
        torch.testing.assert_close(getattr(module.filter, name), getattr(fresh.filter, name))


def test_inside_a_slurm_job_a_call_trains_and_prints_nothing(monkeypatch, capfd):
    job = {"NTASKS": "4", "JOB_NAME": "x", "PROCID": "3", "LOCALID": "3", "NODEID": "0"}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    clean = removal.FAN(epochs=1).fit_transform(DATA.x, DATA.group)
    page = audit_embeddings(clean, DATA.group, names=["<b>"])._repr_html_()
    assert page.startswith("<iframe sandbox")
    assert "&amp;lt;b&amp;gt;" in page
    assert tuple(capfd.readouterr()) == ("", "")


def test_every_loop_and_command_on_a_simulated_device_without_lightning(tmp_path):
    command = [sys.executable, "-m", "tests.lightning.simulated_device", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-6000:]
