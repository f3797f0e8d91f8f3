"""Attributes and labels from a table with a row for each node."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.io.graphs.graph_file import is_graph_file, read_graph_file
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import read_column, show
from torch_geometric_fair.io.tables.header import Clues, HeaderChoice, read_table
from torch_geometric_fair.io.tables.id_column import WAYS_OUT, find_id_column, row_ids
from torch_geometric_fair.io.tables.labels import split_labels
from torch_geometric_fair.io.tables.neo4j import apoc_rows
from torch_geometric_fair.io.tables.table import Table, from_frame, parse_numbers
from torch_geometric_fair.metadata.attribute_column import describe, parse_attribute
from torch_geometric_fair.metadata.attributes import Attribute, check_some_vary
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.lazy import lazy_property
from torch_geometric_fair.utils.sources import Source


@dataclass(frozen=True)
class NodeTableSpec:
    path: Source
    sensitive: list[str]
    kinds: list[str] = field(default_factory=list)  # none, one for all, or one for each
    id_column: str | None = None
    header: HeaderChoice = field(default_factory=HeaderChoice)
    row_ids: bool = False
    first_row_id: int | None = None
    sources_only: bool = False  # of a graph file with two sides
    given: list[str] = field(default_factory=list)  # columns that the embeddings may reveal
    may_be_constant: bool = False  # as in a batch for a fitted model
    choices: Choices = field(default_factory=Choices)


@dataclass(frozen=True)
class NodeAttributes:
    attributes: list[Attribute]  # with a row for each of the ids that were asked for
    other_ids: pl.Series  # in the table, but not asked for
    notes: list[str]
    given: list[Attribute] = field(default_factory=list)


@dataclass(frozen=True)
class NodeTable:
    """A table that is joined to some nodes. Each column that is read adds to ``notes``."""

    spec: NodeTableSpec
    table: Table
    id_column: int | None
    row_ids: pl.Series
    ids: pl.Series  # the nodes
    node_of_row: np.ndarray  # or -1
    notes: list[str]

    @property
    def other_ids(self) -> pl.Series:
        return self.row_ids.filter(self.node_of_row < 0).unique(maintain_order=True)

    @lazy_property
    def rows(self) -> np.ndarray:
        """Each node's row of the table, or -1."""
        rows, matched = np.full(len(self.ids), -1), np.flatnonzero(self.node_of_row >= 0)
        rows[self.node_of_row[matched]] = matched
        return rows

    def about(self, ids: pl.Series) -> "NodeTable":
        """Joined to other nodes."""
        return replace(self, ids=ids, node_of_row=positions(self.row_ids, ids))

    def sensitive(self) -> NodeAttributes:
        spec = self.spec
        if len({self.table.find(name) for name in spec.sensitive}) < len(spec.sensitive):
            raise InputError("--sensitive names the same column twice")
        if len(spec.kinds) not in (0, 1, len(spec.sensitive)):
            raise InputError("give --kind once, or once for each --sensitive")
        kinds = (spec.kinds or ["auto"]) * len(spec.sensitive)
        attributes = list(map(self.attribute, spec.sensitive, kinds))
        given = list(map(self._given, spec.given))
        if {each.name for each in given} & {each.name for each in attributes}:
            raise InputError("--given and --sensitive name the same column")
        return NodeAttributes(attributes, self.other_ids, [*self.notes, *self.join_notes()], given)

    def _given(self, name: str) -> Attribute:
        """Where a node may have several labels, each set of labels is a class."""
        if name.casefold() not in map(str.casefold, self.table.lists):
            text = self.table.column(self._find(name))
            is_single = split_labels(text) is None or parse_numbers(text).is_not_null().mean() == 1
            if is_single and not self.row_ids.is_duplicated().any():
                return self.attribute(name, role="given")
        pairs = pl.DataFrame(self.labels(name, "given")[0], ["node", "label"], orient="row")
        sets = pairs.group_by("node").agg(pl.col("label").sort().cast(pl.String).str.join(" "))
        values = np.full(len(self.ids), np.nan)
        values[sets["node"].to_numpy()] = sets["label"].rank("dense").to_numpy()
        return Attribute(torch.from_numpy(values), True, name)

    def attribute(self, name: str, kind: str = "auto", role: str = "attribute") -> Attribute:
        """One value for each node."""
        column, matched = self._find(name), self.node_of_row >= 0
        attribute, remarks = parse_attribute(self.table, column, kind)
        rows = pl.DataFrame({"id": self.row_ids, "value": attribute.values.numpy()})
        differs = rows.select(pl.col("value") != pl.col("value").first().over("id")).to_series()
        problem = f"differs from an earlier row with the same id; {WAYS_OUT}"
        self.table.refuse(differs, column, problem)
        values = np.full(len(self.ids), np.nan)
        values[self.node_of_row[matched]] = attribute.values.numpy()[matched]
        attribute = replace(attribute, values=torch.from_numpy(values))
        if not self.spec.may_be_constant:
            check_some_vary([replace(attribute, name=f"{self.spec.path}: {attribute.name}")])
        kind = "category" if attribute.categorical else "number"
        show(self.table, {column: (role, kind, int(rows["value"].is_nan().sum()))})
        self.notes.extend([describe(attribute)] * (role in ("attribute", "given")) + remarks)
        return attribute

    def labels(self, name: str, role: str) -> tuple[np.ndarray, Sequence[str]]:
        """``[pairs, 2]`` of a node and one of its labels, from one cell or from repeated rows; and
        the labels' names."""
        lists = {key.casefold(): each for key, each in self.table.lists.items()}.get(
            name.casefold()
        )
        if lists is None:
            column = self._find(name)
            name, found = self.table.title(column), read_column(self.table, column, "categories")
            lists = (
                found.values
                if found.type == "categories"
                else self.table.column(column).str.extract_all(r"(?s).+")
            )
            kind = "categories" if (lists.list.len() > 1).any() else "category"
            show(self.table, {column: (role, kind, found.values.null_count())})
        elif lists.dtype.inner.is_nested():  # type: ignore[attr-defined]
            raise InputError(f"{self.spec.path}: {name} must hold lists of labels")
        rows = pl.DataFrame({"node": self.node_of_row, "label": lists.cast(pl.List(pl.String))})
        rows = rows.filter(pl.col("label").list.len() > 0).explode("label")
        cells = from_frame(self.spec.path, rows.select(pl.col("label").alias(name)))
        classes, remarks = parse_attribute(
            replace(cells, choices=self.spec.choices), 0, "categorical"
        )
        nodes, values = rows["node"].to_numpy(), classes.values.numpy()
        kept = (nodes >= 0) & ~np.isnan(values)
        check_some_vary(
            [replace(classes.select(torch.from_numpy(kept)), name=f"{self.spec.path}: {name}")]
        )
        pairs = np.unique(np.stack([nodes[kept], values[kept].astype(np.int64)], axis=1), axis=0)
        counts = np.bincount(pairs[:, 0])
        self.notes.append(
            f"“{name}” has {len(np.unique(pairs[:, 1])):,} labels, known for "
            f"{(counts > 0).sum():,} nodes, of which {(counts > 1).sum():,} have several."
        )
        self.notes.extend(remarks)
        return pairs, classes.labels or []

    def join_notes(self) -> list[str]:
        origin = f"the row numbers, from {self.row_ids[0]}"
        if self.id_column is not None:
            origin = f"in {self.table.title(self.id_column)}"
        absent = len(self.ids) - len(np.unique(self.node_of_row[self.node_of_row >= 0]))
        return [
            *self.table.notes,
            f"{self.spec.path.name}: {len(self.row_ids):,} rows, whose ids are {origin}. "
            f"{len(self.other_ids):,} of these ids match no node, and {absent:,} of "
            f"{len(self.ids):,} nodes have no row"
            + ("; their attribute is unknown." if absent else "."),
        ]

    def _find(self, name: str) -> int:
        column = self.table.find(name)
        if column == self.id_column:
            raise _holds_ids(self.table, column)
        return column


def read_node_attributes(spec: NodeTableSpec, ids: pl.Series, holder: Source) -> NodeAttributes:
    return read_node_table(spec, ids, holder).sensitive()


def read_node_table(
    spec: NodeTableSpec, ids: pl.Series | None, holder: Source, also: Sequence[str] = ()
) -> NodeTable:
    """``ids`` are the nodes of the file ``holder``; without them, the nodes are the table's own.

    ``also`` names the columns that will be read beside the sensitive ones.
    """
    wanted = (*spec.sensitive, *spec.given, *also)
    table, id_column = _read(spec, wanted, ids), None
    if table.cells.is_empty():
        raise InputError(f"{spec.path} has no rows")
    lists = {name.casefold() for name in table.lists}
    taken = [table.find(name) for name in wanted if name.casefold() not in lists]
    if spec.row_ids:
        table = table.without_total(0)
        table_ids, origin = row_ids(table, spec.first_row_id, ids, holder), "the row numbers"
    else:
        if spec.id_column is not None:
            id_column = table.find(spec.id_column)
        elif declared := [each for each in table.content() if table.declared(each) == "id"]:
            id_column = declared[0]
        else:
            id_column = find_id_column(table, taken, ids, holder)
        if id_column in taken:
            raise _holds_ids(table, id_column)
        table = table.without_total(id_column, ids).with_ids(id_column)
        (table_ids,), origin = table.ids(id_column), table.title(id_column)
    show(table, {} if id_column is None else {id_column: ("id", "id", 0)})

    ids = table_ids.unique(maintain_order=True) if ids is None else ids
    node_of_row = positions(table_ids, ids)
    if not (node_of_row >= 0).any():
        raise InputError(
            f"{spec.path}: no id in {origin} matches a node of {holder}; the table has "
            f"{table_ids[:3].to_list()} and the nodes are {ids[:3].to_list()} ({WAYS_OUT})"
        )
    return NodeTable(spec, table, id_column, table_ids, ids, node_of_row, [])


def _read(spec: NodeTableSpec, wanted: tuple[str, ...], ids: pl.Series | None) -> Table:
    if not is_graph_file(spec.path):
        named = (*wanted, *filter(None, [spec.id_column]))
        clues = Clues(1, named, None if spec.row_ids else ids)
        return apoc_rows(
            read_table(spec.path, spec.header, clues, spec.choices), relationships=False
        )
    graph = read_graph_file(spec.path)
    columns = [column for column in graph.node_columns if column.name != "id"]
    table = from_frame(spec.path, pl.DataFrame([graph.ids.alias("id"), *columns]), "node")
    if graph.is_target is not None and spec.sources_only:
        table = table.filter(pl.Series(~graph.is_target))
    return replace(table, choices=spec.choices)


def _holds_ids(table: Table, column: int) -> InputError:
    return InputError(
        f"{table.path}: {table.title(column)} holds the node ids, so it is no attribute; columns "
        f"count from 1, {WAYS_OUT}"
    )
