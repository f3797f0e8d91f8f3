"""The models of ``recommend``. Each ends as a table of vectors."""

import gc
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import Embedding

from torch_geometric_fair.lightning import LinkPredictorDataModule as Feed
from torch_geometric_fair.lightning import LinkPredictorModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.core.keep_best import KeepBest
from torch_geometric_fair.lightning.core.row_adagrad import STILL
from torch_geometric_fair.lightning.links.smoothed import POPULARITY, SmoothedModule, SmoothedTable
from torch_geometric_fair.lightning.links.spectral_start import spectral_start
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.settings.recommend import Effort

_FURTHER_RATE = 0.4  # of the learning rate
LAYERS, _STEPS = 2, 8  # steps are few, as each passes over the whole graph
_MOST_SCORES, _FEWEST_NEGATIVES = 2**25, 128  # in a step


class _Phase(NamedTuple):
    epochs: int
    rate: float
    negatives: int


_START, _EXTEND, _ADJUST = _Phase(5, 0.02, 2048), _Phase(5, 0.03, 6144), _Phase(2, 0.002, 2048)


class _HoldSources(pl.Callback):
    def on_train_start(self, trainer: Any, module: Any) -> None:
        sums = trainer.optimizers[0].sums(module.encoder.weight)
        sums[trainer.datamodule.sides.sources] = STILL


class _GiveUp(pl.Callback):
    """Stops a training that is still worse than its start after some epochs."""

    def __init__(self, start: float, epochs: int) -> None:
        self._start, self._epochs = start, epochs

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        is_behind = float(trainer.callback_metrics["val_ndcg"]) < self._start
        trainer.should_stop |= is_behind and trainer.current_epoch + 1 == self._epochs


@dataclass
class FreeVectors:
    """A softmax on dot products, from the graph's leading singular vectors."""

    fitter: Fitter
    effort: Effort
    width: int
    lr: float
    regularization: float
    epochs: int
    popularity: float = 0.0  # times a target's log degree is added to its scores
    name = "free"

    def start(self, feed: Feed) -> Tensor:
        is_one_sided = feed.sides.is_one_sided
        sides = spectral_start(feed.weighted_train, is_one_sided, self.width, feed.seed)
        return sides[0] if is_one_sided else torch.cat(sides)

    def searched(self, start: Tensor, feed: Feed, at_start: float) -> tuple[Tensor, float, bool]:
        """The best epoch's table and its NDCG, and whether it rose and then fell."""
        keeper = KeepBest("val_ndcg", self.effort.patience)
        callbacks = [keeper, _GiveUp(at_start, self.effort.patience)]
        table, epochs = self._fit(start, feed, self.epochs, "Training", callbacks)
        state = keeper.state_dict()
        self.epochs = epochs - state["waited"]
        return table, state["best"], state["waited"] > 0 and state["best"] > at_start

    def afresh(self, feed: Feed) -> Tensor:
        return self._fit(self.start(feed), feed, self.epochs, "Training")[0]

    def extended(self, table: Tensor, feed: Feed) -> Tensor:
        """On more edges of the same nodes."""
        return self.adjusted(table, feed, "Training")

    def adjusted(
        self,
        table: Tensor,
        feed: Feed,
        label: str,
        holds_sources: bool = False,
        monet: list[Attribute] | None = None,
    ) -> Tensor:
        epochs, callbacks = self.effort.further_epochs, [_HoldSources()] * holds_sources
        options = {"lr": _FURTHER_RATE * self.lr, "monet": monet}
        return self._fit(table, feed, epochs, label, callbacks, **options)[0]

    def _fit(
        self,
        start: Tensor,
        feed: Feed,
        epochs: int,
        label: str,
        callbacks: Any = (),
        **options: Any,
    ) -> tuple[Tensor, int]:
        gc.collect()  # the last Trainer, with its edges, is held by reference cycles
        table = Embedding.from_pretrained(start.clone(), freeze=False)
        options = {"lr": self.lr, "regularization": self.regularization} | options
        module = LinkPredictorModule(table, patience=None, spectral_start=False, **options)
        epochs = self.fitter.fit(module, feed, epochs, label, callbacks)
        return table.weight.detach(), epochs


class SingularVectors(FreeVectors):
    """The start itself, for data in which training finds only noise."""

    name = "singular"

    @classmethod
    def like(cls, free: FreeVectors) -> "SingularVectors":
        effort = free.effort._replace(further_epochs=1)
        return cls(free.fitter, effort, free.width, free.lr / 10, free.regularization, 0)

    def afresh(self, feed: Feed) -> Tensor:
        return self.start(feed)

    def extended(self, table: Tensor, feed: Feed) -> Tensor:
        return self.start(feed)


@dataclass
class SmoothedVectors:
    """A :class:`SmoothedTable`, which starts from free vectors."""

    free: FreeVectors
    popularity: float = POPULARITY
    _weight: Tensor | None = None  # from before the smoothing
    name = "smoothed"

    def started(self, free: Tensor, feed: Feed) -> Tensor:
        return self._fit(torch.nn.functional.normalize(free), feed, _START)

    def afresh(self, feed: Feed) -> Tensor:
        return self.started(self.free.afresh(feed), feed)

    def extended(self, table: Tensor, feed: Feed) -> Tensor:
        assert self._weight is not None
        return self._fit(self._weight, feed, _EXTEND)

    def adjusted(
        self,
        table: Tensor,
        feed: Feed,
        label: str,
        holds_sources: bool = False,
        monet: list[Attribute] | None = None,
    ) -> Tensor:
        """The vectors are smooth already, and move only a little."""
        encoder = SmoothedTable(table, feed.pairs("train"), 0, feed.sides.shape[0] * holds_sources)
        return self._run(encoder, feed, _ADJUST, label, monet)

    def _fit(self, start: Tensor, feed: Feed, phase: _Phase) -> Tensor:
        encoder = SmoothedTable(start, feed.pairs("train"), LAYERS)
        table = self._run(encoder, feed, phase, "Smoothing")
        self._weight = encoder.weight.detach()
        return table

    def _run(
        self, encoder: SmoothedTable, feed: Feed, phase: _Phase, label: str, monet: Any = None
    ) -> Tensor:
        gc.collect()
        module, size = SmoothedModule(encoder, phase.rate, monet), -(-feed.sides.shape[0] // _STEPS)
        feed.rebatch(size, min(phase.negatives, max(_MOST_SCORES // size, _FEWEST_NEGATIVES)))
        self.free.fitter.fit(module, feed, phase.epochs, label, limit_val_batches=0)
        with torch.no_grad():
            return torch.cat(list(module(feed).values()))[:, :-1].contiguous()


Model = FreeVectors | SmoothedVectors


def with_bias(sources: np.ndarray, targets: np.ndarray, bias: np.ndarray) -> list[np.ndarray]:
    sides = (sources, np.ones(len(sources))), (targets, bias)
    return [np.hstack([x, last[:, None]], dtype=np.float32) for x, last in sides]
