"""Lines to cells. polars splits them, and Python's reader does where quotes hide a separator."""

import csv
import re
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.text import open_text
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits

MAX_LINE = 2**22
QUOTED = r'"(?:[^"]|"")*"'


def read_lines(path: Path, encoding: str | None = None) -> pl.DataFrame:
    """The columns ``line`` and ``text``, without blank lines."""
    pieces, size, count = [pl.Series("text", [], pl.String)], 0, 0
    with open_text(path, encoding) as file:
        while piece := file.read(MAX_LINE) + file.readline(MAX_LINE + 1):
            pieces.append(pl.Series([piece.removesuffix("\n")]).str.split("\n")[0])
            size, count = size + len(piece), count + len(pieces[-1])
            if len(pieces[-1][-1]) > MAX_LINE:
                raise InputError(f"{path}, line {count}: the limit is {MAX_LINE:,} characters")
            check_file_fits(path, size, count)
    lines = pl.concat(pieces).to_frame().with_row_index("line", 1)
    return lines.filter(pl.col("text").str.contains(r"\S"))


def single_spaced(text: pl.Series, separator: str) -> pl.Series:
    """Any run of spaces and tabs separates two cells, unless it is in quotes."""
    if separator != " " or not text.str.contains(r"\t|  |^ | $").any():
        return text
    return text.str.replace_all(rf"({QUOTED}|[^ \t]+)[ \t]*", "${1} ").str.strip_chars()


def count_cells(text: pl.Series, separator: str, quoted: bool) -> pl.Series:
    text = single_spaced(text, separator)
    text = (
        text.str.replace_all(rf"(^|{re.escape(separator)}) *{QUOTED}", "${1}") if quoted else text
    )
    return text.str.count_matches(separator, literal=True) + 1


def split(path: Path, lines: pl.DataFrame, separator: str, quoted: bool) -> pl.DataFrame:
    """The columns ``line`` and ``cells``, with a list for each record."""
    text, cell = single_spaced(lines["text"], separator), pl.element().str.strip_chars()
    cells = text.str.split(separator)
    if quoted and text.str.contains('"', literal=True).any():
        is_whole = cell.str.contains(f"^{QUOTED}$")
        is_cut = cells.list.eval(cell.str.starts_with('"') & ~is_whole).list.any()
        widths = cells.list.len().slice(is_cut.arg_max() or 0)
        if is_cut.any() and not (
            separator == "\t" and (widths == cells.list.len().mode().max()).all()
        ):
            return _by_the_rules(path, lines["line"], text, separator)
        inside = cell.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
        cells = cells.list.eval(pl.when(is_whole).then(inside).otherwise(cell))
    return pl.DataFrame({"line": lines["line"], "cells": cells})


def _by_the_rules(path: Path, numbers: pl.Series, text: pl.Series, separator: str) -> pl.DataFrame:
    """A record goes on over several lines only if its quoting is flawless, and hides no tab."""
    sep = re.escape(separator)
    regular = rf'^(?:(?: *{QUOTED} *|(?:[^"\n{sep}][^\n{sep}]*)?)(?:{sep}|$))*$'
    escaped = text.str.replace_all('\\"', '""', literal=True)  # as R and MySQL write a quote
    text = text.zip_with(text.str.contains(regular) | ~escaped.str.contains(regular), escaped)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(text + "\n", delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append(row)
        starts.append(reader.line_num)
    records = pl.DataFrame({"line": numbers.gather(starts[:-1]), "cells": rows})
    for place in records["cells"].list.join("").str.contains("\n").arg_true():
        hides_tab = any("\t" in cell and "\n" in cell for cell in rows[place])
        if (
            hides_tab
            or not text[starts[place] : starts[place + 1]].str.join("\n").str.contains(regular)[0]
        ):
            raise InputError(f"{path}, line {numbers[starts[place]]}: the quoting is broken")
    return records
