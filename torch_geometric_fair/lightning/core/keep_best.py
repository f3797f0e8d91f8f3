from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
from torch import Tensor

from torch_geometric_fair.lightning.core.both_packages import Callback


class KeepBest(Callback):
    """Stops when ``monitor`` has not risen for ``patience`` validations, and ends on its best.

    A validation at which ``counts()`` is false is passed over.
    """

    def __init__(
        self, monitor: str, patience: int, counts: Callable[[], bool] | None = None
    ) -> None:
        self._counts = counts
        self._monitor = monitor
        self._patience = patience
        self._best = -float("inf")
        self._waited = 0
        self._weights: dict[str, Tensor] = {}

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if not self._weights:  # a finished fit's checkpoint has none to go back to
            self._best, self._waited = -float("inf"), 0

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        if self._counts and not self._counts():
            return
        score = float(trainer.callback_metrics[self._monitor])
        self._waited += 1
        if score > self._best:
            self._best, self._waited = score, 0
            self._weights = {k: v.to("cpu", copy=True) for k, v in module.state_dict().items()}
        trainer.should_stop |= self._waited >= self._patience

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._weights:
            module.load_state_dict(self._weights)
        self._weights = {}  # or a later checkpoint would hold them as they were before a removal

    def state_dict(self) -> dict[str, Any]:
        return {"best": self._best, "waited": self._waited, "weights": self._weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._best, self._waited, self._weights = state["best"], state["waited"], state["weights"]
