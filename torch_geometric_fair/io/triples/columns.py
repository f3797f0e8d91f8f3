"""Which row of a table of triples is its header, and which columns hold the triples."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from torch_geometric_fair.io.tables.columns import show
from torch_geometric_fair.io.tables.header import (
    MAX_TITLE_ROWS,
    Clues,
    doubt,
    is_numbered_header,
    short_header,
    with_header,
    without_header,
)
from torch_geometric_fair.io.tables.names import LABEL, plain_name
from torch_geometric_fair.io.tables.table import Table, holds_numbers, parse_numbers
from torch_geometric_fair.utils.errors import InputError

Columns = Sequence[str | None]  # the head's, the relation's and the tail's, where they are given

_NAMES = [
    names.split()
    for names in (
        "head subject subj source src from start headentity entity1 node1 h s",
        "relation predicate pred rel property relationship relationtype edgetype type kind label "
        "r p",
        "tail object obj target dst destination to end tailentity entity2 node2 t o",
    )
]
_ROWS_FOR_EVIDENCE = 10
FLAGS = "--head-column, --relation-column and --tail-column"


def settle_triples_header(
    table: Table, header: bool | None, columns: Columns, relations: pl.Series | None
) -> Table:
    """``relations`` are those of another split, among which a header's cell is not."""
    if table.names is not None or header is False or table.cells.is_empty():
        return table
    clues, start = Clues(3, tuple(filter(None, columns))), 0
    # A spreadsheet fills up a title with empty cells, so a title is no triple.
    for start, row in enumerate(table.cells.head(MAX_TITLE_ROWS).iter_rows()):
        if None not in _by_name(row) or any(map(clues.wants, row)):
            return _noted(table, start)
        if sum(map(bool, row)) >= 3:
            break
    else:
        start = 0
    if table.width > 3 and (names := short_header(table, clues, header or None)):
        return replace(table, names=names)
    rest = replace(table, cells=table.cells[start:], lines=table.lines[start:])
    is_header = header or _is_unnamed_header(rest, relations)
    if is_header is None and (table.width == 3 or all(columns)):
        raise doubt(rest)
    return _noted(table, start) if is_header else without_header(table, header)


def without_false_triples(table: Table, columns: Columns) -> Table:
    """Sets for triple classification mark each row 1, or else -1 or 0. That column is emptied."""
    taken = {*_by_name(table.names or []), *(table.find(name) for name in columns if name)}
    spare = [each for each in table.content() if each not in taken and not table.declared(each)]
    for column in (spare if table.names or any(columns) else spare[3:]) if table.width > 3 else ():
        text = table.column(column).str.to_lowercase()
        is_true = text.is_in(["1", "+1", "1.0", "true"])
        if (
            not (is_true | text.is_in(["-1", "0", "-1.0", "0.0", "false"])).all()
            or not is_true.any()
        ):
            continue
        if not is_true.all() and table.names and plain_name(table.names[column]) not in LABEL:
            raise InputError(
                f"{table.path}: {table.title(column)} may mark triples that are false; drop such "
                f"rows, or pass --column-type {table.key(column)}=ignore"
            )
        show(table, {column: ("true or false", "yes-no", 0)})
        table = table.skipping(~is_true, f"are marked as false in {table.title(column)}")
        return replace(table, cells=table.cells.with_columns(pl.nth(column).str.head(0)))
    return table


def find_triple_columns(table: Table, columns: Columns) -> list[int]:
    names = table.names or []
    usual = _by_name(["" if _is_direction(table, i) else name for i, name in enumerate(names)])
    found = [usual[i] if name is None else table.find(name) for i, name in enumerate(columns)]
    content = [c for c in table.content() if table.cells.is_empty() or not table.is_empty(c)]
    content = content if len(content) >= 3 else [*range(table.width)]
    if None in found and len(content) == 3:
        is_sure = [name is not None for name in columns]
        is_sure[1] |= found[1] is not None and len(table.title(found[1])) > 1
        found = [column if sure else None for column, sure in zip(found, is_sure, strict=True)]
        rest = iter([column for column in content if column not in found])
        found = [next(rest) if column is None else column for column in found]
    order = [column for column in found if column is not None]
    if len(order) < 3:
        place = table.where(0) if table.names is None else f"{table.path}"
        listed = f" ({table.listed(content)})" if table.names else ""
        raise InputError(
            f"{place}: found {len(content)} fields{listed}, where a triple has 3: head, relation, "
            f"tail; {FLAGS} name them"
        )
    if len(set(order)) < 3:
        raise InputError(f"{table.path}: {FLAGS} must name three different columns")
    return order


def _is_direction(table: Table, column: int) -> bool:
    """Gephi's Type is no relation."""
    return table.width > 3 and table.column(column).is_in(["Directed", "Undirected"]).all()


def _noted(table: Table, row: int) -> Table:
    note = f"{table.path.name}: line {table.lines[row]} is taken as a header."
    return replace(with_header(table, row), notes=[*table.notes, note])


def _by_name(names: Sequence[str]) -> list[int | None]:
    plain = [plain_name(name) for name in names]
    return [next((plain.index(name) for name in usual if name in plain), None) for usual in _NAMES]


def _is_unnamed_header(table: Table, relations: pl.Series | None) -> bool | None:
    first, body = table.cells.row(0), table.cells[1:, :50]
    if is_numbered_header(table.cells) or (table.width > 3 and first[0] in ("", "Unnamed: 0")):
        return True
    if body.is_empty() or (relations is not None and relations.is_in(first).any()):
        return False
    if any(column.is_in([cell for cell in first if cell]).any() for column in body):
        return False
    if any(len(name) > 1 and name in _NAMES[1] for name in map(plain_name, first)):
        return True
    is_word = parse_numbers(pl.Series(first)).is_null()
    if is_word.all() and sum(map(holds_numbers, body)) >= 3:
        return True
    # No name of the first row comes again, though in every other row one does.
    is_alone = body.select(pl.all_horizontal(pl.all().is_unique())).to_series()
    is_odd = len(body) >= _ROWS_FOR_EVIDENCE and not is_alone.any() and is_word.all()
    return None if is_odd else False
