import os
from typing import Any

import torch
from lightning_fabric.utilities.cloud_io import get_filesystem
from torch import Tensor

from torch_geometric_fair.lightning.core.base_module import BaseModule

Weights = dict[str, Any]


class FinishingModule(BaseModule):
    """A module whose fit ends with a step of its own, such as a removal or a calibration.

    The Trainer writes its checkpoints before that step, so they are written again after it. The
    latest gets the model that the fit ended on, and any other its own weights after the same step.
    """

    _checkpoints: frozenset[str] = frozenset()

    @property
    def _finishes(self) -> bool:
        """Whether the model after the fit can differ from that after its last batch."""
        return True

    def _finish(self) -> None:
        """It runs in every process."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self._trainer is not None:  # a callback that keeps all its files lists only the last
            self._checkpoints |= self._listed()

    def on_train_end(self) -> None:
        paths, self._checkpoints = self._checkpoints | self._listed(), frozenset()
        strategy = self.trainer.strategy
        files = strategy.broadcast(sorted(filter(_is_own_file, paths))) if self._finishes else []
        unfinished = self._weights() if files else {}
        self._finish()
        final = self._weights() if files else {}
        for path in files:
            checkpoint: Any = None
            if self.trainer.is_global_zero:
                checkpoint = strategy.checkpoint_io.load_checkpoint(path, weights_only=True)
            saved = strategy.broadcast(checkpoint and checkpoint["state_dict"])
            if strategy.broadcast(path in self._latest()):
                weights = final
            else:
                weights = final if _are_equal(saved, unfinished) else self._finished(saved, final)
                if _are_equal(weights, saved):  # a fit can then resume from it as it would have
                    continue
            if checkpoint:
                for state in checkpoint.get("callbacks", {}).values():
                    if state.keys() == {"best", "waited", "weights"}:  # KeepBest's are unfinished
                        state["weights"] = {}
                strategy.save_checkpoint(checkpoint | {"state_dict": weights}, path)
        if files:
            strategy.barrier()

    def _finished(self, weights: Weights, own: Weights) -> Weights:
        self.load_state_dict(weights)
        self._finish()
        weights = self._weights()
        self.load_state_dict(own)
        return weights

    def _weights(self) -> Weights:
        weights = self.state_dict()
        weights.update({name: value.to("cpu", copy=True) for name, value in weights.items()})
        return weights

    def _listed(self) -> set[str]:
        savers: list[Any] = self.trainer.checkpoint_callbacks
        ranked = {str(path) for each in savers for path in getattr(each, "best_k_models", ())}
        return ranked | self._latest()

    def _latest(self) -> set[str]:
        savers: list[Any] = self.trainer.checkpoint_callbacks
        paths = [getattr(each, "last_model_path", "") for each in savers]
        paths += [each.best_model_path for each in savers if not getattr(each, "monitor", True)]
        return set(map(str, filter(None, paths)))


def _is_own_file(path: str) -> bool:
    """Not one that was replaced since, nor a link to another."""
    return get_filesystem(path).isfile(path) and not os.path.islink(path)


def _are_equal(first: Weights, second: dict[str, Tensor]) -> bool:
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)
