"""Checkpoints, from which a killed training or a whole killed job carries on."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.utils.errors import InputError

_FORMAT = 1
_SECONDS_WORTH_SAVING = 2.0


class DirectCheckpointIO(TorchCheckpointIO):
    """Lightning's own first copies the whole checkpoint in memory. Ours are staged anyway."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        _save(checkpoint, path)


def _save(state: Any, path: Path) -> None:
    with open(path, "wb") as file:  # given a path, torch hides the cause of a failure
        torch.save(state, file)


class SaveEachEpoch(pl.callbacks.Checkpoint):
    """Lightning runs a ``Checkpoint`` after all other callbacks, so it has their latest state.

    The last epoch is left out: a fit with no epoch to go would skip its hooks at the end.
    """

    def __init__(self, path: Path, job: "Checkpoints | None" = None) -> None:
        self.path, self._job = path, job
        self._started = self._saved = time.monotonic()

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if not is_last and self._is_worth_it(self._saved):
            self._write(self.path, lambda path: trainer.save_checkpoint(path, weights_only=False))
            self._saved = time.monotonic()

    def finish(self, module: pl.LightningModule, callbacks: Sequence[pl.Callback]) -> None:
        """A job goes on after this fit, and must not have to repeat it."""
        if self._job and (self.path.exists() or self._is_worth_it(self._started)):
            states = [each.state_dict() for each in callbacks]
            result = module.state_dict(), states, module.current_epoch
            self._write(self.path.with_suffix(".done"), lambda path: _save(result, path))
            self.path.unlink(missing_ok=True)

    def finished(self, module: pl.LightningModule, callbacks: Sequence[pl.Callback]) -> int | None:
        """Restores a fit that had ended, and returns its number of epochs."""
        if not self._may_read(path := self.path.with_suffix(".done")):
            return None
        weights, states, epochs = _read(path)
        module.load_state_dict(weights)
        for callback, state in zip(callbacks, states, strict=True):
            callback.load_state_dict(state)
        return epochs

    def unfinished(self) -> Path | None:
        return self.path if self._may_read(self.path) and _read(self.path) else None

    def _may_read(self, path: Path) -> bool:
        return (self._job is None or self._job.is_resumed) and path.exists()

    def _is_worth_it(self, since: float) -> bool:
        return self._job is None or time.monotonic() - since >= _SECONDS_WORTH_SAVING

    def _write(self, path: Path, save: Callable[[Path], None]) -> None:
        if self._job:  # they hold the models from before the removal
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(mode=0o700, exist_ok=True)
        with staged(path.parent) as stage:
            save(stage / path.name)
            if self._job:
                (stage / "job.json").write_text(self._job.identity, encoding="utf-8")


def _read(path: Path) -> Any:
    try:
        return torch.load(path, "cpu", weights_only=True, mmap=True)
    except (RuntimeError, UnpicklingError, EOFError) as error:
        raise InputError(
            f"the checkpoint {path} is damaged; delete it to repeat its work"
        ) from error


@dataclass
class Checkpoints:
    """A job's fits come in a fixed order, so a rerun finds each one's files by its number."""

    folder: Path
    describe: Callable[[], dict[str, Any]]  # the settings, and the inputs' checksums
    is_resumed: bool
    fits: int = 0

    @cached_property
    def identity(self) -> str:
        return json.dumps({"format": _FORMAT, **self.describe()}, default=str)

    def check(self) -> None:
        try:
            before = json.loads((self.folder / "job.json").read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self.folder} is damaged; leave out --resume") from error
        if changed := [k for k, v in json.loads(self.identity).items() if before.get(k) != v]:
            raise InputError(
                f"--resume needs the same inputs and settings, but these have changed: "
                f"{', '.join(changed)}; undo that, or leave out --resume to start again"
            )

    def next_fit(self) -> SaveEachEpoch:
        if self.fits == 0 and not self.is_resumed:
            self.clear()
        self.fits += 1
        return SaveEachEpoch(self.folder / f"{self.fits}.ckpt", self)

    def clear(self) -> None:
        with suppress(OSError):
            shutil.rmtree(self.folder)
            self.folder.parent.rmdir()  # unless it holds the user's files, or another job's


@contextmanager
def checkpointing(
    folder: Path, describe: Callable[[], dict[str, Any]], resume: bool
) -> Iterator[Checkpoints]:
    """The folder is the job's own, and stays only if the block is interrupted."""
    job = Checkpoints(folder, describe, resume and (folder / "job.json").exists())
    if job.is_resumed:
        job.check()
    yield job
    job.clear()
