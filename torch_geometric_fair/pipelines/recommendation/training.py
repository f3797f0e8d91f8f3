"""The trainings of ``recommend``: one that validation steers, and short ones that carry it on."""

import gc
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.inputs.interactions import Ratings
from torch_geometric_fair.lightning import LinkPredictorDataModule, LinkPredictorModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.core.keep_best import KeepBest
from torch_geometric_fair.lightning.core.row_adagrad import STILL
from torch_geometric_fair.lightning.links.batch import NUM_NEGATIVES, BatchMaker
from torch_geometric_fair.lightning.links.split import hold_out
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metrics.links.offsets import Offsets
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.settings.recommend import BRISK, SMALL_GRAPH, THOROUGH
from torch_geometric_fair.utils.pairs import Pairs

_VALIDATION, _MOST_VALIDATED = 0.1, 200_000  # a share of the edges, and a number
_FURTHER_RATE = 0.4  # of the learning rate


@dataclass(frozen=True)
class Vectors:
    """For all ids. A source without an edge has the ``newcomer``'s, and such a target has 0."""

    sources: np.ndarray
    targets: np.ndarray
    newcomer: np.ndarray
    linked_sources: np.ndarray
    linked_targets: np.ndarray
    offsets: Offsets | None = None
    withheld: Pairs | None = None  # pairs that are left out of the lists, as if they were seen


class _HoldSources(pl.Callback):
    def on_train_start(self, trainer: Any, module: Any) -> None:
        sums = trainer.optimizers[0].sums(module.encoder.weight)
        sums[trainer.datamodule.sides.sources] = STILL


class _TwoRoles(LinkPredictorDataModule):
    """One side's nodes, once as sources and once as targets. None is a negative to itself."""

    def __init__(self, index: Tensor, num_nodes: int, seed: int) -> None:
        edges = {"edge_index": torch.cat([index, index.flip(0)], dim=1)}
        super().__init__(_two_sides([num_nodes] * 2, edges), num_val=0, num_test=0, seed=seed)
        self._make_batch = BatchMaker(self.pairs("train"), True, NUM_NEGATIVES)


def _two_sides(sizes: list[int], edges: dict[str, Tensor]) -> HeteroData:
    graph = HeteroData()
    graph["source"].num_nodes, graph["target"].num_nodes = sizes
    graph["source", "likes", "target"].update(edges)
    return graph


class TableTrainer:
    """The table has a row for each node that likes or is liked, so no other id changes it.

    For a removal on one side, each node gets a second row, as a target. Only the first decides its
    list, and is cleaned. With one row for both roles, about half as many links are found.
    """

    def __init__(self, ratings: Ratings, settings: Any, fitter: Fitter) -> None:
        self._data, self._settings, self._fitter = (data := ratings.data), settings, fitter
        self._has_row = self._linked(np.full(data.liked.shape[1], True))
        self._places = [(each.cumsum() - 1).astype(np.int32) for each in self._has_row]
        self.attributes, self.given = (
            [each.padded(data.shape[0]).select(self._has_row[0]) for each in columns]
            for columns in (ratings.nodes.attributes, ratings.nodes.given)
        )
        self._num_sources = int(self._has_row[0].sum())
        self._has_two_roles = data.is_one_sided and settings.debias != "none"
        self._effort = THOROUGH if data.liked.shape[1] <= SMALL_GRAPH else BRISK
        self.regularization, self.epochs = settings.regularization, settings.epochs
        self.validation_ndcg: float | None = None
        share, generator = (
            settings.holdout * (data.test is None),
            np.random.default_rng([settings.seed, 1]),
        )
        kept = ~hold_out(data.liked, share, generator, data.is_one_sided, data.times)
        self.stages = [kept] if kept.all() else [kept, np.full(len(kept), True)]  # of edges

    def plain_tables(self) -> list[Tensor]:
        """One for each stage."""
        tables = [self._search(self.stages[0])]
        for edges in self.stages:
            tables.append(self._carry_on(self._extended(tables[-1], edges), edges, "Training"))
        return tables[1:]

    def cleaned(
        self, plain: list[Tensor], removal: Removal | None
    ) -> tuple[list[Tensor], Removal | None]:
        """The exported table decides on a method, and the tested one repeats its choice."""
        tables: list[Tensor] = []
        for table, edges in zip(plain[::-1], self.stages[::-1], strict=True):
            if removal:
                sources, removal = removal(self.source_rows(table), self.attributes)
                tables.insert(0, self._around(sources, table, edges))
            else:
                tables.insert(0, self.with_monet(table, edges, self.attributes))
        return tables, removal

    def with_monet(self, table: Tensor, kept: np.ndarray, attributes: list[Attribute]) -> Tensor:
        return self._carry_on(table, kept, "MONET", monet=attributes)

    def versions(self, tables: list[Tensor]) -> tuple[Vectors, Vectors]:
        """The tested and the exported one, which may be the same."""
        found = list(map(self._vectors, tables, self.stages))
        return found[0], found[-1]

    def _search(self, kept: np.ndarray) -> Tensor:
        """Chooses the epochs and the regularization, on a part of the ``kept`` edges."""
        feed = self._feed(kept, min(_VALIDATION, _MOST_VALIDATED / kept.sum()))
        is_validated, runs = feed.pairs("val").nnz > 0, []
        choices = self._effort.regularizations
        for choice in choices if self.regularization is None else [self.regularization]:
            keeper = KeepBest("val_ndcg", self._effort.patience)
            module = self._fit(None, feed, self.epochs, "Training", [keeper], regularization=choice)
            state = keeper.state_dict()
            epochs = self._epochs_run - state["waited"]
            runs.append((state["best"], choice, epochs, module.encoder.weight.detach()))
            if not is_validated or not (self._effort.tries_all or state["waited"]):
                break
        best, self.regularization, self.epochs, table = max(runs, key=lambda run: run[0])
        self.validation_ndcg = best if is_validated else None
        return table

    def _extended(self, table: Tensor, kept: np.ndarray) -> Tensor:
        """The table from which training goes on with more edges."""
        if self._data.times is not None:  # later edges bring new nodes, which need a fresh start
            options = {"regularization": self.regularization}
            module = self._fit(None, self._feed(kept), self.epochs, "Training", **options)
            table = module.encoder.weight.detach()
        return (
            table.repeat(2 * self._num_sources // len(table), 1) if self._has_two_roles else table
        )

    def _carry_on(
        self, table: Tensor, kept: np.ndarray, label: str, callbacks: Any = (), **options: Any
    ) -> Tensor:
        feed = (
            self._feed(kept)
            if not self._has_two_roles
            else _TwoRoles(self._index(kept), self._num_sources, self._settings.seed)
        )
        options |= {"regularization": self.regularization, "lr": _FURTHER_RATE * self._settings.lr}
        module = self._fit(table, feed, self._effort.further_epochs, label, callbacks, **options)
        return module.encoder.weight.detach()

    def _around(self, sources: Tensor, table: Tensor, kept: np.ndarray) -> Tensor:
        """The table with these sources, to which the targets are fitted again."""
        table = torch.cat([sources, table[len(sources) :]])
        table = self._carry_on(table, kept, "Adapting the targets", [_HoldSources()])
        table[: len(sources)] = sources
        return table

    def _index(self, kept: np.ndarray) -> Tensor:
        ends = [self._places[side][self._data.liked[side, kept]] for side in (0, 1)]
        return torch.from_numpy(np.stack(ends))

    def _feed(self, kept: np.ndarray, validation: float = 0.0) -> LinkPredictorDataModule:
        data, sizes = self._data, [int(each.sum()) for each in self._has_row]
        edges = {"edge_index": self._index(kept)}
        if data.times is not None:
            edges["time"] = torch.from_numpy(data.times[kept])
        graph = Data(num_nodes=sizes[0], **edges) if data.is_one_sided else _two_sides(sizes, edges)
        return LinkPredictorDataModule(
            graph,
            num_val=validation,
            num_test=0,
            time_attr=None if data.times is None else "time",
            seed=self._settings.seed,
        )

    def source_rows(self, table: Tensor) -> Tensor:
        return table[: self._num_sources]

    def _vectors(self, table: Tensor, kept: np.ndarray) -> Vectors:
        own, linked = self.source_rows(table), self._linked(kept)
        # The groups' common mean, so that the whole file stays uncorrelated with the attribute.
        counted = any_known(self.attributes) if self.attributes else slice(None)
        newcomer = own[counted].double().mean(dim=0).float().numpy()
        sources = np.where(linked[0][:, None], own.numpy()[self._places[0]], newcomer)
        if len(own) == len(table):
            return Vectors(sources, sources, newcomer, linked[0], linked[1])
        targets = table[len(own) :].numpy()[self._places[1]] * linked[1][:, None]
        return Vectors(sources, targets, newcomer, linked[0], linked[1])

    def _linked(self, kept: np.ndarray) -> list[np.ndarray]:
        data = self._data
        sides = [np.bincount(data.liked[i, kept], minlength=data.shape[i]) > 0 for i in (0, 1)]
        return [sides[0] | sides[1]] * 2 if data.is_one_sided else sides

    def _fit(
        self,
        start: Tensor | None,
        feed: LinkPredictorDataModule,
        epochs: int,
        label: str,
        callbacks: Any = (),
        **options: Any,
    ) -> Any:
        gc.collect()  # the last Trainer, with its edges, is held by reference cycles
        empty = torch.zeros(feed.sides.num_nodes, self._settings.dim)
        table = Embedding.from_pretrained(empty if start is None else start.clone(), freeze=False)
        options = {"lr": self._settings.lr, "spectral_start": start is None} | options
        module = LinkPredictorModule(table, patience=None, **options)
        self._epochs_run = self._fitter.fit(module, feed, epochs, label, callbacks)
        return module
