"""A Trainer that writes no files and says nothing but its progress."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import CPUAccelerator
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import SingleDeviceStrategy
from tqdm import tqdm

from torch_geometric_fair.lightning.core.resuming import (
    Checkpoints,
    DirectCheckpointIO,
    SaveEachEpoch,
)
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.stages import announce


class StoppedError(Exception):
    """Another thread or a signal has called the training off."""


class _EachStep(pl.Callback):
    def __init__(self, bar: tqdm, stop: Event | None) -> None:
        self._bar, self._stop = bar, stop

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self._bar.reset(total=trainer.estimated_stepping_batches)

    def on_train_batch_end(self, *args: Any) -> None:
        self._bar.update()
        if self._stop and self._stop.is_set():
            raise StoppedError


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    # The two packages share a logger, which is that of the one that was imported last.
    names = "pytorch_lightning", "lightning.pytorch", "lightning_fabric", "lightning.fabric"
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@dataclass(frozen=True)
class Fitter:
    """How all the trainings of one job run."""

    progress: bool = False
    device: str = "cpu"  # everything but training stays on the CPU
    checkpoints: Checkpoints | None = None
    stop: Event | None = None  # once it is set, a fit raises a StoppedError

    def __post_init__(self) -> None:
        try:
            float(torch.ones(1, device=self.device).cpu())
        except (RuntimeError, AssertionError, ImportError) as error:  # torch raises all three
            cause = str(error).splitlines()[0][:200]
            raise InputError(f"the device {self.device!r} cannot be used: {cause}") from error

    def fit(
        self,
        module: pl.LightningModule,
        data: pl.LightningDataModule,
        epochs: int,
        label: str,
        callbacks: Sequence[pl.Callback] = (),
        checkpoint: Path | None = None,
        **options: Any,
    ) -> int:
        """Returns the epochs that ran. A ``checkpoint`` is written after each, and is continued if
        it is there already."""
        own = self.checkpoints
        saver = SaveEachEpoch(checkpoint) if checkpoint else own.next_fit() if own else None
        if saver and (done := saver.finished(module, callbacks)) is not None:
            return done
        if label:
            announce(label)
        with _quiet_lightning(), tqdm(desc=label, leave=False, disable=not self.progress) as bar:
            trainer = pl.Trainer(
                **_on_device(torch.device(self.device)),
                # One process, even inside a cluster's job.
                plugins=[LightningEnvironment(), DirectCheckpointIO()],
                max_epochs=epochs,
                callbacks=[_EachStep(bar, self.stop), *callbacks],
                num_sanity_val_steps=0,
                logger=False,
                enable_checkpointing=False,
                enable_model_summary=False,
                enable_progress_bar=False,
                **options,
            )
            if saver:  # the constructor would refuse it, with checkpointing off
                vars(trainer)["callbacks"].append(saver)
            unfinished = saver.unfinished() if saver else None
            try:
                trainer.fit(module, data, ckpt_path=unfinished, weights_only=True)
            except SystemExit as error:  # its answer to Ctrl-C, and to SIGTERM with status 0
                raise KeyboardInterrupt from error
        if saver:
            saver.finish(module, callbacks)
        return trainer.current_epoch


class _OtherAccelerator(CPUAccelerator):
    """For a device that torch knows, and Lightning does not."""

    def setup_device(self, device: torch.device) -> None:
        pass


def _on_device(device: torch.device) -> dict[str, Any]:
    if device.type in ("cpu", "cuda", "mps"):
        devices = [device.index or 0] if device.type == "cuda" else 1
        return {"accelerator": device.type, "devices": devices}
    return {"strategy": SingleDeviceStrategy(device, _OtherAccelerator()), "devices": 1}


class ValidateEvery(pl.Callback):
    """Every so many epochs, and after the last, whose work would otherwise be thrown away."""

    def __init__(self, epochs: int) -> None:
        self._epochs = epochs

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        trainer.check_val_every_n_epoch = 1 if is_last else self._epochs
