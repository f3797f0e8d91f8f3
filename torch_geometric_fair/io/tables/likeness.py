"""Tables that are given as embeddings, and plainly are something else."""

import polars as pl

from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.id_column import named_id_columns
from torch_geometric_fair.io.tables.labels import split_labels
from torch_geometric_fair.io.tables.table import Table, parse_numbers
from torch_geometric_fair.io.tables.vector_cells import holds_vectors
from torch_geometric_fair.utils.errors import InputError

_SAMPLE, _FEWEST_ROWS, _NARROW = 1000, 10, 4


def check_is_no_output(table: Table) -> None:
    """Scores and item numbers would pass for coordinates, and their audit would mean nothing."""
    if kind := _likeness(table):
        what = "lists of suggestions" if kind == "lists" else "decisions or scores"
        raise InputError(
            f"{table.path} seems to hold {what}, and no embeddings; use `pyg-fair audit-{kind}`. "
            "If these are coordinates after all, name them with --vector-column"
        )


def _likeness(table: Table) -> str | None:
    if len(table.cells) < _FEWEST_ROWS or not table.content():
        return None
    first, *rest = dict.fromkeys([*named_id_columns(table, table.content())[:1], *table.content()])
    if table.unnamed_indexes() and parse_numbers(table.column(first)).is_not_null().all():
        rest = rest if table.column(first).str.contains(r"^\d+$").all() else [first, *rest]
    titles = [table.title(c) for c in rest] if table.names else []
    is_narrow, owners = 0 < len(rest) <= _NARROW, table.column(first)
    if any(usual.is_called(name, usual.SUGGESTION) for name in [*titles, *table.lists]):
        return "lists"
    if table.lists:
        return (
            "lists" if all(_are_ids(each.head(_SAMPLE)) for each in table.lists.values()) else None
        )
    if not rest or (parse_numbers(owners) % 1 != 0).any():  # then it has no ids
        return None
    if is_narrow and 2 * owners.n_unique() <= len(owners):
        return "lists"
    sample = table.cells[:_SAMPLE, rest]
    if len(rest) == 1 and (cells := split_labels(sample.to_series())) is not None:
        return "lists" if _are_ids(cells) else None
    if any(map(holds_vectors, sample[:, :_NARROW])):
        return None
    words = (*usual.SCORE, *usual.DECISION)
    if len(rest) == 1 or (is_narrow and any(usual.is_called(name, words) for name in titles)):
        return "decisions"
    places = [c for c in sample if not (parse_numbers(c) % 1 != 0).any()]
    if 2 * len(places) < len(rest) or len(places) < 3:
        return None
    return "lists" if _are_ids(pl.select(pl.concat_list(places)).to_series()) else None


def _are_ids(rows: pl.Series) -> bool:
    """Whole coordinates repeat within some rows, or are negative. Items never are."""
    rows = rows.cast(pl.List(pl.String)).list.eval(pl.element().str.strip_chars())
    rows = rows.list.eval(pl.element().filter(~pl.element().is_in(["", "-1"])))
    rows = rows.filter(rows.list.len() > 0)
    numbers = parse_numbers(rows.explode())
    are_whole = ((numbers >= 0) & (numbers % 1 == 0)).fill_null(True).all()
    return are_whole and len(rows) > 0 and (rows.list.n_unique() == rows.list.len()).all()
