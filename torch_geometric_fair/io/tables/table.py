"""Cells of text, with their columns by name or number."""

import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.ids import unified
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.names import is_index_name, loose, without_type
from torch_geometric_fair.io.unpacking import format_suffix
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.lazy import lazy_property
from torch_geometric_fair.utils.sources import Source

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?", "unknown")
TYPED_FILES = (".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm", ".xls", ".ods")
MAX_FIELD = 131_072
MAX_NUMBER = 1e30  # sums of these still fit a float32
_TOTAL = r"(?i)((grand )?totals?|sum(me)?|gesamt(ergebnis)?|totale|totaal|total général):?"
# Three zeros could be thousands.
_FLOAT_ENDING = r"[.,](0{1,2}|0{4,})|([.,]\d+)?[eE]\+\d+"


def is_typed(source: Path) -> bool:
    """Whether a library gives its cells, so that they need no splitting."""
    return format_suffix(source) in TYPED_FILES


def parse_numbers(column: pl.Series) -> pl.Series:
    """Null where a cell is no number. A comma may be the decimal mark."""
    return column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def holds_numbers(column: pl.Series) -> bool:
    """Whether the first cells are numbers, but for missing ones."""
    sample = column.head(1000)
    sample = sample.filter(~sample.str.to_lowercase().is_in(MISSING))
    return len(sample) > 0 and parse_numbers(sample).null_count() == 0


def holds_fractions(column: pl.Series) -> bool:
    """Whether most cells are numbers that are not whole, as ids hardly are."""
    return 2 * (parse_numbers(column) % 1 != 0).sum() > len(column)


@dataclass(frozen=True)
class Table:
    path: Source
    names: list[str] | None
    cells: pl.DataFrame  # stripped text; an empty cell is ""
    lines: pl.Series
    unit: str = "line"  # what ``lines`` counts
    titles: list[tuple[int, list[str]]] = field(default_factory=list)  # narrow rows at the top
    has_quoted_title: bool = False  # the last of them, which R's headers are
    names_are_comment: bool = False
    comments: list[str] = field(default_factory=list)  # those at the top
    lists: dict[str, pl.Series] = field(default_factory=dict)  # Parquet's columns of lists
    index: tuple[int, ...] = ()  # the columns that Parquet declares to be pandas' index
    notes: list[str] = field(default_factory=list)
    choices: Choices = field(default_factory=Choices)

    @property
    def width(self) -> int:
        return self.cells.width

    @property
    def has_header(self) -> bool:
        """Names from a comment may be prose, so they prove less."""
        return self.names is not None and not self.names_are_comment

    def column(self, number: int) -> pl.Series:
        return self.cells.to_series(number)

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def title(self, column: int) -> str:
        return (self.names and self._titles[column]) or f"column {column + 1}"

    @lazy_property
    def _titles(self) -> list[str]:
        """Columns that share a name, and differ, are numbered."""
        names = self.names or []
        counts = Counter(name for column, name in enumerate(names) if not self.is_repeat(column))
        places = {name: count(1) for name in counts}
        return [f"{n} ({next(places[n])})" if n and counts[n] > 1 else n for n in names]

    @lazy_property
    def _first_of(self) -> dict[str, int]:
        return {name: column for column, name in reversed([*enumerate(self.names or [])])}

    def is_repeat(self, column: int) -> bool:
        """Whether an earlier column has the same name and the same cells."""
        first = self._first_of[self.names[column]] if self.names else column
        return first != column and self.column(first).equals(self.column(column))

    def declared(self, column: int) -> str | None:
        """Its ``--column-type``."""
        return self._declared.get(column)

    @lazy_property
    def _declared(self) -> dict[int, str]:
        found = {}
        for key, kind in self.choices.types.items():
            name = key.removeprefix(f"{self.path.name}:")
            if name != key or self.path == self.choices.main or not key.lstrip("@").isdecimal():
                with suppress(InputError):  # it is in another table
                    found[self.find(name)] = kind
                    self.choices.found.add(key)
        return found

    def key(self, column: int) -> str:
        """What a user types to name this column in ``--column-type``."""
        if self.names and self.names[column]:
            return shlex.quote(self.title(column))
        return shlex.quote(
            f"{self.path.name}:" * (self.path != self.choices.main) + self.number(column)
        )

    def listed(self, columns: list[int]) -> str:
        return ", ".join(map(self.title, columns[:20])) + (", ..." if len(columns) > 20 else "")

    def filter(self, rows: pl.Series) -> "Table":
        lists = {name: column.filter(rows) for name, column in self.lists.items()}
        return replace(
            self, cells=self.cells.filter(rows), lines=self.lines.filter(rows), lists=lists
        )

    def unnamed_indexes(self) -> list[int]:
        """The columns in which pandas and R save row labels."""
        names = enumerate(self.names or [])
        return [i for i, name in names if is_index_name(name, i) and _labels(self.column(i), name)]

    def content(self) -> list[int]:
        """All columns but row labels, and the empty ones that a trailing separator makes."""
        indexes, last = self.unnamed_indexes(), self.width
        while last and not (self.names and self.names[last - 1]) and self.is_empty(last - 1):
            last -= 1
        return [column for column in range(last) if column not in indexes]

    def is_empty(self, column: int) -> bool:
        return (self.column(column) == "").all()

    def find(self, wanted: str) -> int:
        """A column by its name, in any letter case, or else by its number, counted from 1."""
        plain = list(map(loose, [wanted, *(self.names or [])]))
        for forms in ([wanted.strip(), *self._titles], plain, list(map(without_type, plain))):
            name = forms[0]
            hits = [i for i, each in enumerate(forms[1:]) if each == name and not self.is_repeat(i)]
            if len(hits) > 1 and name:
                raise InputError(f"{self.path} has several columns {wanted!r}; give a number")
            if hits and name:
                return hits[0]
        number = wanted.removeprefix("@")  # @1 is a number even if a column is named 1
        if re.fullmatch(r"\d{1,9}", number) and 1 <= int(number) <= self.width:
            return int(number) - 1
        known = f"it has no header, so give a number from 1 to {self.width}"
        if self.names:
            known = f"its columns, numbered from 1, are: {self.listed([*range(self.width)])}"
        raise InputError(f"{self.path} has no column {wanted!r}; {known}")

    def number(self, column: int) -> str:
        """What a user types to choose this column by its number."""
        return f"{'@' * (str(column + 1) in (self.names or []))}{column + 1}"

    def text(self, column: int) -> pl.Series:
        """Cells that name something."""
        text = self.column(column)
        self.refuse(text == "", column, "is empty")
        self.refuse(text.str.contains("\n", literal=True), column, "holds a line break")
        return text

    def ids(self, *columns: int) -> list[pl.Series]:
        """Ids are opaque text, unless all are whole numbers and some are written as floats."""
        ids = unified(pl.concat(whole_floats_as_integers(self.text(column)) for column in columns))
        return [
            ids.slice(place * len(self.cells), len(self.cells)) for place in range(len(columns))
        ]

    def with_ids(self, *columns: int) -> "Table":
        """Without the rows that lack one, which a note counts."""
        is_named = self.cells.select(pl.all_horizontal(pl.nth(columns) != "")).to_series()
        return self.skipping(~is_named, f"have no {' or no '.join(map(self.title, columns))}")

    def without_total(self, column: int, others: pl.Series | None = None) -> "Table":
        """A spreadsheet's last row may sum the rest. A name that occurs again, here or among
        ``others``, is somebody's."""
        names = self.column(column)
        if len(names) < 2 or not re.fullmatch(_TOTAL, last := names[-1]):
            return self
        if (names == last).sum() > 1 or (others is not None and last in others):
            return self
        return self.skipping(names == last, "hold a total")

    def skipping(self, rows: pl.Series, reason: str) -> "Table":
        if not rows.any():
            return self
        if rows.all():
            raise InputError(f"{self.path}: all rows {reason}")
        note = (
            f"{self.path.name}: {rows.sum():,} rows {reason}, and are skipped; the first is "
            f"{self.unit} {self.lines.filter(rows)[0]}."
        )
        return replace(self.filter(~rows), notes=[*self.notes, note])

    def numbers(self, column: int, known: pl.Series | None = None) -> pl.Series:
        """Finite numbers, and null outside ``known``."""
        text = self.column(column)
        if known is not None:
            text = text.set(~known, None)
        numbers = parse_numbers(text)
        is_bad = text.is_not_null() & ~numbers.is_finite().fill_null(False)
        self.refuse(is_bad, column, "is not a finite number")
        self.refuse(numbers.abs() > MAX_NUMBER, column, f"is beyond the limit of ±{MAX_NUMBER:g}")
        commas = text.str.contains(",", literal=True)
        if commas.any():
            could_be_thousands = text.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")
            if could_be_thousands.sum() == commas.sum() or text.str.contains(r"\.").any():
                problem = "has a comma that may mark decimals or thousands; drop it"
                self.refuse(commas, column, problem)
        return numbers

    def refuse(self, is_bad: pl.Series, column: int, problem: str) -> None:
        if is_bad.any():
            row = is_bad.arg_true()[0]
            value = self.cells[row, column]
            shown = f" ({value[:40]!r})" if value else ""
            raise InputError(f"{self.where(row)}: {self.title(column)}{shown} {problem}")

    def check_field_lengths(self) -> None:
        longest = self.cells.select(pl.all().str.len_bytes().max().fill_null(0))
        for column, length in enumerate(longest.row(0) if self.width else ()):
            if length > MAX_FIELD:
                is_long = self.column(column).str.len_chars() > MAX_FIELD
                self.refuse(
                    is_long, column, f"is longer than the limit of {MAX_FIELD:,} characters"
                )


def from_frame(path: Source, frame: pl.DataFrame, unit: str = "row") -> Table:
    """Typed columns as text. Those that have no form as text are left out."""
    flat = [
        column
        for column in frame
        if not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object))
        and not column.dtype.base_type().__name__.endswith("Extension")
    ]
    cells = pl.DataFrame([column.cast(pl.String).alias(str(i)) for i, column in enumerate(flat)])
    lists = {column.name: column for column in frame if column.dtype in (pl.List, pl.Array)}
    lines = pl.int_range(1, len(frame) + 1, eager=True)
    table = Table(path, [column.name for column in flat], cells, lines, unit, lists=lists)
    table.check_field_lengths()
    return replace(table, cells=cells.select(pl.all().fill_null("").str.strip_chars()))


def whole_floats_as_integers(ids: pl.Series) -> pl.Series:
    if ids.str.contains(r"^\d+$").all() or not ids.str.contains(rf"^\d+({_FLOAT_ENDING})?$").all():
        return ids
    is_float = ~ids.str.contains(r"^\d+$")
    numbers = parse_numbers(ids.set(~is_float, None))
    if not ((numbers == numbers.floor()) & (numbers < 2**53)).all():
        return ids
    return numbers.cast(pl.Int64).cast(pl.String).zip_with(is_float, ids)


def _labels(column: pl.Series, name: str) -> bool:
    """``X`` and ``index`` may also name a coordinate or a node, which repeats or has fractions."""
    if name.casefold() in ("x", "index"):
        return column.str.contains(r"^\d+$").all() and column.is_unique().all()
    return (column != "").any()
