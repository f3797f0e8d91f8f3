"""Rows with their header settled, and columns by name or number."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.rows import Rows, is_parquet, read_rows
from torch_geometric_fair.utils.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?", "unknown")
SOURCE_NAMES = ("source", "src", "from", "head", "u", "start")
TARGET_NAMES = ("target", "dst", "dest", "destination", "to", "tail", "v", "end")
_ID_NAMES = ("id", "node", "name", "user", "vertex", "item", "entity")
# Three zeros could be thousands.
_FLOAT_ENDING = r"[.,](0{1,2}|0{4,})|([.,]\d+)?[eE]\+\d+"
_MAX_TITLE_ROWS = 5
_SAMPLE_ROWS = 1000
_SAMPLE_COLUMNS = 50


def plain_name(name: str) -> str:
    """``'# Source_Id'`` and ``'source'`` name the same thing."""
    return re.sub(r"(?<=.)(node)?(id)?$", "", re.sub(r"[\W_]", "", name.casefold()), count=1)


def parse_numbers(column: pl.Series) -> pl.Series:
    """Null where a cell is no number. A comma may be the decimal mark."""
    return column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str] | None
    cells: pl.DataFrame
    lines: pl.Series

    @property
    def width(self) -> int:
        return self.cells.width

    def where(self, row: int) -> str:
        return f"{self.path}, {'row' if is_parquet(self.path) else 'line'} {self.lines[row]}"

    def title(self, column: int) -> str:
        return (self.names and self.names[column]) or f"column {column + 1}"

    def find(self, wanted: str) -> int:
        """A column by its name, in any letter case, or else by its number, counted from 1."""
        for fold in (str, str.casefold):
            hits = [i for i, n in enumerate(self.names or []) if fold(n) == fold(wanted.strip())]
            if len(hits) > 1:
                raise InputError(f"{self.path} has several columns {wanted!r}; give a number")
            if hits:
                return hits[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        known = f"it has no header, so give a number from 1 to {self.width}"
        if self.names:
            listed = ", ".join(self.names[:20]) + (", ..." if self.width > 20 else "")
            known = f"its columns, numbered from 1, are: {listed}"
        raise InputError(f"{self.path} has no column {wanted!r}; {known}")

    def ids(self, *columns: int) -> list[pl.Series]:
        """Ids are opaque text, unless all are whole numbers and some are written as floats."""
        found = [self.cells.to_series(column) for column in columns]
        for column, ids in zip(columns, found, strict=True):
            self.refuse(ids == "", column, "is empty")
            self.refuse(ids.str.contains("\n", literal=True), column, "holds a line break")
        return [_whole_floats_as_integers(ids) for ids in found]

    def numbers(self, column: int, known: pl.Series | None = None) -> pl.Series:
        """Finite numbers, and null outside ``known``."""
        text = self.cells.to_series(column)
        if known is not None:
            text = text.set(~known, None)
        numbers = parse_numbers(text)
        is_bad = text.is_not_null() & ~numbers.is_finite().fill_null(False)
        self.refuse(is_bad, column, "is not a finite number")
        commas = text.str.contains(",", literal=True)
        could_be_thousands = text.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")
        if could_be_thousands.sum() == commas.sum() or text.str.contains(".", literal=True).any():
            self.refuse(commas, column, "has a comma that may mark decimals or thousands; drop it")
        return numbers

    def refuse(self, is_bad: pl.Series, column: int, problem: str) -> None:
        if is_bad.any():
            row = is_bad.arg_true()[0]
            value = self.cells[row, column]
            shown = f" ({value[:40]!r})" if value else ""
            raise InputError(f"{self.where(row)}: {self.title(column)}{shown} {problem}")


def _whole_floats_as_integers(ids: pl.Series) -> pl.Series:
    if ids.str.contains(r"^\d+$").all() or not ids.str.contains(rf"^\d+({_FLOAT_ENDING})?$").all():
        return ids
    is_float = ~ids.str.contains(r"^\d+$")
    numbers = parse_numbers(ids.set(~is_float, None))
    if not ((numbers == numbers.floor()) & (numbers < 2**53)).all():
        return ids
    return numbers.cast(pl.Int64).cast(pl.String).zip_with(is_float, ids)


@dataclass(frozen=True)
class HeaderChoice:
    """What the user said about a header."""

    forced: bool | None = None
    if_in_doubt: bool | None = None


def read_table(
    path: Path,
    header: HeaderChoice,
    *,
    id_columns: int = 1,
    wanted: tuple[str, ...] = (),
    known_ids: pl.Series | None = None,
) -> Table:
    """Reads a table whose first ``id_columns`` columns usually hold ids.

    The names of ``wanted`` columns, and ``known_ids`` from another file, help to spot a header.
    """
    rows = read_rows(path)
    if rows.names is not None:
        return Table(path, rows.names, rows.cells, rows.lines)
    if rows.cells.is_empty():
        raise InputError(f"{path} is empty")

    names = {name.strip().casefold() for name in wanted if not name.isdecimal()}
    has_header = header.forced
    if has_header is not False:
        rows = _without_titles(rows, names, id_columns)
    if has_header is None:
        has_header = _has_header(rows.cells, names, id_columns, known_ids)
    if has_header is None:
        has_header = header.if_in_doubt
    if rows.titles and not has_header:
        line, row = rows.titles[0]
        raise InputError(
            f"{path}, line {line}: found {len(row)} fields where other rows have "
            f"{rows.cells.width}; if it is a title, remove it"
        )
    if has_header is None:
        raise InputError(
            f"{path}, line {rows.lines[0]}: cannot tell whether {list(rows.cells.row(0)[:4])} is a "
            "header; pass --header or --no-header"
        )
    if has_header:
        return Table(path, list(rows.cells.row(0)), rows.cells[1:], rows.lines[1:])
    return Table(path, None, rows.cells, rows.lines)


def _is_named_header(cells: pl.DataFrame, wanted: set[str], id_columns: int) -> bool:
    """Whether the first row holds names that we know, which do not come again as values."""
    first = cells.row(0)
    usual = {*SOURCE_NAMES, *TARGET_NAMES, *_ID_NAMES}
    named = [
        column
        for column, cell in enumerate(first)
        if cell.casefold() in wanted or plain_name(re.sub(r"[12]$|[_ ][abAB]$", "", cell)) in usual
    ]
    body = cells[1:, : max(id_columns, 1)]
    fresh = [
        column
        for column in named
        if not any((values == first[column]).any() for values in (*body, cells[1:, column]))
    ]
    return len(fresh) >= min(id_columns, cells.width)


def _without_titles(rows: Rows, wanted: set[str], id_columns: int) -> Rows:
    """Skips titles as wide as the table, which is how spreadsheets save them."""
    for start in range(min(_MAX_TITLE_ROWS, len(rows.cells) - 1)):
        filled = sum(cell != "" for cell in rows.cells.row(start))
        if filled > 1 and _is_named_header(rows.cells[start:], wanted, id_columns):
            above = [(rows.lines[i], list(rows.cells.row(i))) for i in range(start)]
            if all(_could_be_title(row, rows.cells[start:]) for _, row in above):
                return replace(rows, cells=rows.cells[start:], lines=rows.lines[start:])
    return rows


def _could_be_title(row: list[str], table: pl.DataFrame) -> bool:
    filled = [cell for cell in row if cell]
    comes_again = any(column.is_in(filled).any() for column in table[:, :_SAMPLE_COLUMNS])
    return not comes_again and parse_numbers(pl.Series(filled[:1])).is_null().all()


def _has_header(
    cells: pl.DataFrame, wanted: set[str], id_columns: int, known_ids: pl.Series | None
) -> bool | None:
    """``None`` when there is evidence both ways, or none."""
    if _is_named_header(cells, wanted, id_columns):
        return True
    first, body = cells.row(0), cells[1:, :_SAMPLE_COLUMNS]
    first_ids = list(first[:id_columns])
    if known_ids is not None and known_ids.is_in(first_ids).any():
        return False
    is_number = parse_numbers(pl.Series(first)).is_not_null()
    if first[:3] == ("0", "1", "2") or first[0] == "":  # as pandas writes unnamed columns
        return None if first[0] else True

    for_header = for_data = False
    for column, values in enumerate(body):
        if first[column].casefold() in MISSING and column >= id_columns:
            continue
        sample = values[:_SAMPLE_ROWS].filter(
            ~values[:_SAMPLE_ROWS].str.to_lowercase().is_in(MISSING)
        )
        if len(sample) and parse_numbers(sample).is_not_null().all() and not is_number[column]:
            for_header = True
        elif column < id_columns:
            for_data |= is_number[column] or values.is_in(first_ids).any()
            for_data |= _is_numbered_like(first[column], sample)
        else:
            for_data |= (values == first[column]).any()
    return None if for_header == for_data else for_header


def _is_numbered_like(cell: str, others: pl.Series) -> bool:
    """``u17`` above ``u3`` is data."""
    pattern = re.sub(r"\d+", "0", cell)
    return "0" in pattern and (others.str.replace_all(r"\d+", "0") == pattern).any()
