"""Whether the first row of a table is a header."""

import re
from dataclasses import dataclass, replace

import polars as pl

from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.rows import read_rows
from torch_geometric_fair.io.tables.spreadsheet import unescaped
from torch_geometric_fair.io.tables.table import (
    MISSING,
    Table,
    holds_fractions,
    holds_numbers,
    parse_numbers,
)
from torch_geometric_fair.utils.errors import EmptyError, InputError
from torch_geometric_fair.utils.sources import Source

MAX_TITLE_ROWS = 5
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 1000, 50
_DEFAULT_PREFIXES = ("", "V", "X", "column_", "Column", "col", "_c")
_ID_NAMES = {*usual.SOURCE, *usual.TARGET, *usual.NODE}
_EDGE_NAMES = {*_ID_NAMES, *usual.USER, *usual.ITEM}


@dataclass(frozen=True)
class HeaderChoice:
    """What the user said about a header."""

    forced: bool | None = None
    if_in_doubt: bool | None = None


@dataclass(frozen=True)
class Clues:
    """What helps to spot a header."""

    id_columns: int = 1  # so many columns, usually the first, hold ids
    wanted: tuple[str, ...] = ()  # the columns that the user named
    known_ids: pl.Series | None = None  # from another file

    def wants(self, cell: str) -> bool:
        wanted = {usual.loose(name) for name in self.wanted if not name.isdecimal()}
        return not wanted.isdisjoint({usual.loose(cell), usual.loose(usual.without_type(cell))})

    def knows(self, cell: str) -> bool:
        names = _EDGE_NAMES if self.id_columns > 1 else _ID_NAMES
        return self.wants(cell) or usual.stem(cell) in names or ":ID" in cell


def read_table(
    path: Source, header: HeaderChoice, clues: Clues | None = None, choices: Choices | None = None
) -> Table:
    return settle_header(read_rows(path, False, choices), header, clues or Clues())


def settle_header(table: Table, header: HeaderChoice, clues: Clues) -> Table:
    if table.names is not None:
        return table
    if table.cells.is_empty():
        raise EmptyError(f"{table.path} is empty")
    has_header = header.forced
    if has_header is not False:
        table = _without_titles(table, clues)
        if not _is_named_header(table.cells, clues):
            if names := short_header(table, clues, has_header is None and header.if_in_doubt):
                return replace(table, names=names)
            if has_header is None and (names := _commented_header(table, clues)):
                return replace(table, names=names, names_are_comment=True)
    if has_header is None:
        has_header = _has_header(table.cells, clues)
    if has_header is None:
        has_header = header.if_in_doubt
    for line, row in table.titles if has_header is False else ():
        found = f"line {line}: found {len(row)} fields where other rows have {table.width}"
        if 2 * len(row) >= table.width:
            raise InputError(f"{table.path}, {found}; if it is a title, remove it")
        table = replace(table, notes=[*table.notes, f"{table.path.name}, {found}; it is a title."])
    if has_header is None:
        raise doubt(table)
    return with_header(table) if has_header else without_header(table, header.forced)


def doubt(table: Table) -> InputError:
    first = [cell[:40] for cell in table.cells.row(0)[:4]]
    return InputError(
        f"{table.where(0)}: cannot tell whether {first} is a header; pass --header or --no-header"
    )


def with_header(table: Table, row: int = 0) -> Table:
    names, start = list(table.cells.row(row)), row + 1
    cells = unescaped(names, table.cells[start:])
    return replace(table, names=names, cells=cells, lines=table.lines[start:])


def without_header(table: Table, forced: bool | None) -> Table:
    if forced is False or table.cells.row(0) != tuple(map(str, range(table.width))):
        return table
    note = (
        f"{table.path.name}: line {table.lines[0]} is taken as data. If it is pandas' header, "
        "say so with this file's header flag."
    )
    return replace(table, notes=[*table.notes, note])


def short_header(table: Table, clues: Clues, is_said: bool | None = None) -> list[str] | None:
    """R's write.table gives the column of row labels no name, not even an empty one."""
    if not table.titles or len(names := table.titles[-1][1]) != table.width - 1:
        return None
    patterns = {usual.number_pattern(name) for name in names}
    is_series = len(names) > 1 and len(patterns) == 1 and re.fullmatch(r"\D+0", patterns.pop())
    is_header = is_said or table.has_quoted_title or is_series or any(map(clues.knows, names))
    return ["", *names] if is_header and table.column(0).is_unique().all() else None


def is_numbered_header(cells: pl.DataFrame) -> bool:
    """Whether the first row ends in pandas' 0, 1, 2 or R's V1, V2, V3, unlike the rows below."""
    first, body = cells.row(0), cells[1 : 1 + _SAMPLE_ROWS]
    for start in range(min(3, cells.width - 1) if len(body) else 0):
        prefix, count = re.sub(r"[01]$", "", first[start]), cells.width - start
        runs = [tuple(f"{prefix}{i + k}" for i in range(count)) for k in (0, 1)]
        if prefix in _DEFAULT_PREFIXES and first[start:] in runs[: 2 if prefix or start else 1]:
            columns = body[:, start : start + _SAMPLE_COLUMNS]
            if prefix:
                return not any(each.str.contains(rf"^{prefix}\d+$").any() for each in columns)
            words = (parse_numbers(each).is_null().all() and each[0] != "" for each in columns)
            return any(words) or sum(map(holds_fractions, columns)) > 1
        if parse_numbers(pl.Series([first[start]]))[0] is not None:
            break
    return False


def _commented_header(table: Table, clues: Clues) -> list[str] | None:
    """SNAP and numpy.savetxt name the columns in the last comment."""
    line = table.comments[-1].strip().lstrip("#% ") if table.comments else ""
    names = [
        name.strip() for name in re.split(r"[,;\t|]" if re.search("[,;\t|]", line) else " +", line)
    ]
    is_header = len(names) == table.width and sum(map(clues.knows, names)) >= clues.id_columns
    if is_header and not table.titles and _has_header(table.cells, clues) is not True:
        return names
    return None


def _is_named_header(cells: pl.DataFrame, clues: Clues) -> bool:
    """Whether the first row holds names that we know, which are not like the values below."""
    first = cells.row(0)
    named = [column for column, cell in enumerate(first) if clues.knows(cell)]
    if len(named) < min(clues.id_columns, cells.width):
        return False
    numbers = parse_numbers(pl.Series(first)).drop_nulls()
    is_sure = any(clues.wants(first[i]) or first[i].casefold() == "id" for i in named)
    if not is_sure and (_has_known_id(first, clues) or (numbers % 1 != 0).any()):
        return False
    if not is_sure and len(numbers) and not is_numbered_header(cells):
        return False
    ids = cells[1:, : clues.id_columns]
    fresh = [
        column
        for column in named
        if not any((values == first[column]).any() for values in (*ids, cells[1:, column]))
        and (is_sure or not _is_numbered_like(first[column], cells[1:_SAMPLE_ROWS, column]))
    ]
    return len(fresh) >= min(clues.id_columns, cells.width)


def _without_titles(table: Table, clues: Clues) -> Table:
    """Skips titles as wide as the table, which is how spreadsheets save them."""
    cells = table.cells
    for start in range(min(MAX_TITLE_ROWS, len(cells) - 1)):
        if (
            sum(cell != "" for cell in cells.row(start)) > 1
            and _is_named_header(cells[start:], clues)
            and all(_could_be_title(cells.row(i), cells[start:]) for i in range(start))
        ):
            return replace(table, cells=cells[start:], lines=table.lines[start:])
    return table


def _could_be_title(row: tuple[str, ...], cells: pl.DataFrame) -> bool:
    filled = [cell for cell in row if cell]
    comes_again = any(column.is_in(filled).any() for column in cells[:, :_SAMPLE_COLUMNS])
    return not comes_again and parse_numbers(pl.Series(filled[:1])).is_null().all()


def _has_known_id(first: tuple[str, ...], clues: Clues) -> bool:
    return clues.known_ids is not None and clues.known_ids.is_in(first[: clues.id_columns]).any()


def _has_header(cells: pl.DataFrame, clues: Clues) -> bool | None:
    """``None`` when there is evidence both ways, or none."""
    first, body = cells.row(0), cells[1:, :_SAMPLE_COLUMNS]
    if _is_named_header(cells, clues) or first[0] in ("", "Unnamed: 0"):
        return True
    if is_numbered_header(cells):
        return True
    if first[:3] == ("0", "1", "2") and not _has_known_id(first, clues):
        return None  # as pandas writes unnamed columns
    if _has_known_id(first, clues):
        return False

    first_ids, numbers = first[: clues.id_columns], parse_numbers(pl.Series(first))
    if first[0].startswith(("#", "%")) and numbers.is_not_null().any():
        return False  # a hashtag
    for_header, for_data = False, (numbers % 1 != 0).any()
    for column, values in enumerate(body):
        if first[column].casefold() in MISSING and column >= clues.id_columns:
            continue
        if holds_numbers(values) and numbers[column] is None:
            for_header = True
        elif column < clues.id_columns:
            for_data |= numbers[column] is not None or values.is_in(first_ids).any()
            for_data |= _is_numbered_like(first[column], values[:_SAMPLE_ROWS])
        else:
            for_data |= (values == first[column]).any()
    if not for_header and clues.id_columns > 1:
        for_data |= numbers.is_not_null().any()  # a weight
    return None if for_header == for_data else for_header


def _is_numbered_like(cell: str, others: pl.Series) -> bool:
    """``u17`` above ``u3`` is data."""
    pattern = usual.number_pattern(cell)
    return "0" in pattern and (others.str.replace_all(r"\d+", "0") == pattern).any()
