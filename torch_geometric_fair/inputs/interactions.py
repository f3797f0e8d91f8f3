"""Who likes what, from an edge list and perhaps one of test edges."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from torch_geometric_fair.inputs.graph import read_attributes, weighted_edge_spec
from torch_geometric_fair.inputs.items import Items, read_items
from torch_geometric_fair.io.graphs.edge_list import EdgeList, read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.ids import positions, unified
from torch_geometric_fair.io.storage.models import given_model
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.metadata.node_table import (
    NodeAttributes,
)
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.settings.inputs import RecommendInputs
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, contains, latest_of_each

_PLAIN_SIDES = 50  # so many edges that share no end are no accident


@dataclass(frozen=True)
class Interactions:
    """Pairs are distinct, and each side is numbered from 0. Within one side, the lower is first."""

    source_ids: pl.Series
    target_ids: pl.Series
    is_one_sided: bool
    liked: np.ndarray
    times: np.ndarray | None  # of those, for a split by time
    weights: np.ndarray | None  # likewise, if they differ
    disliked: np.ndarray
    test: np.ndarray | None
    notes: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.source_ids), len(self.target_ids)

    def pairs(self, *indices: np.ndarray) -> Pairs:
        return as_pairs(np.concatenate(indices, axis=1), self.shape, self.is_one_sided)

    def with_sources(self, ids: pl.Series) -> "Interactions":
        sources = pl.concat([self.source_ids, ids])
        targets = sources if self.is_one_sided else self.target_ids
        return replace(self, source_ids=sources, target_ids=targets)


@dataclass(frozen=True)
class Ratings:
    data: Interactions
    nodes: NodeAttributes
    items: Items
    earlier: Recommender | None
    notes: list[str]


def read_ratings(inputs: RecommendInputs, settings: RecommendSettings, choices: Choices) -> Ratings:
    spec = replace(weighted_edge_spec(inputs, choices), time_column=inputs.time_column)
    earlier = given_model(inputs.from_, "recommender") if inputs.from_ else None
    if earlier and spec.bipartite is None:
        spec = replace(spec, bipartite=not earlier.is_one_sided)
    data = _interactions(spec, replace(spec, path=inputs.test) if inputs.test else None, settings)
    if inputs.items and data.is_one_sided:
        raise InputError("--items needs two sides; pass --bipartite")
    nodes = read_attributes(inputs, data.source_ids, choices)
    data = data.with_sources(nodes.other_ids)
    rated = 1 + max(int(each[1].max(initial=0)) for each in (data.liked, data.disliked))
    items = read_items(inputs, data.target_ids, rated, choices)
    notes = [*data.notes, *nodes.notes, *items.notes]
    return Ratings(replace(data, target_ids=items.ids), nodes, items, earlier, notes)


def _interactions(
    spec: EdgeListSpec, test: EdgeListSpec | None, settings: RecommendSettings
) -> Interactions:
    graph = _read(replace(spec, ratings=True))
    if settings.min_weight is not None and graph.weight is None:
        raise InputError(
            f"--min-weight needs ratings or weights, and none were read from {spec.path}; "
            "--weight-column names them"
        )
    if settings.split == "time" and graph.time is None:
        raise InputError(
            f"--split time needs a column of times in {spec.path}; --time-column names it"
        )
    is_one_sided, notes = graph.num_sources is None, [*graph.notes]
    ids = [graph.ids] * 2 if is_one_sided else [graph.source_ids, graph.target_ids]
    index = graph.index - [[0], [graph.num_sources or 0]]
    kept, likes = _opinions(graph, index, spec, settings.min_weight, notes)
    index, held = _oriented(index[:, kept], is_one_sided), None

    if test is not None:
        other = read_edge_list(replace(test, ratings=True, bipartite=not is_one_sided))
        notes += other.notes
        ids, tested = _joined(ids, other, is_one_sided, test)
        rows, wanted = _opinions(other, tested, test, settings.min_weight, notes)
        tested = _oriented(tested[:, rows], is_one_sided)
        repeats = contains(as_pairs(tested, (len(ids[0]), len(ids[1]))), *index)
        if repeats.any():
            notes.append(f"{repeats.sum():,} test edges were dropped from {spec.path.name}.")
        kept, likes, index, held = (
            kept[~repeats],
            likes[~repeats],
            index[:, ~repeats],
            tested[:, wanted],
        )
        if held.size == 0:
            raise InputError(f"no edge of {test.path} means liking, so it can test nothing")
    if not likes.any():
        raise InputError(
            f"{spec.path} has no edge to train on: each is a loop, a test edge, or rated too low"
        )
    times = graph.time[kept[likes]] if graph.time is not None and settings.split == "time" else None
    liked, disliked = (index[:, each].astype(np.int32) for each in (likes, ~likes))
    weights = None if graph.weight is None else graph.weight[kept[likes]]
    if weights is not None and weights.min() <= 0:  # --min-weight has called them liking
        weights = weights - weights.min() + 1
    weights = None if weights is None or np.ptp(weights) == 0 else weights
    return Interactions(ids[0], ids[1], is_one_sided, liked, times, weights, disliked, held, notes)


def _read(spec: EdgeListSpec) -> EdgeList:
    graph = read_edge_list(spec)
    if spec.bipartite is not None or graph.directed is False or graph.index.shape[1] < _PLAIN_SIDES:
        return graph
    if np.isin(graph.index[0], graph.index[1], kind="table").any():
        return graph
    graph = read_edge_list(replace(spec, bipartite=True))
    note = "No id is both a source and a target, so they are two sides; --no-bipartite merges them."
    return replace(graph, notes=[*graph.notes, note])


def _oriented(index: np.ndarray, is_one_sided: bool) -> np.ndarray:
    return np.stack([index.min(axis=0), index.max(axis=0)]) if is_one_sided else index


def _opinions(
    graph: EdgeList, index: np.ndarray, spec: EdgeListSpec, least: float | None, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The edges that count, and whether each means liking."""
    is_one_sided, name = graph.num_sources is None, spec.path.name
    kept = latest_of_each(_oriented(index, is_one_sided), int(index.max()) + 1, graph.time)
    if repeats := index.shape[1] - len(kept):
        latest = "last in the file" if graph.time is None else "latest"
        notes.append(
            f"{name}: {repeats:,} edges repeat a pair{', in either direction' * is_one_sided}; "
            f"only the {latest} counts."
        )
    if is_one_sided and (loops := index[0, kept] == index[1, kept]).any():
        notes.append(f"{name}: {loops.sum():,} edges from a node to itself are left out.")
        kept = kept[~loops]
    if graph.weight is None:
        return kept, np.ones(len(kept), bool)
    likes = graph.weight[kept] > 0 if least is None else graph.weight[kept] >= least
    limit = "0 or less" if least is None else f"under {least:g}"
    if likes.all() and least is None:
        notes.append(
            f"{name}: every edge means liking, and more so with its weight; see --min-weight."
        )
    else:
        notes.append(
            f"{name}: {(~likes).sum():,} edges weigh {limit}, and mean dislike. They are neither "
            "learned from nor hoped for."
        )
    return kept, likes


def _joined(
    ids: list[pl.Series], test: EdgeList, is_one_sided: bool, spec: EdgeListSpec
) -> tuple[list[pl.Series], np.ndarray]:
    """The ids with those that only the test has, and its edges in their numbering."""
    own = [test.ids] * 2 if is_one_sided else [test.source_ids, test.target_ids]
    for known, asked in zip(ids, own, strict=True):
        if not asked.is_in(known.implode()).any():
            raise InputError(
                f"{spec.path} does not fit the training edges: it has {asked[:3].to_list()} where "
                f"they have {known[:3].to_list()}"
            )
    ids = [
        unified(pl.concat(both)).unique(maintain_order=True) for both in zip(ids, own, strict=True)
    ]
    index = test.index - [[0], [test.num_sources or 0]]
    return ids, np.stack([positions(own[side], ids[side])[index[side]] for side in (0, 1)])
