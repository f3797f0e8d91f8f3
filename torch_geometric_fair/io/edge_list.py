from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from torch_geometric_fair.io.table import (
    SOURCE_NAMES,
    TARGET_NAMES,
    HeaderChoice,
    Table,
    parse_numbers,
    plain_name,
    read_table,
)
from torch_geometric_fair.utils.errors import InputError

_WEIGHT_NAMES = ("weight", "weights", "edgeweight", "w")


@dataclass(frozen=True)
class EdgeList:
    ids: pl.Series  # in order of first appearance
    index: np.ndarray  # [2, num_edges]
    weight: np.ndarray | None
    notes: list[str]


def positions(values: pl.Series, ids: pl.Series) -> np.ndarray:
    """The place of each value among the distinct ``ids``, or -1."""
    places = pl.int_range(len(ids), eager=True)
    found = values.replace_strict(ids, places, default=-1, return_dtype=pl.Int64)
    return found.to_numpy(writable=True)


def read_edge_list(
    path: Path, header: HeaderChoice, weight_column: str | None = None, weighted: bool = True
) -> EdgeList:
    table = read_table(path, header, id_columns=2)
    if table.width < 2:
        raise InputError(
            f"{path} has one column; an edge list needs two, separated by commas, semicolons, "
            "tabs, bars or spaces"
        )
    if table.cells.is_empty():
        raise InputError(f"{path}: the graph is empty, it has no edges")

    ends = _end_columns(table)
    source, target = table.ids(*ends)
    both = pl.concat([source, target]).gather(np.arange(2 * len(source)).reshape(2, -1).T.ravel())
    ids = both.unique(maintain_order=True)
    index = np.ascontiguousarray(positions(both, ids).reshape(-1, 2).T)

    others = [column for column in range(table.width) if column not in ends]
    column = _weight_column(table, others, weight_column) if weighted else None
    notes = [
        f"{path.name}: {len(source):,} edges from {table.title(ends[0])} to "
        f"{table.title(ends[1])}, among {len(ids):,} nodes; "
        + ("no weights." if column is None else f"weights from {table.title(column)}.")
    ]
    if column is None:
        if weighted and any((table.cells.to_series(other) != "").any() for other in others):
            notes.append(f"{path.name}: other columns are ignored; --weight-column names weights.")
        return EdgeList(ids, index, None, notes)
    weight = table.numbers(column)
    table.refuse(weight < 0, column, "is a negative weight")
    return EdgeList(ids, index, weight.to_numpy(writable=True), notes)


def _named(table: Table, names: tuple[str, ...]) -> list[int]:
    return [i for i, name in enumerate(table.names or []) if plain_name(name) in names]


def _end_columns(table: Table) -> tuple[int, int]:
    sources, targets = _named(table, SOURCE_NAMES), _named(table, TARGET_NAMES)
    if len(sources) == len(targets) == 1:
        return sources[0], targets[0]
    has_row_numbers = table.width > 2 and table.names is not None and table.names[0] == ""
    return (1, 2) if has_row_numbers else (0, 1)


def _weight_column(table: Table, others: list[int], wanted: str | None) -> int | None:
    if wanted is not None:
        column = table.find(wanted)
        if column not in others:
            raise InputError(f"{table.path}: {table.title(column)} holds node ids, not weights")
        return column
    if table.names is not None:
        return next((column for column in _named(table, _WEIGHT_NAMES) if column in others), None)
    has_numbers = table.width == 3 and parse_numbers(table.cells.to_series(2)).is_not_null().any()
    return 2 if has_numbers else None
