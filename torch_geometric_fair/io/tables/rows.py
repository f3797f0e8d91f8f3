"""A delimited text file or any other file of rows as a table whose header is not settled yet."""

from pathlib import Path

import polars as pl

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.comments import MARKED, REMARK, find_comments
from torch_geometric_fair.io.tables.separators import BRACKETS, find_dialect
from torch_geometric_fair.io.tables.splitting import QUOTED, read_lines, split
from torch_geometric_fair.io.tables.table import MAX_FIELD, Table, is_typed
from torch_geometric_fair.io.tables.typed_files import read_typed
from torch_geometric_fair.utils.errors import EmptyError, InputError
from torch_geometric_fair.utils.memory import check_file_fits
from torch_geometric_fair.utils.sources import InMemory, Source

MAX_COLUMNS = 65_536
_SAMPLE_LINES, _MAX_TITLES = 200, 100
_TEXT = pl.col("text")


class RaggedError(InputError):
    """The rows differ in length."""


def read_rows(path: Source, triples: bool = False, choices: Choices | None = None) -> Table:
    """A file of ``triples`` has no comments, and no quoting if tabs or spaces separate it."""
    choices = choices or Choices()
    if isinstance(path, InMemory) or is_typed(path):
        return read_typed(path, choices)
    return as_rows(path, read_lines(path, choices.encoding), choices, triples)


def as_rows(path: Path, lines: pl.DataFrame, choices: Choices, triples: bool = False) -> Table:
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
    records = split(path, lines, separator, dialect.quoted)
    top, body = _part_titles(path, records, width)
    cells = body["cells"].list.head(width).list.to_struct(fields=list(map(str, range(width))))
    last_title = lines.filter(pl.col("line").is_in(top["line"].tail(1).implode()))["text"]
    table = Table(
        path,
        None,
        cells.struct.unnest().select(pl.all().str.strip_chars()),
        body["line"],
        titles=[(line, [cell.strip() for cell in row]) for line, row in top.rows()],
        has_quoted_title=last_title.str.contains('^".*"$').any(),
        comments=comments,
        notes=notes,
        choices=choices,
    )
    table.check_field_lengths()
    return table


def _sample(path: Path, text: pl.Series, triples: bool) -> pl.Series:
    text = text.head(50 * _SAMPLE_LINES)
    for comment in () if triples else (REMARK, MARKED):
        rest = text.filter(~text.str.contains(comment))
        text = rest if len(rest) or comment == REMARK else text
    if text.is_empty():
        raise EmptyError(f"{path} is empty")
    text = text.head(_SAMPLE_LINES).str.replace_all(r'\\"[^"]*\\"', "")
    # The further lines of a quoted cell say nothing of the separator.
    joined = text.str.join("\n").str.replace_all(f"(?m)(^|[,;\t|]){QUOTED}", '${1}""')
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
    path: Path, records: pl.DataFrame, width: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Narrow rows at the top, and the others, which must be equally wide."""
    cells, widths = pl.col("cells").list, pl.col("cells").list.len()
    if not records.select(cells.first().str.contains(r"\S").all()).item():
        records = records.filter(cells.join("").str.contains(r"\S"))
    start = min(records.select((widths >= width).arg_max()).item() or 0, _MAX_TITLES)
    misfits = records[start:].filter(widths != width)
    for line, row in misfits.filter(
        (widths < width) | cells.slice(width).list.join("").str.contains(r"\S")
    )[:1].rows():
        problem = f"found {len(row)} fields where other rows have {width}"
        if max(map(len, row)) > MAX_FIELD:
            problem = f"a field is longer than the limit of {MAX_FIELD:,} characters"
        raise RaggedError(f"{path}, line {line}: {problem}")
    return records[:start], records[start:]
