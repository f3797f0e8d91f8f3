"""Ids, which are text, and their places."""

import numpy as np
import polars as pl


def positions(values: pl.Series, ids: pl.Series) -> np.ndarray:
    """The place of each value among the distinct ``ids``, or -1."""
    places = pl.int_range(len(ids), eager=True)
    found = values.replace_strict(ids, places, default=-1, return_dtype=pl.Int64)
    if (found < 0).any() and (is_lost := (found < 0) & ~_is_ascii(values)).any():
        lost, forms = values.filter(is_lost).str.normalize("NFC"), ids.str.normalize("NFC")
        kept = forms.is_first_distinct()
        again = lost.replace_strict(forms.filter(kept), places.filter(kept), default=-1)
        found = found.scatter(is_lost.arg_true(), again)
    return found.to_numpy(writable=True)


def unified(ids: pl.Series) -> pl.Series:
    """Ids that differ only in Unicode form, as é can, all take that of the first."""
    others = ids.filter(~_is_ascii(ids)).unique(maintain_order=True).alias("id").to_frame()
    first = others.select(pl.col("id").first().over(pl.col("id").str.normalize("NFC")))["id"]
    return ids if first.equals(others["id"]) else ids.replace(others["id"], first)


def _is_ascii(text: pl.Series) -> pl.Series:
    return text.str.len_bytes() == text.str.len_chars()


def in_order(ids: pl.Series) -> np.ndarray:
    """The places of the ids in an order that tells nothing. That of an edge list would put
    neighbours next to each other. Whole numbers come by their size."""
    are_numbers = ids.str.contains(r"^[0-9]+$").all()
    table = pl.DataFrame({"length": ids.str.len_bytes() * int(are_numbers), "id": ids})
    return table.select(pl.arg_sort_by("length", "id")).to_series().to_numpy()


def counted(count: int, first: int = 0) -> pl.Series:
    """Row numbers as ids."""
    return pl.int_range(first, first + count, eager=True).cast(pl.String)


def counts_rows(column: pl.Series) -> bool:
    """Whether a column is 0, 1, 2, ... or 1, 2, 3, ..."""
    starts = len(column) > 0 and column[0] in ("0", "1")
    return starts and column.equals(counted(len(column), int(column[0])))
