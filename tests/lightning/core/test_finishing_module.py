"""What a user loads after a fit is the model after its last step."""

import pytest
import pytorch_lightning as pl
import torch
from torch.nn import Embedding

from tests.helpers import planted_graph, trainer
from tests.lightning.jobs import DATA, GRAPH, JOBS, SIZES
from torch_geometric_fair import lightning as fair
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.nn.kge import TransE

PEOPLE = planted_graph(400)
FINISHING = JOBS | {
    "cleaned table": lambda: (
        fair.LinkPredictorModule(Embedding(131, 4), independence=IndependencePenalty(DATA.group)),
        fair.LinkPredictorDataModule(DATA),
    ),
    "cleaned transe": lambda: (
        fair.KGEModule(
            TransE(*SIZES), independence=IndependencePenalty(torch.arange(SIZES[0]) % 2)
        ),
        fair.KGEDataModule(GRAPH),
    ),
}


class StopEarly(pl.Callback):
    def on_train_epoch_start(self, trainer, module):
        trainer.should_stop = trainer.current_epoch == 2


def stored(path):
    return torch.load(path, weights_only=True)


@pytest.mark.parametrize("validates", [True, False])
@pytest.mark.parametrize("name", FINISHING)
@pytest.mark.filterwarnings("ignore:the non-linear removal had too few people")
def test_the_checkpoint_of_a_fit_that_stopped_early_is_the_model_in_memory(
    name, validates, tmp_path
):
    module, data = FINISHING[name]()
    options = {"limit_val_batches": float(validates), "limit_train_batches": 2, "min_epochs": 3}
    job = trainer(
        50, enable_checkpointing=True, default_root_dir=tmp_path, callbacks=StopEarly(), **options
    )
    job.fit(module, data)
    (path,) = tmp_path.rglob("*.ckpt")
    torch.testing.assert_close(stored(path)["state_dict"], module.state_dict(), equal_nan=True)
    job.save_checkpoint(tmp_path / "later.ckpt")
    for each in (path, tmp_path / "later.ckpt"):
        assert not any(state.get("weights") for state in stored(each)["callbacks"].values())


@pytest.mark.parametrize(
    "options",
    [
        {"monitor": "train_loss", "mode": "max", "save_top_k": 2, "save_last": True},
        {"save_top_k": -1, "save_last": "link"},
        {"every_n_epochs": 2, "save_weights_only": True},
    ],
)
def test_every_checkpoint_that_a_callback_kept_is_cleaned(options, tmp_path):
    penalty, saver = (
        IndependencePenalty(PEOPLE.group),
        pl.callbacks.ModelCheckpoint(tmp_path, **options),
    )
    module = fair.LinkPredictorModule(Embedding(400, 8), independence=penalty, patience=None)
    trainer(3, enable_checkpointing=True, callbacks=saver).fit(
        module, fair.LinkPredictorDataModule(PEOPLE)
    )
    tables = [stored(path)["state_dict"]["encoder.weight"] for path in tmp_path.glob("*.ckpt")]
    assert any(torch.equal(table, module.encoder.weight) for table in tables)
    assert len({float(table.sum()) for table in tables}) == (
        1 if "every_n_epochs" in options else 3
    )
    assert max(audit_embeddings(table, PEOPLE.group).strongest_probe_auc for table in tables) < 0.65


def test_an_earlier_checkpoint_is_finished_even_if_the_last_weights_needed_nothing(tmp_path):
    class Clipping(fair.LinkPredictorModule):
        def on_train_epoch_start(self):
            self.encoder.weight.data[0] = 100 if self.current_epoch == 0 else 0

        def _finish(self):
            self.encoder.weight.data.clamp_(max=50)

    saver = pl.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    module = Clipping(Embedding(400, 8), patience=None)
    job = trainer(2, enable_checkpointing=True, callbacks=saver, limit_train_batches=1)
    job.fit(module, fair.LinkPredictorDataModule(PEOPLE))
    assert module.encoder.weight.max() < 50
    assert stored(tmp_path / "epoch=0.ckpt")["state_dict"]["encoder.weight"].max() == 50
