"""Tells a comment from a row whose id starts with ``#`` or ``%``."""

import polars as pl

from torch_geometric_fair.io.tables.separators import Dialect
from torch_geometric_fair.io.tables.splitting import count_cells, single_spaced
from torch_geometric_fair.io.tables.table import MISSING, holds_numbers, parse_numbers

MARKED = r"^\s*[#%]"
REMARK = r"^\s*[#%]+(\s|$)|^\s*[#%]{2}"  # no hashtag looks so
_COLUMNS = 8


def find_comments(text: pl.Series, dialect: Dialect) -> pl.Series:
    """A marked line is a row if it has the shape of the others, or its id comes again."""
    is_marked = text.str.contains(MARKED)
    if not is_marked.any():
        return is_marked
    if is_marked.all():
        return text.str.contains(REMARK)
    separator, lines = dialect.separator, text.filter(is_marked)
    lines = single_spaced(lines, separator)
    marked, others = _first_cells(lines, dialect), text.filter(~is_marked)
    sample = _first_cells(others.head(1000).tail(max(min(len(others), 1000) - 1, 1)), dialect)
    numeric = [name for name in sample.columns if holds_numbers(sample[name])]
    places, first_row = is_marked.arg_true(), (~is_marked).arg_true()[0]

    first, is_remark = marked.to_series(), lines.str.contains(REMARK)
    has_width = count_cells(lines, separator, dialect.quoted) == dialect.width
    values = [name for name in numeric if name != sample.columns[0]]
    fits = has_width
    for name in values:
        is_missing = marked[name].str.to_lowercase().is_in(MISSING)
        fits &= parse_numbers(marked[name]).is_not_null() | is_missing

    is_word = ~first.str.contains(r"^[#%]+\s")
    if sample.columns[0] in numeric:
        # #7,8 is a row that was switched off, and #id,gender right above the numbers a header.
        is_row = fits & ~is_remark & ~first.str.contains(r"^.\d")
        is_header = (places + 1 == first_row) & holds_numbers(
            _first_cells(others[:1], dialect)[:, 0]
        )
        is_row |= is_header & has_width & ~is_remark & ~first.str.contains(r"^.\d")
    else:
        # In a table of word vectors, # and ## are words.
        is_row = ~is_remark | (fits & is_word & lines.str.contains(r"\d\.\d") & (len(values) > 1))
    doubtful = has_width & is_word & ~is_row
    if doubtful.any() and dialect.width > 1:
        holding = others.filter(others.str.contains(r"[#%]"))
        is_row |= doubtful & first.is_in(_first_cells(holding, dialect)[:, 1].implode())
    return is_marked.scatter(places, ~is_row)


def _first_cells(text: pl.Series, dialect: Dialect) -> pl.DataFrame:
    """Roughly, as a comment may have any quotes."""
    cells = single_spaced(text, dialect.separator).str.split_exact(
        dialect.separator, min(dialect.width, _COLUMNS) - 1
    )
    return cells.struct.unnest().select(pl.all().fill_null("").str.strip_chars(' "'))
