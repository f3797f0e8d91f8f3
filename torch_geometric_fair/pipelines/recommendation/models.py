"""The two models of ``recommend``, and the choice between them. Both end as a table of vectors."""

import gc
from dataclasses import dataclass
from typing import Any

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
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.metrics.links.top_targets import best_lists, dot_products
from torch_geometric_fair.settings.recommend import NARROW, Effort
from torch_geometric_fair.utils.pairs import column_lengths, row_lengths, with_loops

_FURTHER_RATE = 0.4  # of the learning rate
_VALIDATED, _LENGTH = 3000, 20
_EXTRA_POPULARITY = 0.0, 0.1, 0.2, 0.3
_PROMISING = 0.975  # of a table's NDCG, which it must keep when it is smoothed without training
_LAYERS, _STEPS, _EPOCHS, _FURTHER_EPOCHS, _RATE, _LATE_RATE = 2, 8, 7, 2, 0.02, 0.002


class _HoldSources(pl.Callback):
    def on_train_start(self, trainer: Any, module: Any) -> None:
        sums = trainer.optimizers[0].sums(module.encoder.weight)
        sums[trainer.datamodule.sides.sources] = STILL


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

    def searched(self, feed: Feed) -> tuple[Tensor, float, bool]:
        """The best epoch's table and its NDCG, and whether later epochs were worse."""
        keeper = KeepBest("val_ndcg", self.effort.patience)
        table, epochs = self._fit(None, feed, self.epochs, "Training", [keeper])
        state = keeper.state_dict()
        self.epochs = epochs - state["waited"]
        return table, state["best"], state["waited"] > 0

    def afresh(self, feed: Feed) -> Tensor:
        return self._fit(None, feed, self.epochs, "Training")[0]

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
        start: Tensor | None,
        feed: Feed,
        epochs: int,
        label: str,
        callbacks: Any = (),
        **options: Any,
    ) -> tuple[Tensor, int]:
        gc.collect()  # the last Trainer, with its edges, is held by reference cycles
        weight = torch.zeros(feed.sides.num_nodes, self.width) if start is None else start.clone()
        table = Embedding.from_pretrained(weight, freeze=False)
        options = {"lr": self.lr, "regularization": self.regularization} | options
        module = LinkPredictorModule(table, patience=None, spectral_start=start is None, **options)
        epochs = self.fitter.fit(module, feed, epochs, label, callbacks)
        return table.weight.detach(), epochs


@dataclass
class SmoothedVectors:
    """A :class:`SmoothedTable`, which starts from free vectors."""

    free: FreeVectors
    popularity: float = POPULARITY
    _weight: Tensor | None = None  # from before the smoothing
    name = "smoothed"

    def started(self, free: Tensor, feed: Feed) -> Tensor:
        return self._fit(torch.nn.functional.normalize(free), feed, _EPOCHS)

    def afresh(self, feed: Feed) -> Tensor:
        return self.started(self.free.afresh(feed), feed)

    def extended(self, table: Tensor, feed: Feed) -> Tensor:
        assert self._weight is not None
        return self._fit(self._weight, feed, _FURTHER_EPOCHS, _RATE / 2)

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
        return self._run(SmoothedModule(encoder, _LATE_RATE, monet), feed, _FURTHER_EPOCHS, label)

    def _fit(self, start: Tensor, feed: Feed, epochs: int, rate: float = _RATE) -> Tensor:
        encoder = SmoothedTable(start, feed.pairs("train"), _LAYERS)
        table = self._run(SmoothedModule(encoder, rate), feed, epochs, "Smoothing")
        self._weight = encoder.weight.detach()
        return table

    def _run(self, module: SmoothedModule, feed: Feed, epochs: int, label: str) -> Tensor:
        gc.collect()
        feed.batch_size = -(-feed.sides.shape[0] // _STEPS)  # each step passes over the whole graph
        self.free.fitter.fit(module, feed, epochs, label, limit_val_batches=0)
        with torch.no_grad():
            return torch.cat(list(module(feed).values()))[:, :-1].contiguous()


Model = FreeVectors | SmoothedVectors


def chosen(
    candidates: list[FreeVectors], feed: Feed, has_bias: bool, least_gain: float | None
) -> tuple[Model, Tensor, float | None]:
    """The best on the feed's validation edges, with its table and its NDCG. The table is made
    narrow unless its width multiplies the NDCG by ``least_gain``."""
    runs, is_validated = [], feed.pairs("val").nnz > 0
    for free in candidates:
        table, ndcg, has_overfitted = free.searched(feed)
        runs.append((ndcg, free, table))
        if not is_validated or not (free.effort.tries_all or has_overfitted):
            break
    ndcg, free, table = max(runs, key=lambda run: run[0])
    if least_gain:
        axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, : NARROW - has_bias]
        narrow = _ndcg(table @ axes, feed, 0) if is_validated else 0
        if not is_validated or ndcg <= least_gain * narrow:
            ndcg, table, free.width = narrow, table @ axes, axes.size(1)
    if not is_validated or not has_bias:
        return free, table, ndcg if is_validated else None
    ndcg, free.popularity = _with_best_popularity(table, feed, 0)
    with torch.no_grad():
        glimpse = SmoothedTable(table, feed.pairs("train"), _LAYERS)()[:, :-1]
    if _with_best_popularity(glimpse, feed, POPULARITY)[0] >= _PROMISING * ndcg:
        other = (smoothed := SmoothedVectors(free)).started(table, feed)
        rival, smoothed.popularity = _with_best_popularity(other, feed, POPULARITY)
        if rival > ndcg:
            return smoothed, other, rival
    return free, table, ndcg


def with_bias(sources: np.ndarray, targets: np.ndarray, bias: np.ndarray) -> list[np.ndarray]:
    sides = (sources, np.ones(len(sources))), (targets, bias)
    return [np.hstack([x, last[:, None]], dtype=np.float32) for x, last in sides]


def _with_best_popularity(table: Tensor, feed: Feed, least: float) -> tuple[float, float]:
    found = [(_ndcg(table, feed, least + extra), least + extra) for extra in _EXTRA_POPULARITY]
    return max(found, key=lambda each: each[0])


def _ndcg(table: Tensor, feed: Feed, popularity: float) -> float:
    train, held, sides = feed.pairs("train"), feed.pairs("val"), feed.sides
    rows = np.random.default_rng(0).permutation(np.flatnonzero(row_lengths(held)))[:_VALIDATED]
    sources, targets = (each.numpy() for each in sides.of(sides.by_type(table)))
    bias = popularity * np.log(column_lengths(train).clip(min=1))
    seen = with_loops(train) if sides.is_one_sided else train
    lists = best_lists(dot_products(*with_bias(sources, targets, bias)), rows, seen, _LENGTH)
    return float(source_scores(lists.targets.numpy(), held[rows])[1].mean())
