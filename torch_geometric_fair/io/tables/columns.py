"""A column's type, decided here for every reader."""

from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from torch_geometric_fair.io.tables.choices import LEFT_OUT, Use
from torch_geometric_fair.io.tables.labels import split_labels
from torch_geometric_fair.io.tables.numbers import COMMA, POINT, read_numbers
from torch_geometric_fair.io.tables.table import MAX_NUMBER, MISSING, Table
from torch_geometric_fair.io.tables.times import DAY_FIRST, MONTH_FIRST, read_times
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import fold

YES_NO = dict.fromkeys(("yes", "y", "true", "t", "ja", "oui", "wahr", "vrai", "1", "1.0"), "yes")
YES_NO |= dict.fromkeys(
    ("no", "n", "false", "f", "nein", "non", "falsch", "faux", "0", "0.0"), "no"
)
_SAMPLE, _MOST_SHOWN = 1000, 60
_FEW_STRAYS, _FEW_CODES, _MOST_CATEGORIES = 5, 10, 50


@dataclass(frozen=True)
class Column:
    type: str  # one of those that --column-type takes
    values: pl.Series  # null at a gap: floats for numbers and times, lists for categories, or text
    unit: str = ""
    strays: int = 0  # the gaps that hold something

    @property
    def is_number(self) -> bool:
        return self.type in (POINT, COMMA)

    @property
    def is_time(self) -> bool:
        return self.type.startswith("time")


def read_column(
    table: Table, number: int, wanted: str | None = None, usual: str | None = None
) -> Column:
    """The user's ``--column-type`` comes first, and then ``wanted``. There, ``"any-number"`` and
    ``"time"`` leave the spelling open, which in doubt is as ``usual``."""
    text, declared = without_gaps(table, table.column(number)), table.declared(number)
    kind = declared or wanted or _guessed(text)
    if kind in (POINT, COMMA, "any-number"):
        column = _as_numbers(table, number, text, None if kind == "any-number" else kind, usual)
    elif kind.startswith("time"):
        column = _as_times(table, number, text, kind, usual)
    elif kind == "yes-no":
        column = Column(kind, fold(text).replace_strict(YES_NO, default=None))
    elif kind == "categories":
        lists = split_labels(text.fill_null(""))
        lists = text.str.extract_all(r"(?s).+") if lists is None else lists
        column = Column(kind, pl.select(pl.when(text.is_not_null()).then(lists)).to_series())
    else:
        column = Column(kind, text)
    return replace(column, strays=column.values.null_count() - text.null_count())


def without_gaps(table: Table, text: pl.Series) -> pl.Series:
    kept, added = (
        fold(pl.Series(each, dtype=pl.String))
        for each in (table.choices.kept, table.choices.unknown)
    )
    markers = [*({*MISSING, *added} - {*kept}), ""]
    # Most columns of a large table hold plain numbers, which need no folding.
    words = (
        text
        if len(added)
        else text.filter(text.cast(pl.Float64, strict=False).fill_nan(None).is_null())
    )
    words = words.unique()
    return text.set(text.is_in(words.filter(fold(words).is_in(markers)).implode()), None)


def stray_note(table: Table, number: int, column: Column) -> list[str]:
    if not column.strays:
        return []
    cells = without_gaps(table, table.column(number)).filter(column.values.is_null()).drop_nulls()
    return [
        f"{table.path.name}: {column.strays:,} cells of “{table.title(number)}”, the first in "
        f"{table.unit} {table.lines.filter(table.column(number) == cells[0])[0]}, are not of the "
        f"type {column.type}, and count as gaps."
    ]


def show(table: Table, roles: dict[int, tuple[str, str, int]]) -> None:
    """Records the role, type and gaps of some columns. Those that have none yet are left out."""
    uses, sample = table.choices.uses, replace(table, cells=table.cells[:_SAMPLE])
    for place, number in enumerate(dict.fromkeys([*table.content(), *roles])):
        if number in roles:
            uses[table.path, number] = Use(table.path.name, table.title(number), *roles[number])
        elif (table.path, number) not in uses:
            kind = table.declared(number) or ""
            with suppress(InputError):
                kind = kind or (read_column(sample, number).type if place < _MOST_SHOWN else "")
            uses[table.path, number] = Use(
                table.path.name, table.title(number), LEFT_OUT, kind, None
            )


def as_shown(role: str, column: Column) -> tuple[str, str, int]:
    return role, column.type, column.values.null_count()


def _guessed(text: pl.Series) -> str:
    filled = text.drop_nulls()
    if filled.is_empty():
        return "category"
    found = read_numbers(filled)
    is_number = found.values.is_not_null()
    strays = filled.filter(
        ~is_number & ~(found.doubtful if found.doubtful is not None else is_number)
    )
    numbers = found.values.drop_nulls()
    if len(numbers) and not filled.str.contains(r"^0\d+$").any():  # as postcodes start
        are_few = 10 * len(strays) < len(filled) or strays.n_unique() <= _FEW_STRAYS
        is_amount = numbers.n_unique() > _FEW_CODES or (numbers % 1 != 0).any()
        if strays.is_empty() or (are_few and is_amount):
            return "any-number"
    sample = filled.gather_every(len(filled) // _SAMPLE + 1)
    if any(2 * times.count() > len(sample) for times in read_times(sample).values()):
        return "time"
    distinct = filled.unique()
    if fold(distinct).is_in([*YES_NO]).all() and (len(distinct) > 1 or len(distinct[0]) > 1):
        return "yes-no"
    lists = split_labels(distinct.sort().head(_SAMPLE))
    if lists is not None and 2 * lists.explode().n_unique() <= lists.list.len().sum():
        return "categories"
    return "text" if len(distinct) > max(_MOST_CATEGORIES, len(filled) // 2) else "category"


def _as_numbers(
    table: Table, number: int, text: pl.Series, style: str | None, usual: str | None
) -> Column:
    found = read_numbers(text, style)
    if found.doubtful is not None and usual in (POINT, COMMA):
        found = read_numbers(text, usual)
    if (
        style is None
        and len(units := text.str.extract(r"\p{Sc}|%", 0).drop_nulls().unique().sort()) > 1
    ):
        table.refuse(
            text.str.contains(units[1], literal=True), number, f"has another unit than {units[0]}"
        )
    if found.doubtful is not None:
        flag = f"--column-type {table.key(number)}"
        problem = (
            f"has a mark that may be for decimals or thousands; pass {flag}={POINT} for a decimal "
            f"point, or {flag}={COMMA} for a decimal comma"
        )
        table.refuse(found.doubtful, number, problem)
    table.refuse(found.values.abs() > MAX_NUMBER, number, f"is beyond the limit of ±{MAX_NUMBER:g}")
    return Column(found.style, found.values, found.unit)


def _as_times(table: Table, number: int, text: pl.Series, kind: str, usual: str | None) -> Column:
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.count() > text.count():  # such as Unix times, of which only the order counts
        return Column("time", numbers.fill_nan(None))
    found = read_times(text)
    days, months = found[DAY_FIRST], found[MONTH_FIRST]
    if kind == "time" and not days.equals(months):
        has_points = text.str.contains(r"^\d\d?\.").any()  # which no month-first country writes
        if days.count() == months.count() and not has_points and usual not in found:
            flag = f"--column-type {table.key(number)}"
            ways = f"{flag}={DAY_FIRST} or {flag}={MONTH_FIRST}"
            problem = f"may start with the day or the month; pass {ways}"
            table.refuse(days.ne_missing(months), number, problem)
        order = [usual if usual in found else DAY_FIRST, DAY_FIRST, MONTH_FIRST]
        kind = max(order, key=lambda style: found[style].count())
    return Column(kind, found.get(kind, days))
