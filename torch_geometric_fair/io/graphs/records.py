"""A file's node and edge records as columns: which is the id, the side and the direction."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory

Attributes = dict[str, Any]
_FREE_CELLS, _MAX_CELLS_PER_VALUE, _MAX_COLUMNS = 20_000_000, 100, 20_000

MATRIX_MARKET_BANNER = re.compile(rb"(?:\xef\xbb\xbf)?\s*%%?MatrixMarket", re.IGNORECASE)


@dataclass(frozen=True)
class GraphFile:
    ids: pl.Series  # text; with two sides, an id may be on both
    index: np.ndarray  # [2, E] positions in ids; with two sides and no direction, targets second
    edge_columns: pl.DataFrame  # a row for each edge, unless there is no column
    node_columns: pl.DataFrame  # a row for each id, unless there is no column
    directed: bool | None  # None if the file does not say
    is_target: np.ndarray | None  # each node's side, if the file has two
    notes: list[str]


@dataclass
class Records:
    directed: bool | None
    nodes: list[tuple[str, Attributes]] = field(default_factory=list)
    # The third item is an edge's own direction, or None for the graph's.
    edges: list[tuple[str, str, bool | None, Attributes]] = field(default_factory=list)
    node_defaults: Attributes = field(default_factory=dict)
    edge_defaults: Attributes = field(default_factory=dict)
    id_attributes: tuple[str, ...] = ()  # where the file's writer keeps the user's ids
    has_booleans: bool = True
    notes: list[str] = field(default_factory=list)


def assemble(path: Path, records: Records) -> GraphFile:
    keys, notes = [key for key, _ in records.nodes], list(records.notes)
    if not keys:
        raise InputError(f"{path} has no nodes")
    position = {key: number for number, key in enumerate(keys)}
    if len(position) < len(keys):
        raise InputError(f"{path}: node {Counter(keys).most_common(1)[0][0]!r:.80} comes twice")
    try:
        sources = [position[edge[0]] for edge in records.edges]
        targets = [position[edge[1]] for edge in records.edges]
    except KeyError as error:
        raise InputError(f"{path}: an edge ends at {error!s:.80}, which is not a node") from None
    index = np.array([sources, targets], dtype=np.int64)
    nodes = _frame(path, [values for _, values in records.nodes], records.node_defaults)
    edges = _frame(path, [edge[3] for edge in records.edges], records.edge_defaults)

    directions = [records.directed if edge[2] is None else edge[2] for edge in records.edges]
    directed = directions[0] if directions else records.directed
    if len(set(directions)) > 1:
        both_ways = np.flatnonzero(~np.array(directions, dtype=bool) & (index[0] != index[1]))
        index, directed = np.hstack([index, index[::-1, both_ways]]), True
        edges = pl.concat([edges, edges[both_ways]]) if edges.width else edges
        notes.append(
            f"{len(both_ways):,} undirected edges among directed ones are taken in both directions."
        )

    is_target = _sides(nodes, index, records.has_booleans, notes)
    if is_target is not None and directed is False:
        index = np.where(is_target[index[0]], index[::-1], index)
    ids, nodes = _ids(pl.Series("id", keys), nodes, records.id_attributes, is_target, notes)
    return GraphFile(ids, index, edges, nodes, directed, is_target, notes)


def _frame(path: Path, rows: list[Attributes], defaults: Attributes) -> pl.DataFrame:
    names = dict.fromkeys(name for row in (*rows, defaults) for name in row)
    allowed = _FREE_CELLS + _MAX_CELLS_PER_VALUE * sum(map(len, rows))
    if len(names) > _MAX_COLUMNS or len(names) * len(rows) > allowed:
        raise InputError(f"{path} has too many different attributes: {len(names):,}")
    filling = len(rows) * sum(len(str(value)) for value in defaults.values())
    check_memory(f"filling in the defaults of {path}", 4 * filling, "shorten them")
    return pl.DataFrame(
        {name: _column([row.get(name, defaults.get(name)) for row in rows]) for name in names}
    )


def _column(values: list[Any]) -> pl.Series:
    values = [None if value != value else value for value in values]  # igraph's missing is NaN
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    is_exact = all(abs(value) < 2**63 for value in values if type(value) is int)
    if kinds and kinds <= {int, float} and is_exact:
        return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _sides(
    nodes: pl.DataFrame, index: np.ndarray, has_booleans: bool, notes: list[str]
) -> np.ndarray | None:
    for column in (nodes[name] for name in ("bipartite", "type") if name in nodes.columns):
        is_flag = column.dtype == pl.Boolean or set(column.drop_nulls()) <= {0, 1}
        if column.name == "type" and not (column.dtype == pl.Boolean if has_booleans else is_flag):
            continue
        if column.n_unique() == 2 and not column.has_nulls():
            side = (column.cast(pl.Boolean) if is_flag else column != column[0]).to_numpy()
            if (side[index[0]] != side[index[1]]).all():
                notes.append(f"the attribute {column.name!r} gives each node's side.")
                return side
        notes.append(f"the attribute {column.name!r} does not split the edges' ends in two sides.")
    return None


def _ids(
    keys: pl.Series,
    nodes: pl.DataFrame,
    candidates: tuple[str, ...],
    is_target: np.ndarray | None,
    notes: list[str],
) -> tuple[pl.Series, pl.DataFrame]:
    sides = np.zeros(len(keys), dtype=bool) if is_target is None else is_target
    for column in (nodes[name] for name in candidates if name in nodes.columns):
        is_whole = column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**63)).all()
        ids = (column.cast(pl.Int64) if is_whole else column).cast(pl.String).alias("id")
        is_repeated = pl.DataFrame({"id": ids, "side": sides}).is_duplicated().any()
        if is_repeated or (ids.fill_null("") == "").any():
            notes.append(f"{column.name!r} is repeated or missing for some nodes, so it is no id.")
            continue
        kept = "id"
        while kept in nodes.columns:
            kept = f"file_{kept}"
        notes.append(f"the ids are the nodes' {column.name!r}; the file's own are in {kept!r}.")
        return ids, nodes.with_columns(keys.alias(kept))
    notes.append("the ids are the nodes' 'id'.")
    return keys, nodes
