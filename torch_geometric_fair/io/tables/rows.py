"""A delimited text file or a Parquet file as a table whose header is not settled yet."""

import re
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.tables.comments import MARKED, REMARK, find_comments
from torch_geometric_fair.io.tables.parquet import read_typed
from torch_geometric_fair.io.tables.separators import BRACKETS, Dialect, find_dialect
from torch_geometric_fair.io.tables.splitting import (
    as_records,
    count_cells,
    read_lines,
    single_spaced,
    split,
)
from torch_geometric_fair.io.tables.table import MAX_FIELD, Table, is_typed
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits
from torch_geometric_fair.utils.sources import InMemory, Source

MAX_COLUMNS = 65_536
_SAMPLE_LINES, _MAX_TITLES = 200, 100
_TEXT = pl.col("text")


class RaggedError(InputError):
    """The rows differ in length."""


def read_rows(path: Source, triples: bool = False) -> Table:
    """A file of ``triples`` has no comments, and no quoting if tabs or spaces separate it."""
    if isinstance(path, InMemory) or is_typed(path):
        return read_typed(path)
    return as_rows(path, read_lines(path), triples)


def as_rows(path: Path, lines: pl.DataFrame, triples: bool = False) -> Table:
    if not triples and len(lines) and lines["text"].head(9).str.contains(r"^\d+::.*::").all():
        lines = lines.with_columns(_TEXT.str.replace_all("::", "\t", literal=True))  # MovieLens
    dialect = find_dialect(_sample(path, lines["text"], triples), triples)
    separator, width = dialect.separator, dialect.width
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}")
    check_file_fits(path, 4 * width * len(lines))

    comments, notes = [], []
    if not triples:
        is_comment = find_comments(lines["text"], dialect)
        comments = lines["text"].head(min((~is_comment).arg_max() or 0, _MAX_TITLES)).to_list()
        if inner := lines.filter(is_comment)["line"].slice(len(comments)).to_list():
            notes.append(
                f"{path.name}: {len(inner):,} lines among the rows are taken as comments, the "
                f"first at line {inner[0]}; an id in quotes never starts one."
            )
        lines = _brackets_quoted(lines.filter(~is_comment), separator)
    if separator == " ":
        lines = lines.with_columns(text=single_spaced(lines["text"], dialect.quoted))
    quoted = dialect.quoted and lines["text"].str.contains('"', literal=True).any()
    if quoted:
        lines = as_records(path, lines, separator)

    top, body = _part_titles(path, lines, Dialect(separator, width, quoted))
    widths = count_cells(top["text"], separator, quoted)
    narrow = split(top, separator, width, quoted).rows() if len(top) else []
    table = Table(
        path,
        None,
        split(body, separator, width, quoted),
        body["line"],
        titles=[(top["line"][i], list(row[: widths[i]])) for i, row in enumerate(narrow)],
        has_quoted_title=top["text"].tail(1).str.contains('^".*"$').any(),
        comments=comments,
        notes=notes,
    )
    table.check_field_lengths()
    return table


def _sample(path: Path, text: pl.Series, triples: bool) -> pl.Series:
    text = text.head(50 * _SAMPLE_LINES)
    for comment in () if triples else (REMARK, MARKED):
        rest = text.filter(~text.str.contains(comment))
        text = rest if len(rest) or comment == REMARK else text
    if text.is_empty():
        raise InputError(f"{path} is empty")
    text = text.head(_SAMPLE_LINES)
    # The further lines of a quoted cell say nothing of the separator.
    joined = text.str.join("\n").str.replace_all(r'(?m)(^|[,;\t|])"(?:[^"]|"")*"', '${1}""')
    return text if triples else joined.str.split("\n")[0]


def _brackets_quoted(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    """A dict or a list at the end of every row is one cell."""
    ending = rf"([{separator}]) *{BRACKETS}"
    if (
        lines.is_empty()
        or not lines["text"].tail(max(len(lines) - 1, 1))[:9].str.contains(ending).all()
    ):
        return lines
    inside = _TEXT.str.extract(ending, 2).str.replace_all('"', '""', literal=True)
    quoted = pl.format('{}"{}"', _TEXT.str.replace(ending, "${1}"), inside)
    return lines.with_columns(text=quoted.fill_null(_TEXT))


def _part_titles(
    path: Path, lines: pl.DataFrame, dialect: Dialect
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Narrow rows at the top, and the others, which must be equally wide."""
    separator, width, quoted = dialect.separator, dialect.width, dialect.quoted
    nothing = rf"(?:\s|{re.escape(separator)}" + ('|"")' if quoted else ")")
    lines = lines.filter(~_TEXT.str.contains(f"^{nothing}*$"))
    widths = count_cells(lines["text"], separator, quoted)
    start = min((widths >= width).arg_max() or 0, _MAX_TITLES)
    misfits = lines.with_columns(width=widths).slice(start).filter(pl.col("width") != width)
    filled = count_cells(misfits["text"].str.replace(f"{nothing}*$", ""), separator, quoted)
    for line, text, found in misfits.filter((misfits["width"] < width) | (filled > width))[
        :1
    ].rows():
        problem = f"found {found} fields where other rows have {width}"
        if len(text) > MAX_FIELD * found:
            problem = f"a field is longer than the limit of {MAX_FIELD:,} characters"
        raise RaggedError(f"{path}, line {line}: {problem}")
    return lines[:start], lines[start:]
