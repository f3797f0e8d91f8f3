import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pytorch_lightning as pl


class StepStream:
    """A data loader whose batches depend on the epoch and step alone, so a run resumes exactly.

    Lightning restores a loader's state only within an epoch, so the epoch is the Trainer's.
    """

    def __init__(
        self,
        trainer: pl.Trainer | None,
        steps_per_epoch: int,
        plan_epoch: Callable[[int], Callable[[int], Any]],
    ) -> None:
        self._trainer = trainer
        self._steps_per_epoch = steps_per_epoch
        self._plan_epoch = plan_epoch
        self._epoch, self._step = -1, 0

    def __len__(self) -> int:
        return self._steps_per_epoch

    def __iter__(self) -> Iterator[Any]:
        epoch = self._epoch + 1 if self._trainer is None else self._trainer.current_epoch
        if epoch != self._epoch:
            self._epoch, self._step = epoch, 0
        batch_at = self._plan_epoch(epoch)
        while self._step < len(self):
            self._step += 1
            yield batch_at(self._step - 1)

    def state_dict(self) -> dict[str, int]:
        return {"epoch": self._epoch, "step": self._step}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._epoch, self._step = state["epoch"], state["step"]


class Steps:
    """A data loader that makes the same batches every time."""

    def __init__(self, num_steps: int, batch_at: Callable[[int], Any]) -> None:
        self._num_steps = num_steps
        self._batch_at = batch_at

    def __len__(self) -> int:
        return self._num_steps

    def __iter__(self) -> Iterator[Any]:
        return map(self._batch_at, range(self._num_steps))


class _NoValidation(list[Any]):
    pass


def no_validation() -> list[Any]:
    """Lightning takes an empty loader for a mistake, but a graph may well have no such split."""
    warnings.filterwarnings("ignore", f"Total length of `{_NoValidation.__name__}`")
    return _NoValidation()
