"""A delimited text file or a Parquet file as rows of text, with their line numbers."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits

_WHITESPACE = " "
_SEPARATORS = ("\t", ";", ",", "|", _WHITESPACE)
# "#tag" may be an id, so it is a comment only among ids that are numbers.
_COMMENT, _MARKED = re.compile(r"\s*[#%]([#%\s]|$)"), re.compile(r"\s*[#%]")
_SAMPLE_LINES = 200
_CELLS_PER_CHUNK = 1_000_000


@dataclass(frozen=True)
class Rows:
    cells: pl.DataFrame  # stripped text; an empty cell is ""
    lines: pl.Series
    titles: list[tuple[int, list[str]]]  # rows at the top that are narrower than the rest
    names: list[str] | None = None  # Parquet knows its column names


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOBase]:
    check_file_fits(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text; save it as UTF-8, or end its name in .gz or .parquet "
            "if that is what it is"
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from error


def read_parquet(path: Path) -> pl.DataFrame:
    check_file_fits(path)
    try:
        with path.open("rb") as file:  # polars would take a name for a glob or a URL
            return pl.read_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error


def read_rows(path: Path, triples: bool = False) -> Rows:
    """A file of ``triples`` has no comments, and no quoting if tabs or spaces separate it."""
    if is_parquet(path):
        frame = read_parquet(path)
        frame = frame.select(pl.nth(i) for i, t in enumerate(frame.dtypes) if not t.is_nested())
        cells = frame.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
        return Rows(cells, pl.int_range(1, len(cells) + 1, eager=True), [], frame.columns)

    with open_text(path) as file:
        lines = iter(file) if triples else _uncommented(file)
        sample = list(islice(filter(str.strip, lines), _SAMPLE_LINES))
    if not sample:
        raise InputError(f"{path} is empty")
    unmarked = [line for line in sample if not _MARKED.match(line)]
    ids_are_numbers = not triples and {x.lstrip()[0].isdigit() for x in unmarked[1:]} == {True}
    separator, width = _find_separator(unmarked if ids_are_numbers else sample, triples)
    with open_text(path) as file:
        lines = iter(file) if triples else _uncommented(file)
        if ids_are_numbers:
            header = _marked_header(sample, unmarked[0], separator, width)
            lines = _uncommented(file, _MARKED, header)
        return _collect(path, _records(path, lines, separator, triples), width)


def _uncommented(
    file: io.TextIOBase, comment: re.Pattern[str] = _COMMENT, header: str | None = None
) -> Iterator[str]:
    """Comments become empty lines, so that line numbers stay right."""
    return ("\n" if comment.match(line) and line != header else line for line in file)


def _marked_header(sample: list[str], first_row: str, separator: str, width: int) -> str | None:
    """A line such as ``#id,gender``, right above the numbers."""
    above = sample[: sample.index(first_row)][-1:]
    fits = [len(row) for row in _reader(iter(above), separator, False, False)] == [width]
    return above[0] if fits and first_row.lstrip()[0].isdigit() else None


def _reader(
    lines: Iterator[str], separator: str, triples: bool, strict: bool
) -> Iterator[list[str]]:
    if separator == _WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    is_verbatim = triples and separator in ("\t", _WHITESPACE)
    quote = None if is_verbatim else '"'
    return csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )


def _find_separator(sample: list[str], triples: bool) -> tuple[str, int]:
    """The separator that cuts the most lines into the same number of fields, and that number."""
    found: list[tuple[int, str, int]] = []
    for separator in _SEPARATORS:
        # Counted from the end, so that the body wins a tie with a title.
        widths = [
            len(row)
            for line in sample[::-1]
            for row in _reader(iter([line]), separator, triples, False)
        ]
        width, count = Counter(widths).most_common(1)[0]
        if triples and 3 in widths and 2 * widths.count(3) >= len(sample):
            return separator, 3
        if triples and separator == "\t" and width > 1:  # names may hold any other separator
            return separator, width
        if width > 1:
            # Values hold spaces far more often than a table's rows differ in length.
            is_last_resort = separator == _WHITESPACE and any(2 * f[0] > len(sample) for f in found)
            found.append((0 if is_last_resort else count, separator, width))
    return max(found, key=lambda candidate: candidate[0], default=(0, ",", 1))[1:]


def _records(
    path: Path, lines: Iterator[str], separator: str, triples: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = _reader(lines, separator, triples, strict=True)
    line = 1
    try:
        for row in reader:
            if any(row):
                yield line, row
            line = reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: the quoting is broken ({error})") from error


def _collect(path: Path, records: Iterator[tuple[int, list[str]]], width: int) -> Rows:
    titles: list[tuple[int, list[str]]] = []
    chunks: list[pl.DataFrame] = []
    lines: list[int] = []
    cells: list[str] = []

    def flush() -> None:
        flat = pl.Series(cells, dtype=pl.String).str.strip_chars()
        columns = {str(i): flat.gather_every(width, i) for i in range(width)}
        chunks.append(pl.DataFrame({**columns, "line": pl.Series(lines, dtype=pl.Int64)}))
        cells.clear()
        lines.clear()

    for line, row in records:
        if len(row) != width:
            if len(row) < width and not (lines or chunks):
                titles.append((line, row))
                continue
            if len(row) < width or any(row[width:]):
                raise InputError(
                    f"{path}, line {line}: found {len(row)} fields where other rows have {width}"
                )
        cells += row[:width]
        lines.append(line)
        if len(cells) >= _CELLS_PER_CHUNK:
            flush()
    flush()

    frame = pl.concat(chunks, rechunk=True).filter(pl.any_horizontal(pl.exclude("line") != ""))
    return Rows(frame.drop("line"), frame["line"], titles)
