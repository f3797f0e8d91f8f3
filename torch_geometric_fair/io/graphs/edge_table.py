"""Any table of edges, adjacency list or matrix as a table with a row for each edge."""

import re
from dataclasses import dataclass, replace

import polars as pl

from torch_geometric_fair.io.graphs import adjacency
from torch_geometric_fair.io.graphs.edge_columns import EdgeColumns, find_edge_columns
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.header import Clues, settle_header
from torch_geometric_fair.io.tables.neo4j import apoc_rows
from torch_geometric_fair.io.tables.rows import RaggedError, as_rows
from torch_geometric_fair.io.tables.splitting import read_lines
from torch_geometric_fair.io.tables.table import Table, is_typed
from torch_geometric_fair.io.tables.typed_files import read_typed
from torch_geometric_fair.utils.errors import EmptyError, InputError
from torch_geometric_fair.utils.sources import InMemory

_KEY = r"""['"]([^'"]{1,100})['"]: """
_MAX_KEYS = 50


@dataclass(frozen=True)
class EdgeTable:
    table: Table
    columns: EdgeColumns
    # Nodes that the file lists as sources and as targets, even if they have no edge.
    sources: pl.Series | None = None
    targets: pl.Series | None = None


def read_edge_table(spec: EdgeListSpec) -> EdgeTable:
    path, layout = spec.path, spec.layout or (spec.source_column and "pairs")
    sources = targets = None
    if isinstance(path, InMemory) or is_typed(path):
        table = read_typed(path, spec.choices)
    else:
        lines = read_lines(path, spec.choices.encoding)
        if layout == "lists" or (not layout and adjacency.is_adjacency_list(path, lines)):
            (table, sources), layout = adjacency.from_adjacency_list(path, lines), "lists"
        else:
            try:
                table = as_rows(path, lines, spec.choices)
            except RaggedError as error:
                raise InputError(f"{error}; adjacency lists need --edges-layout lists") from None
        del lines

    if layout in (None, "matrix"):
        matrix = adjacency.as_matrix(table, spec.header, layout == "matrix")
        if matrix is not None or layout:
            table, sources, targets = adjacency.from_matrix(matrix or table)
    table = settle_header(table, spec.header, Clues(2, spec.named_columns))
    table = _with_dicts_as_columns(apoc_rows(table, relationships=True), spec)
    if table.width < 2:
        raise InputError(
            f"{path} has one column; an edge list needs two, separated by commas, semicolons, "
            "tabs, bars or spaces"
        )
    if table.cells.is_empty():
        raise EmptyError(f"{path}: the graph is empty, it has no edges")
    table = replace(table, choices=spec.choices)
    columns = find_edge_columns(table, spec)
    table = table.without_total(columns.source, table.column(columns.target))
    return EdgeTable(table.with_ids(columns.source, columns.target), columns, sources, targets)


def _with_dicts_as_columns(table: Table, spec: EdgeListSpec) -> Table:
    """networkx writes ``1 2 {'weight': 3}``. The text is searched, and never evaluated."""
    if table.width != 3 or table.cells.is_empty() or not table.cells[0, 2].startswith("{"):
        return table
    dicts = table.column(2)
    table.refuse(~dicts.str.contains(r"^\{.*\}$"), 2, "is not a dict, as in other rows")
    dicts = dicts.str.slice(1).str.replace_all(r"\{[^{}]*\}", "0")  # without inner ones
    # Texts are taken whole, so that what looks like a key inside one is none.
    items = dicts.str.extract_all(rf"""{_KEY}('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,}}]*)""")
    keys = (
        items.filter(items.list.len() > 0).explode().str.extract(_KEY).unique(maintain_order=True)
    )
    names, notes = [table.title(0), table.title(1)], [*table.notes]
    cells = table.cells[:, :2]
    for key in keys.head(_MAX_KEYS):
        item = items.list.eval(
            pl.element().filter(pl.element().str.contains(f"^.{re.escape(key)}.: "))
        )
        value = item.list.first().str.replace(_KEY, "").str.replace(r"^np\.\w+\((.*)\)$", "${1}")
        is_weight = usual.plain_name(key) in usual.WEIGHT or key == spec.weight_column
        if is_weight and spec.weighted and value.has_nulls():
            notes.append(f"{table.path.name}: {value.null_count():,} edges without {key} weigh 1.")
        value = value.fill_null("1" if is_weight else "").str.strip_chars("'\" ")
        cells = cells.with_columns(value.alias(str(cells.width)))
        names.append(key)
    return replace(table, names=names, cells=cells, notes=notes, names_are_comment=False)
