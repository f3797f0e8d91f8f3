"""Which columns of an edge list hold the ends, the weight, a rating and a time."""

import re
from dataclasses import dataclass

import polars as pl

from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.ids import counts_rows
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.table import (
    MISSING,
    Table,
    holds_fractions,
    holds_numbers,
    parse_numbers,
)
from torch_geometric_fair.io.tables.times import read_times
from torch_geometric_fair.utils.errors import InputError

_NO_END = (*usual.WEIGHT, *usual.RATING, *usual.TIME, "edge", "type", "label")
_UNIX_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{6})?$"


@dataclass(frozen=True)
class EdgeColumns:
    source: int
    target: int
    weight: int | None
    rating: int | None
    time: int | None


def find_edge_columns(table: Table, spec: EdgeListSpec) -> EdgeColumns:
    ends = _ends(table, spec)
    others = [c for c in table.content() if c not in ends and table.declared(c) != "ignore"]
    time = _time(table, others, spec)
    rating = next(iter(_named(table, usual.RATING, others)), None)
    if not table.has_header and rating is None and len(others) == 2 and time == others[1]:
        rating = others[0] if _holds_ratings(table.column(others[0])) else None
    weight = find_weight(table, others, time, spec)
    if spec.ratings and spec.weighted and weight is None and rating is None:
        rating = next((c for c in _named(table, usual.LABEL, others) if _is_signed(table, c)), None)
    if weight is None and not (spec.ratings and rating is not None):
        check_no_sign(table, [column for column in others if column != time], spec)
    return EdgeColumns(*ends, weight, rating, None if time == weight else time)


def check_no_sign(table: Table, unused: list[int], spec: EdgeListSpec) -> None:
    """An unused column may say that some rows are no edges, or are dislikes."""
    for column in unused if spec.weighted or not spec.takes_weights else ():
        if not table.declared(column) and _is_signed(table, column):
            name = table.title(column) if table.names else table.number(column)
            way = (
                f"pass --weight-column {name!r} to use it, or"
                if spec.takes_weights
                else "drop such rows, or pass"
            )
            raise InputError(
                f"{table.path}: {table.title(column)} may mark rows that are no edges, or are "
                f"negative ones; {way} --column-type {table.key(column)}=ignore"
            )


def _is_signed(table: Table, column: int) -> bool:
    """0 and 1, -1 and 1, or a rating that has both signs."""
    text = table.column(column)
    if parse_numbers(text.head(100)).is_null().all():
        words = set(text.head(100_000).unique().str.to_lowercase())
        return words in ({"true", "false"}, {"yes", "no"}, {"+", "-"})
    numbers = parse_numbers(text).drop_nulls()
    if not ((numbers <= 0).any() and (numbers > 0).any()):
        return False
    may_rate = not table.has_header or _named(
        table, (*usual.RATING, *usual.LABEL, *usual.WEIGHT), [column]
    )
    is_flag = numbers.is_in([-1.0, 0.0, 1.0]).all() and not counts_rows(text)
    return bool(is_flag or (may_rate and (numbers < 0).any()))


def _time(table: Table, others: list[int], spec: EdgeListSpec) -> int | None:
    """When an edge came about. A year, or a date of release, describes an end more often."""
    if spec.time_column is not None:
        if (column := table.find(spec.time_column)) not in others:
            raise InputError(f"{table.path}: {table.title(column)} holds node ids, not times")
        return column
    named, ranks = _named(table, usual.TIME, others), {}
    for column in others:
        name, text = usual.plain_name(table.title(column)), table.column(column)
        if re.search("release|birth|publi|dob", name) or table.is_empty(column):
            continue
        is_timely = column in named or not table.has_header or re.search("time|date|at$", name)
        if (table.declared(column) or "").startswith("time"):
            ranks[column] = 0
        elif column in named and name != "year":
            ranks[column] = 1 + (name == "date")
        elif (holds := _holds_times(text)) and (is_timely or not holds_numbers(text)):
            ranks[column] = 3 + (not holds_numbers(text))
        elif column in named and not holds:
            ranks[column] = 5
    best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    if len(best) > 1 and spec.ratings:
        raise InputError(f"{table.path}: {table.listed(best)} all hold times; pass --time-column")
    return next(iter(best), None)


def konect_format(table: Table) -> tuple[str, ...]:
    """KONECT's first line has the kind of graph and of weights, as ``% bip posweighted``."""
    found = re.match(r"\s*%\s*(sym|asym|bip)\s+(\w+)", "".join(table.comments[:1]))
    return found.groups() if found else ()


def find_weight(
    table: Table, others: list[int], time: int | None, spec: EdgeListSpec
) -> int | None:
    if not spec.weighted:
        return None
    if spec.weight_column is not None:
        column = table.find(spec.weight_column)
        if column not in others:
            raise InputError(f"{table.path}: {table.title(column)} holds node ids, not weights")
        return column
    named = _named(table, usual.WEIGHT, others)
    if named or table.has_header:
        return next((column for column in named if not table.is_empty(column)), None)
    if others[:1] != [2] or time == 2:
        return None
    if konect := konect_format(table):
        return None if konect[1] in ("unweighted", "dynamic") else 2
    numbers = parse_numbers(table.column(2))
    if len(others) > 1 or numbers.is_null().all():
        return None
    if _may_be_times(table, numbers):
        raise InputError(
            f"{table.path}: cannot tell whether {table.title(2)} holds weights or times; pass "
            "--weight-column 3 or --no-weights"
        )
    return 2


def _named(table: Table, names: tuple[str, ...], columns: list[int]) -> list[int]:
    return [i for i in columns if table.names and usual.plain_name(table.names[i]) in names]


def _ends(table: Table, spec: EdgeListSpec) -> tuple[int, int]:
    if (spec.source_column is None) != (spec.target_column is None):
        raise InputError("--source-column and --target-column go together")
    if spec.source_column is not None and spec.target_column is not None:
        source, target = table.find(spec.source_column), table.find(spec.target_column)
        if source == target:
            raise InputError("--source-column and --target-column name the same column")
        return source, target
    columns = table.content()
    if len(columns) < 2:
        return 0, 1
    if spec.weight_column is not None and len(columns) > 2:
        columns = [column for column in columns if column != table.find(spec.weight_column)]
    first, second = _by_name(table, columns, bool(spec.bipartite)) or _by_place(table, columns)
    for column in (first, second) if len(columns) > 2 else ():
        sample = table.column(column).head(1000)
        if _holds_no_ids(sample):
            raise _doubt(table, f"{table.title(column)} does not look like ids")
    return first, second


def _by_name(table: Table, columns: list[int], bipartite: bool) -> tuple[int, int] | None:
    if table.names is None:
        return None
    if len(columns) > 3:  # start and end may be times
        spans = _named(table, ("start", "end", "from", "to"), columns[2:])
        columns = [c for c in columns if c not in spans or not _holds_times(table.column(c))]
    pairs = [((source,), (target,)) for source, target in usual.END_PAIRS]
    for source_names, target_names in (*pairs, (usual.SOURCE, usual.TARGET)):
        sources, targets = (
            _named(table, source_names, columns),
            _named(table, target_names, columns),
        )
        if len(sources) == len(targets) == 1:
            return sources[0], targets[0]
    users, items = _named(table, usual.USER, columns), _named(table, usual.ITEM, columns)
    if len(users) == len(items) == 1:
        ends = users[0], items[0]
        return ends if bipartite else (min(ends), max(ends))
    twins = [c for c in columns if usual.stem(table.title(c)) != usual.plain_name(table.title(c))]
    twins = [c for c in twins if usual.stem(table.title(c)) in (*usual.NODE, "person", "protein")]
    return (twins[0], twins[1]) if len(twins) == 2 else None


def _by_place(table: Table, columns: list[int]) -> tuple[int, int]:
    if not table.has_header:
        first = table.column(columns[0])
        has_labels = len(columns) > 2 and len(first) > 4 and counts_rows(first)
        if has_labels and not any(_holds_no_ids(table.column(c).head(1000)) for c in columns[1:3]):
            raise _doubt(table, f"{table.title(columns[0])} may number the edges or name nodes")
        return columns[0], columns[1]
    rest = [column for column in columns if column not in _named(table, _NO_END, columns)]
    rest = rest if len(rest) > 1 else columns
    if len(rest) > 2 and _named(table, ("id",), rest[:1]) and counts_rows(table.column(rest[0])):
        raise _doubt(table, f"{table.title(rest[0])} may number the edges or name nodes")
    # In x_id, x_type, y_id, y_type the second column only describes the first.
    words = [usual.first_word(table.title(column)) for column in rest]
    keys = [column for column in rest if usual.is_key_name(table.title(column))]
    if words[0] == words[1] and len(keys) == 2 and keys[0] in rest[:2]:
        return keys[0], keys[1]
    for source, target in usual.END_PAIRS[:3]:
        if source in words and target in words and {source, target} != set(words[:2]):
            raise _doubt(table, f"cannot tell which columns hold the ids of {source} and {target}")
    rivals = [c for c in rest[2:] if not _holds_no_ids(table.column(c).head(1000))]
    rivals = [c for c in rivals if table.declared(c) is None and table.column(c).n_unique() > 3]
    if rivals and keys != rest[:2] and not _alone_share_ids(table, rest[:2], rivals):
        raise _doubt(
            table, f"cannot tell which two of {table.listed([*rest[:2], *rivals])} hold the ids"
        )
    return rest[0], rest[1]


def _holds_no_ids(text: pl.Series) -> bool:
    return holds_fractions(text) or any(
        each.is_not_null().all() for each in read_times(text).values()
    )


def _alone_share_ids(table: Table, ends: list[int], rivals: list[int]) -> bool:
    """The two ends of a graph's edges name the same nodes."""
    first = table.column(ends[0]).unique()

    def shared(column: int) -> float:
        other = table.column(column).unique()
        return int(other.is_in(first.implode()).sum()) / max(len(other), len(first))

    return shared(ends[1]) > max(0.3, *(2 * shared(column) for column in rivals))


def _doubt(table: Table, reason: str) -> InputError:
    return InputError(f"{table.path}: {reason}; pass --source-column and --target-column")


def _holds_times(text: pl.Series) -> bool:
    """Dates, or Unix times in seconds or finer. A time of 0 is unknown."""
    text = text.head(10_000)
    text = text.filter(~text.is_in(["", "0", "\\N"]))
    numbers, (low, high) = parse_numbers(text).fill_null(0), _UNIX_SECONDS
    in_range = (numbers.is_between(low * unit, high * unit).all() for unit in (1, 1e3, 1e6, 1e9))
    are_dates = (2 * each.count() > len(each) for each in read_times(text.head(1000)).values())
    return len(text) > 0 and (
        text.str.contains(_COMPACT_DATE).all() or any(in_range) or any(are_dates)
    )


def _holds_ratings(text: pl.Series) -> bool:
    text = text.head(10_000)
    numbers = parse_numbers(text.filter(~text.str.to_lowercase().is_in(MISSING))).fill_null(-1)
    return (numbers.is_between(0, 10) & (numbers % 0.5 == 0)).all() and numbers.n_unique() > 1


def _may_be_times(table: Table, numbers: pl.Series) -> bool:
    """Years, or a clock that starts anywhere and runs on while pairs come again."""
    if (numbers.is_between(1800, 2100) & (numbers % 1 == 0)).all():
        return True
    runs_on = len(numbers) >= 20 and (numbers.diff() >= 0).sum() >= 0.95 * (len(numbers) - 1)
    if not runs_on or 10 * numbers.n_unique() < len(numbers):
        return False
    return table.cells[:, :2].is_duplicated().any()
