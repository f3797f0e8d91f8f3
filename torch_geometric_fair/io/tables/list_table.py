"""Lists of suggestions, with a row for each suggestion or for each person."""

import re
from dataclasses import dataclass

import polars as pl

from torch_geometric_fair.io.ids import unified
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.columns import read_column, show, without_gaps
from torch_geometric_fair.io.tables.labels import split_labels
from torch_geometric_fair.io.tables.table import (
    Table,
    holds_fractions,
    whole_floats_as_integers,
)
from torch_geometric_fair.utils.errors import InputError

_OWNER = (*usual.USER, *usual.SOURCE, "id", "person", "member", "node", "query")
_SUGGESTED = (*usual.ITEM, *usual.TARGET, *usual.SUGGESTION, "items", "recommended", "suggested")
_SCORE = (*usual.SCORE, *usual.RATING, "prediction", "similarity", "relevance", "weight")
_SAMPLE = 1000


@dataclass(frozen=True)
class ListColumns:
    """What the user named."""

    source: str | None = None
    target: str | None = None
    rank: str | None = None
    score: str | None = None


def read_list_table(table: Table, named: ListColumns) -> tuple[pl.DataFrame, list[str]]:
    """A ``source``, a ``target`` and a ``place`` from 0 for each suggestion, and notes."""
    free = [c for c in table.content() if table.declared(c) != "ignore"]
    if table.cells.is_empty() or not free:
        raise InputError(f"{table.path} has no lists")
    source = _column(table, free, named.source, _OWNER, "--source-column", is_first=True)
    assert source is not None
    table, free = table.without_total(source).with_ids(source), [c for c in free if c != source]
    (owners,), roles = table.ids(source), {source: ("person", "id", 0)}
    if owners.is_duplicated().any() or (named.rank or named.score):
        rows, order = _from_suggestions(table, free, named, roles)
    else:
        rows, order = _from_people(table, free, named, roles), "as they stand"
    show(table, roles)
    rows = rows.with_columns(source=owners.gather(rows["row"])).drop_nulls("target")
    rows = rows.filter(~pl.col("target").is_in(["", "-1"]))  # with which libraries pad short lists
    if rows.is_empty():
        raise InputError(f"{table.path} holds no suggestion")
    rows = rows.with_columns(target=unified(whole_floats_as_integers(rows["target"])))
    distinct = rows.unique(["source", "target"], keep="first", maintain_order=True)
    notes = [
        f"{table.path.name}: {len(distinct):,} suggestions for {rows['source'].n_unique():,} "
        f"people, ordered {order}."
    ]
    if repeats := len(rows) - len(distinct):
        notes.append(f"{table.path.name}: {repeats:,} repeats within a list are left out.")
    places = pl.int_range(pl.len()).over("source")
    return distinct.select("source", "target", place=places), [*table.notes, *notes]


def _from_suggestions(
    table: Table, free: list[int], named: ListColumns, roles: dict[int, tuple[str, str, int]]
) -> tuple[pl.DataFrame, str]:
    rank = _column(table, free, named.rank, usual.RANK, "--rank-column")
    score = _column(table, free, named.score, _SCORE, "--score-column")
    rest = [c for c in free if c not in (rank, score)]
    if score is None and len(fractions := [c for c in rest if _has_fractions(table, c)]) == 1:
        score, rest = fractions[0], [c for c in rest if c != fractions[0]]
    target = _column(table, rest, named.target, _SUGGESTED, "--target-column")
    if target is None and len(rest) != 1:
        raise InputError(
            f"{table.path}: cannot tell which of its columns ({table.listed(free)}) holds the "
            "suggestions; pass --target-column, and --rank-column or --score-column"
        )
    target = rest[0] if target is None else target
    roles[target] = "suggestion", "id", 0
    rows = (
        without_gaps(table, table.column(target)).alias("target").to_frame().with_row_index("row")
    )
    is_score = rank is None or (named.score is not None and named.rank is None)
    if (key := score if is_score else rank) is None:
        if others := [c for c in rest if c != target and read_column(table, c).is_number]:
            raise InputError(
                f"{table.path}: {table.listed(others)} may order the lists; pass --rank-column or "
                f"--score-column, or --column-type {table.key(others[0])}=ignore"
            )
        return rows, "as the rows are"
    roles[key] = "score" if is_score else "rank", "number", 0
    numbers = table.numbers(key, rows["target"].is_not_null())
    rows = rows.with_columns(key=numbers).sort("key", descending=is_score, maintain_order=True)
    return rows, f"by {table.title(key)}"


def _from_people(
    table: Table, free: list[int], named: ListColumns, roles: dict[int, tuple[str, str, int]]
) -> pl.DataFrame:
    packed = [name for name in table.lists if named.target in (None, name)]
    packed = [n for n in packed if not table.lists[n].dtype.inner.is_float()]  # type: ignore[attr-defined]
    if len(packed) == 1:
        lists = table.lists[packed[0]].cast(pl.List(pl.String))
    else:
        columns = [table.find(named.target)] if named.target else _series(table, free)
        roles |= dict.fromkeys(columns, ("suggestion", "id", 0))
        cells = pl.DataFrame([without_gaps(table, table.column(c)) for c in columns])
        lists = cells.select(pl.concat_list(pl.all())).to_series()
        if len(columns) == 1:
            text = cells.to_series().fill_null("")
            split = _words(text) if (split := split_labels(text)) is None else split
            lists = split.list.eval(pl.element().str.strip_chars())
    rows = lists.alias("target").to_frame().with_row_index("row")
    return rows.filter(pl.col("target").list.len() > 0).explode("target")


def _words(text: pl.Series) -> pl.Series:
    """Ids hold a digit each, which the words of one title do not."""
    are_ids = text.str.contains(r"^([^\s,]*\d[^\s,]*([\s,]+|$))*$").all()
    return text.str.extract_all(r"[^\s,]+" if are_ids else r"(?s).+")


def _series(table: Table, free: list[int]) -> list[int]:
    """The columns of a list's places, such as item_1 to item_10."""
    columns = [c for c in free if not _has_fractions(table, c)]
    if table.names:
        columns = [c for c in columns if not usual.is_called(table.title(c), _SCORE)]
        called = [c for c in columns if usual.is_called(table.title(c), _SUGGESTED)]
        columns = called or columns
    patterns = {usual.number_pattern(table.title(c)) for c in columns}
    if len(patterns) != 1:
        raise InputError(
            f"{table.path}: cannot tell which of its columns ({table.listed(free)}) hold the "
            "suggestions; pass --target-column, or leave others out with --column-type NAME=ignore"
        )
    return sorted(columns, key=lambda c: [*map(int, re.findall(r"\d+", table.title(c)))])


def _has_fractions(table: Table, column: int) -> bool:
    return holds_fractions(table.column(column).head(_SAMPLE))


def _column(
    table: Table,
    free: list[int],
    given: str | None,
    names: tuple[str, ...],
    flag: str,
    is_first: bool = False,
) -> int | None:
    """By its whole name, or else by a word of it, or else perhaps the first."""
    if given is not None:
        return table.find(given)
    titled = free if table.names else []
    found = [c for c in titled if usual.plain_name(table.title(c)) in names]
    words = tuple(name for name in names if name != "id")
    found = found or [c for c in titled if usual.is_called(table.title(c), words)]
    if len(found) > 1:
        found = [c for c in found if usual.plain_name(table.title(c)) != "id"] or found
    if len(found) > 1:
        raise InputError(f"{table.path}: any of {table.listed(found)} may be meant; pass {flag}")
    return next(iter(found), free[0] if is_first else None)
