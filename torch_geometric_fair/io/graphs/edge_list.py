"""A graph from any file, as numbered edges."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from torch_geometric_fair.io.graphs.edge_columns import check_no_sign, find_weight
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.graphs.edge_table import read_edge_table
from torch_geometric_fair.io.graphs.graph_file import is_graph_file, read_graph_file
from torch_geometric_fair.io.graphs.sides import sign_of_two_sides
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.tables.columns import as_shown, read_column, show, stray_note
from torch_geometric_fair.io.tables.table import Table, from_frame
from torch_geometric_fair.utils.errors import InputError

_MOST_GAPS = 0.2


@dataclass(frozen=True)
class EdgeList:
    ids: pl.Series  # in order of first appearance; some may have no edge
    index: np.ndarray  # [2, num_edges]
    weight: np.ndarray | None
    notes: list[str]
    num_sources: int | None = None  # with two sides, so many ids come first, and then the targets'
    directed: bool | None = None  # if the file says
    time: np.ndarray | None = None  # in the order of the times, on any scale

    @property
    def source_ids(self) -> pl.Series:
        """The nodes that a node table describes."""
        return self.ids[: self.num_sources]

    @property
    def target_ids(self) -> pl.Series:
        return self.ids[self.num_sources :]


def read_edge_list(spec: EdgeListSpec) -> EdgeList:
    return _from_graph_file(spec) if is_graph_file(spec.path) else _from_table(spec)


def _from_table(spec: EdgeListSpec) -> EdgeList:
    read = read_edge_table(spec)
    table, columns = read.table, read.columns
    weight, time = columns.weight, columns.time if spec.ratings else None
    if weight is None and spec.ratings and spec.weighted:
        weight = columns.rating
    table, weights = _weights(table, weight, spec)
    source, target = table.ids(columns.source, columns.target)
    show(table, {columns.source: ("source", "id", 0), columns.target: ("target", "id", 0)})
    listed = [source.clear() if ids is None else ids for ids in (read.sources, read.targets)]
    edges = _numbered(source, target, listed[0], listed[1], bool(spec.bipartite))
    if spec.bipartite is None and (sign := sign_of_two_sides(read, edges.ids, edges.index)):
        _refuse_to_merge(spec, sign, pl.concat([source, listed[0]]), pl.concat([target, listed[1]]))

    ends = f" from {table.title(columns.source)} to {table.title(columns.target)}"
    edges = _timed(_weighed(edges, table, weight, weights, ends), table, time)
    notes = [*edges.notes, *table.notes]
    if columns.time is not None and spec.weighted and not table.has_header:
        notes.append(f"{spec.path.name}: {table.title(columns.time)} is taken as times.")
    used = (columns.source, columns.target, weight, time)
    return replace(edges, notes=notes + _unused(table, used, weight, spec))


def _weights(
    table: Table, number: int | None, spec: EdgeListSpec
) -> tuple[Table, np.ndarray | None]:
    """A few rows without one are skipped."""
    if number is None:
        return table, None
    column = read_column(table, number, "yes-no" if _is_yes_or_no(table, number) else "any-number")
    show(table, {number: as_shown("rating" if spec.ratings else "weight", column)})
    if not (column.is_number or column.type == "yes-no"):
        raise InputError(
            f"{table.path}: {table.title(number)} holds the weights, so it must be numbers"
        )
    values = column.values if column.is_number else (column.values == "yes").cast(pl.Float64)
    if values.null_count() > _MOST_GAPS * len(values):
        table.refuse(
            values.is_null(), number, "is not a finite number; --no-weights ignores weights"
        )
    if not spec.ratings:
        table.refuse(values < 0, number, "is a negative weight; --no-weights ignores weights")
    table = table.skipping(values.is_null(), f"have no number in {table.title(number)}")
    return table, values.drop_nulls().to_numpy(writable=True)


def _is_yes_or_no(table: Table, number: int) -> bool:
    return table.column(number).head(100).str.contains("(?i)^(true|false|yes|no)$").all()


def _timed(edges: EdgeList, table: Table, number: int | None) -> EdgeList:
    """An edge without a time is taken as older than all others."""
    if number is None:
        return edges
    column = read_column(table, number, "time")
    show(table, {number: as_shown("time", column)})
    if not column.is_time or 2 * column.strays > len(column.values):
        problem = f"is no time that we can read; pass --column-type {table.key(number)}=ignore"
        table.refuse(column.values.is_null() | (not column.is_time), number, problem)
    notes = [*edges.notes, *stray_note(table, number, column)]
    if gaps := column.values.null_count():
        notes.append(f"{table.path.name}: {gaps:,} edges have no time, and count as the oldest.")
    return replace(
        edges, time=column.values.fill_null(-np.inf).to_numpy(writable=True), notes=notes
    )


def _from_graph_file(spec: EdgeListSpec) -> EdgeList:
    if spec.source_column or spec.target_column or spec.layout:
        raise InputError(f"{spec.path} is no table, so it has no layout or end columns to name")
    graph = read_graph_file(spec.path)
    if graph.index.size == 0:
        raise InputError(f"{spec.path}: the graph is empty, it has no edges")
    ids, index, is_target = graph.ids, graph.index, graph.is_target
    from_frame(spec.path, ids.to_frame(), "node")  # for its limits
    if is_target is not None and spec.bipartite is None:
        _refuse_to_merge(spec, "the file says so", ids.filter(~is_target), ids.filter(is_target))
    if spec.bipartite:
        if is_target is None:
            if graph.directed is False:
                raise InputError(
                    f"{spec.path} is undirected and does not say which side a node is on, which "
                    "--bipartite needs; give its nodes the attribute 'bipartite'"
                )
            is_target = np.isin(np.arange(len(ids)), index[1])
        else:
            index = np.where(is_target[index[0]], index[::-1], index)
        source, target = (ids.gather(ends) for ends in index)
        edges = _numbered(source, target, ids.filter(~is_target), ids.filter(is_target), True)
    else:
        distinct = ids.unique(maintain_order=True)
        edges = EdgeList(distinct, positions(ids, distinct)[index], None, [])

    table = replace(from_frame(spec.path, graph.edge_columns, "edge"), choices=spec.choices)
    others = [each for each in range(table.width) if table.declared(each) != "ignore"]
    column, time = find_weight(table, others, None, spec), None
    if spec.ratings and (spec.time_column or "time" in graph.edge_columns):
        time = table.find(spec.time_column or "time")
    notes = [*graph.notes, *_unused(table, (column, time), column, spec)]
    if column is None:
        check_no_sign(
            table, [each for each in others if each != time and table.title(each) != "id"], spec
        )
    elif missing := (table.column(column) == "").sum():
        table = replace(table, cells=table.cells.with_columns(pl.nth(column).replace("", "1")))
        notes.append(f"{spec.path.name}: {missing:,} edges without a weight weigh 1.")
    table, weights = _weights(table, column, spec)
    if table.notes:  # some were skipped
        edges = replace(edges, index=edges.index[:, table.lines.to_numpy() - 1])
    edges, notes = (
        _timed(_weighed(edges, table, column, weights, ""), table, time),
        notes + table.notes,
    )
    return replace(edges, notes=[*edges.notes, *notes], directed=graph.directed)


def _numbered(
    source: pl.Series, target: pl.Series, sources: pl.Series, targets: pl.Series, apart: bool
) -> EdgeList:
    """``sources`` and ``targets`` may list further nodes."""
    if apart:
        sources = pl.concat([source, sources]).unique(maintain_order=True)
        targets = pl.concat([target, targets]).unique(maintain_order=True)
        index = np.stack([positions(source, sources), positions(target, targets) + len(sources)])
        return EdgeList(pl.concat([sources, targets]), index, None, [], len(sources))
    both = pl.concat([source, target]).gather(np.arange(2 * len(source)).reshape(2, -1).T.ravel())
    ids = pl.concat([both, sources, targets]).unique(maintain_order=True)
    return EdgeList(ids, np.ascontiguousarray(positions(both, ids).reshape(-1, 2).T), None, [])


def _refuse_to_merge(spec: EdgeListSpec, sign: str, sources: pl.Series, targets: pl.Series) -> None:
    shared = sources.filter(sources.is_in(targets.implode())).unique(maintain_order=True)
    if len(shared):
        raise InputError(
            f"{spec.path} seems to have two sides, as {sign}, and {len(shared):,} ids such as "
            f"{shared[0]!r:.80} are on both; pass --bipartite to keep them apart, or "
            "--no-bipartite if they are the same nodes"
        )


def _weighed(
    edges: EdgeList, table: Table, column: int | None, weight: np.ndarray | None, ends: str
) -> EdgeList:
    nodes = f"among {len(edges.ids):,} nodes"
    if edges.num_sources is not None:
        nodes = f"between two sides of {edges.num_sources:,} and {len(edges.target_ids):,} nodes"
    weights = "no weights" if column is None else f"weights from {table.title(column)}"
    note = f"{table.path.name}: {edges.index.shape[1]:,} edges{ends}, {nodes}; {weights}."
    return replace(edges, weight=weight, notes=[note])


def _unused(
    table: Table, used: tuple[int | None, ...], weight: int | None, spec: EdgeListSpec
) -> list[str]:
    others = [c for c in table.content() if c not in used and not table.is_empty(c)]
    advice = "; --weight-column names weights" if spec.weighted and weight is None else ""
    return [f"{spec.path.name}: not used: {table.listed(others)}{advice}."] if others else []
