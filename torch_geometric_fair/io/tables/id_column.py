"""Which column of a node table holds the ids."""

import polars as pl

from torch_geometric_fair.io.ids import counted, counts_rows
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.table import Table, whole_floats_as_integers
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source

WAYS_OUT = "--id-column names the id column, and --row-ids serves a table that has none"


def named_id_columns(table: Table, columns: list[int]) -> list[int]:
    """Those whose name says that they hold ids, the plainest name first."""
    ranked = []
    for column in columns if table.names else []:
        name = table.title(column)
        if column in table.index or ":ID" in name:
            ranked.append((-1, column))
        elif usual.plain_name(name) in usual.NODE:
            ranked.append((usual.NODE.index(usual.plain_name(name)), column))
        elif usual.is_key_name(name) and (column == columns[0] or _is_unique(table, column)):
            ranked.append((len(usual.NODE), column))
    return [column for _, column in sorted(ranked)]


def find_id_column(table: Table, taken: list[int], ids: pl.Series | None, holder: Source) -> int:
    """``taken`` columns hold attributes, and ``ids`` are the nodes of the file ``holder``."""
    content = table.content() or [0]
    first, free = content[0], [column for column in content if column not in taken]
    named = named_id_columns(table, free)
    # Parquet's row numbers are not even stored, so nobody put ids there.
    indexes = [
        column
        for column in table.unnamed_indexes()
        if column not in table.index or not counts_rows(table.column(column))
    ]
    if ids is None:
        return next(iter([*named, *indexes]), first)

    candidates = dict.fromkeys([*named, *({first} & set(free)), *indexes])
    matches = {column: _matches(table, column, ids) for column in candidates}
    plausible = min(len(ids), len(table.cells)) / 2
    matching = [column for column in named if matches[column]]
    if matching:
        rivals = [first] if first in matches and _is_unique(table, first) else []
        order = [*rivals, *matching] if first in named else [*matching, *rivals]
        return max(order, key=matches.__getitem__)
    if not any(matches[column] for column in indexes):
        column = first if matches.get(first) or not named else named[0]
        _check_is_no_attribute(table, column, matches.get(column, 0), ids, holder)
        return column

    labels = [column for column in indexes if not counts_rows(table.column(column))]
    index = max(labels or indexes, key=matches.__getitem__)
    # Row numbers lose a tie, and other labels leave it in doubt.
    if matches.get(first, 0) >= matches[index] + bool(labels) and _is_unique(table, first):
        return first
    rivals = [column for column in named if usual.plain_name(table.title(column)) != "name"]
    rivals += [first] if matches.get(first, 0) > max(plausible, 2) else []
    if rivals and (not labels or matches[rivals[-1]] >= matches[index]):
        raise InputError(
            f"{table.path}: cannot tell whether the ids of {holder} are the unnamed "
            f"{table.title(index)} or {table.title(rivals[-1])}; pass --id-column "
            f"{table.number(index)} or --id-column {table.number(rivals[-1])}"
        )
    if not labels and (matches[index] < plausible or _is_off_by_one(table.column(index), ids)):
        raise InputError(
            f"{table.path}: {table.title(index)} numbers the rows from {table.cells[0, index]}, "
            f"which does not fit the ids of {holder}; {WAYS_OUT}"
        )
    return index


def row_ids(table: Table, first: int | None, ids: pl.Series | None, holder: Source) -> pl.Series:
    """Numbers the rows from 0 or from 1, as the nodes of ``holder`` are."""
    count = len(table.cells)
    if ids is None:
        return counted(count, first or 0)
    has_gaps = table.lines[-1] - table.lines[0] >= count
    if has_gaps and not any(ids.is_in(counted(count, start).implode()).all() for start in (0, 1)):
        raise InputError(
            f"{table.path} has empty rows, and fewer others than {holder} has nodes, so "
            "--row-ids cannot number them; write NA in a row that stands for a node"
        )
    if first is None and ("0" in ids) == (str(count) in ids):
        raise InputError(
            f"cannot tell whether {holder} numbers the {count:,} rows of {table.path} from 0 or "
            "from 1; if its ids are row numbers, pass --first-row-id"
        )
    return counted(count, int("0" not in ids) if first is None else first)


def _is_unique(table: Table, column: int) -> bool:
    return table.column(column).is_unique().all()


def _matches(table: Table, column: int, ids: pl.Series) -> int:
    return int(ids.is_in(whole_floats_as_integers(table.column(column)).implode()).sum())


def _is_off_by_one(numbers: pl.Series, ids: pl.Series) -> bool:
    other = counted(len(numbers), 1 - int(numbers[0]))
    return ids.is_in(other.implode()).sum() > ids.is_in(numbers.implode()).sum()


def _check_is_no_attribute(
    table: Table, column: int, matches: int, ids: pl.Series, holder: Source
) -> None:
    """A first column of small numbers matches some of the nodes 0, 1, 2, ... by chance."""
    rows = len(table.cells)
    if not 0 < matches < min(len(ids), rows) / 2:
        return
    are_row_numbers = ids.is_in(counted(rows + 1).implode()).all()
    if are_row_numbers or 10 * table.column(column).n_unique() < rows:
        raise InputError(
            f"{table.path}: {table.title(column)} does not look like ids, as its {rows:,} rows "
            f"match only {matches:,} nodes of {holder}; {WAYS_OUT}"
        )
