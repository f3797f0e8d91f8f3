"""The trainings of ``recommend``: one that validation steers, and short ones that carry it on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.inputs.interactions import Ratings
from torch_geometric_fair.lightning import LinkPredictorDataModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.links.split import hold_out
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.recommendation.choice import best_blends, chosen
from torch_geometric_fair.pipelines.recommendation.items import with_cold_targets
from torch_geometric_fair.pipelines.recommendation.models import (
    FreeVectors,
    Model,
    SingularVectors,
    SmoothedVectors,
    with_bias,
)
from torch_geometric_fair.pipelines.recommendation.update import Earlier
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.settings.recommend import BRISK, SMALL_GRAPH, THOROUGH, WIDE
from torch_geometric_fair.utils.pairs import Pairs, as_pairs

_VALIDATION, _MOST_VALIDATED = 0.1, 200_000  # a share of the edges, and a number
# Factors on the NDCG. A removal costs more in more dimensions.
_WORTH_WIDTH, _WORTH_WIDTH_TO_CLEAN = 1.005, 1.06


class _TwoRoles(LinkPredictorDataModule):
    """One side's nodes, once as sources and once as targets."""

    @property
    def excludes_itself(self) -> bool:
        return True


class TableTrainer:
    """The table has a row for each node that likes or is liked, so no other id changes it.

    For a removal on one side, each node gets a second row, as a target. Only the first decides its
    list, and is cleaned. With one row for both roles, about half as many links are found.
    """

    def __init__(self, ratings: Ratings, settings: Any, fitter: Fitter) -> None:
        self._data, self._settings, self._items = (data := ratings.data), settings, ratings.items
        self.has_row = self._linked(np.full(data.liked.shape[1], True))
        self._places = [(each.cumsum() - 1).astype(np.int32) for each in self.has_row]
        self._sizes = [int(each.sum()) for each in self.has_row]
        self.attributes, self.given = (
            [each.padded(data.shape[0]).select(self.has_row[0]) for each in columns]
            for columns in (ratings.nodes.attributes, ratings.nodes.given)
        )
        self.earlier = Earlier(ratings.earlier, data, self.has_row) if ratings.earlier else None
        self._has_two_roles = data.is_one_sided and settings.debias != "none"
        self._has_bias = not data.is_one_sided and settings.dim != 1
        width = (settings.dim or WIDE) - self._has_bias
        effort = THOROUGH if data.liked.shape[1] <= SMALL_GRAPH else BRISK
        choices = (
            effort.regularizations if settings.regularization is None else [settings.regularization]
        )
        self._candidates = [
            FreeVectors(fitter, effort, width, settings.lr, each, settings.epochs)
            for each in choices
        ]
        self.model: Model = self._candidates[0]
        self.validation_ndcg: float | None = None
        self.stages = self._stages()  # masks of the edges

    @property
    def free(self) -> FreeVectors:
        return self.model.free if isinstance(self.model, SmoothedVectors) else self.model

    @property
    def recipe(self) -> dict[str, Any]:
        """What an update needs to know."""
        found = {"model": self.model.name, "regularization": self.free.regularization}
        found["one_sided"] = self._data.is_one_sided
        found["removed"] = [a.name for a in self.attributes if self._settings.debias != "none"]
        return found | ({"popularity": self.model.popularity} if self._has_bias else {})

    @property
    def movable(self) -> Tensor | None:
        """The sources that the removal moves, unless that is all of them."""
        return ~self.earlier.is_old if self.earlier and self.earlier.do_old_stay else None

    @property
    def is_new(self) -> np.ndarray | None:
        """For each id of a source, in an update that leaves the old ones in place."""
        movable = self.movable
        return None if movable is None else movable.numpy()[self._places[0]] & self.has_row[0]

    def _stages(self) -> list[np.ndarray]:
        """An earlier model cannot be tested on edges that it learned from."""
        data, kept = self._data, np.full(self._data.liked.shape[1], True)
        fresh: Any = ~self.earlier.has_seen(data.liked) if self.earlier else slice(None)
        share = self._settings.holdout * (data.test is None)
        generator = np.random.default_rng([self._settings.seed, 1])
        times = None if data.times is None else data.times[fresh]
        kept[fresh] = ~hold_out(data.liked[:, fresh], share, generator, data.is_one_sided, times)
        return [kept] if kept.all() else [kept, np.full(len(kept), True)]

    def plain_tables(self) -> list[Tensor]:
        """One for each stage."""
        if self.earlier:
            return self._updated(self.earlier)
        first = self.stages[0]
        feed = self._feed(first, min(_VALIDATION, _MOST_VALIDATED / first.sum()))
        gain = _WORTH_WIDTH if self._settings.debias == "none" else _WORTH_WIDTH_TO_CLEAN
        self.model, table, self.validation_ndcg = chosen(
            self._candidates, feed, self._has_bias, None if self._settings.dim else gain
        )
        # Blended vectors are harder to clean, and lose as much by that as they gain.
        is_plain, tables = self._settings.debias == "none", []
        blends = best_blends(self.model, table, feed) if is_plain else []
        for edges in self.stages:
            if self._data.times is not None:  # later edges bring new nodes
                table = self.model.afresh(self._feed(edges))
            if self._has_two_roles:
                table = table.repeat(2 * self._sizes[0] // len(table), 1)
            table = self.model.extended(table, feed := self._in_roles(edges))
            tables.append(table)
            for blend in blends:
                tables[-1] = blend(tables[-1], feed)
        return tables if is_plain else _rotated(tables, self._settings.seed)

    def _updated(self, earlier: Earlier) -> list[Tensor]:
        recipe, tables = earlier.model.recipe, []
        kinds: dict[str, Model] = {
            "smoothed": SmoothedVectors(self.free),
            "singular": SingularVectors.like(self.free),
        }
        self.model = kinds.get(recipe.get("model", ""), self.free)
        self.model.popularity = recipe.get("popularity", 0.0)
        for edges in self.stages:
            start = earlier.start(self.pairs(edges))
            if self._data.is_one_sided and not self._has_two_roles:
                start = self.source_rows(start)
            tables.append(self.model.adjusted(start, self._in_roles(edges), "Updating"))
        return tables

    def cleaned(
        self, plain: list[Tensor], removal: Removal | None
    ) -> tuple[list[Tensor], Removal | None]:
        """The exported table decides on a method, and the tested one repeats its choice."""
        tables: list[Tensor] = []
        if removal and self.earlier:
            self.earlier.decide_who_stays(removal, self.source_rows(plain[-1]), self.attributes)
        for table, edges in zip(plain[::-1], self.stages[::-1], strict=True):
            if removal:
                sources, removal = self.removed(table, edges, self.attributes, removal)
                tables.insert(0, self._around(sources, table, edges))
            else:
                tables.insert(0, self.with_monet(table, edges, self.attributes))
        return tables, removal

    def removed(
        self, table: Tensor, kept: np.ndarray, attributes: list[Attribute], removal: Removal
    ) -> tuple[Tensor, Removal]:
        """The table's sources."""
        if self.earlier:
            return self.earlier.cleaned(removal, table, self.pairs(kept), attributes)
        return removal(self.source_rows(table), attributes)

    def with_monet(self, table: Tensor, kept: np.ndarray, attributes: list[Attribute]) -> Tensor:
        return self.model.adjusted(table, self._in_roles(kept), "MONET", monet=attributes)

    def versions(self, tables: list[Tensor]) -> tuple[Vectors, Vectors]:
        """The tested and the exported one, which may be the same."""
        found = list(map(self._vectors, tables, self.stages))
        return found[0], found[-1]

    def source_rows(self, table: Tensor) -> Tensor:
        return table[: self._sizes[0]]

    def pairs(self, kept: np.ndarray) -> Pairs:
        """Numbered as the rows of the table's two parts."""
        return as_pairs(self._index(kept), (*self._sizes,), self._data.is_one_sided)  # type: ignore[arg-type]

    def _around(self, sources: Tensor, table: Tensor, kept: np.ndarray) -> Tensor:
        """The table with these sources, to which the targets are fitted again."""
        table = torch.cat([sources, table[len(sources) :]])
        table = self.model.adjusted(table, self._in_roles(kept), "Adapting the items", True)
        table[: len(sources)] = sources
        return table

    def _index(self, kept: np.ndarray) -> np.ndarray:
        return np.stack([self._places[side][self._data.liked[side, kept]] for side in (0, 1)])

    def _in_roles(self, kept: np.ndarray) -> LinkPredictorDataModule:
        return self._feed(kept, two_roles=self._has_two_roles)

    def _feed(
        self, kept: np.ndarray, validation: float = 0.0, two_roles: bool = False
    ) -> LinkPredictorDataModule:
        data, index = self._data, self._index(kept)
        columns = {"time": data.times if validation else None, "weight": data.weights}
        edges = {n: np.tile(x[kept], 1 + two_roles) for n, x in columns.items() if x is not None}
        options: dict[str, Any] = {f"{name}_attr": name for name in edges}
        edges["edge_index"] = np.hstack([index, index[::-1]]) if two_roles else index
        tensors = {name: torch.from_numpy(each) for name, each in edges.items()}
        if data.is_one_sided and not two_roles:
            graph = Data(num_nodes=self._sizes[0], **tensors)
        else:
            graph = HeteroData()
            graph["source"].num_nodes, graph["target"].num_nodes = self._sizes
            graph["source", "likes", "target"].update(tensors)
        return (_TwoRoles if two_roles else LinkPredictorDataModule)(
            graph, num_val=validation, num_test=0, seed=self._settings.seed, **options
        )

    def _vectors(self, table: Tensor, kept: np.ndarray) -> Vectors:
        own, linked = self.source_rows(table), self._linked(kept)
        # The groups' common mean, so that the whole file stays uncorrelated with the attribute.
        counted = any_known(self.attributes) if self.attributes else slice(None)
        newcomer = own[counted].double().mean(dim=0).float().numpy()
        sources = np.where(linked[0][:, None], own.numpy()[self._places[0]], newcomer)
        if len(own) == len(table):
            return Vectors(sources, sources, newcomer, linked[0], linked[1])
        targets = table[len(own) :].numpy()[self._places[1]] * linked[1][:, None]
        if self._has_bias:
            degrees = np.bincount(self._data.liked[1, kept], minlength=len(targets)).clip(min=1)
            sources, targets = with_bias(sources, targets, self.model.popularity * np.log(degrees))
            newcomer = np.append(newcomer, np.float32(1))
        is_cold = ~linked[1] & ~np.isin(np.arange(len(targets)), self._data.disliked[1])
        placed = with_cold_targets(targets, self._items.features, linked[1], is_cold)
        return Vectors(sources, targets, newcomer, linked[0], placed & self._items.allowed)

    def _linked(self, kept: np.ndarray) -> list[np.ndarray]:
        data = self._data
        sides = [np.bincount(data.liked[i, kept], minlength=data.shape[i]) > 0 for i in (0, 1)]
        return [sides[0] | sides[1]] * 2 if data.is_one_sided else sides


def _rotated(tables: list[Tensor], seed: int) -> list[Tensor]:
    """It changes no score, but a removal costs more where the channels are principal axes."""
    width = tables[0].size(1)
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width)))[0]
    return [each @ torch.from_numpy(turn).to(each) for each in tables]
