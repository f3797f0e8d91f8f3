"""A frame, a Parquet file, JSON Lines or a workbook as a table."""

import json
import zipfile
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.table import Table, from_frame
from torch_geometric_fair.io.unpacking import BLOCK_BYTES, format_suffix, open_unpacked
from torch_geometric_fair.utils.errors import EmptyError, InputError
from torch_geometric_fair.utils.memory import check_file_fits
from torch_geometric_fair.utils.sources import InMemory, Source

_BYTES_PER_CELL = 8


def read_typed(path: Source, choices: Choices) -> Table:
    return replace(_read(path), choices=choices)


def _read(path: Source) -> Table:
    if isinstance(path, InMemory):
        if not isinstance(path.content, pl.DataFrame):
            raise InputError(f"{path} must be a path or a frame, got {type(path.content).__name__}")
        return from_frame(path, path.content)
    check_file_fits(path)
    if format_suffix(path) in (".parquet", ".pq"):
        return _read_parquet(path)
    try:
        return _read_json_lines(path) if "json" in format_suffix(path) else _read_workbook(path)
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError) as error:
        cause = " ".join(str(error).split())[:200]
        kind = "JSON Lines, with one object in each line" if "json" in path.name else "a workbook"
        raise InputError(f"{path} is not {kind}: {cause}") from error


def _read_json_lines(path: Path) -> Table:
    with open_unpacked(path) as file:
        data = b"".join(iter(lambda: file.read(BLOCK_BYTES), b"")).removeprefix(BOM_UTF8)
    return from_frame(path, pl.read_ndjson(data, infer_schema_length=None), "record")


def _read_workbook(path: Path) -> Table:
    """Its first sheet, with the header left to be found as in a text file."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_file_fits(path, sum(each.file_size for each in archive.infolist()))
    book = fastexcel.read_excel(path.read_bytes())
    sheet = book.load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    table = from_frame(path, sheet.to_polars())
    if table.width == 0:
        raise EmptyError(f"{path} is empty")
    table = table.filter(table.cells.select(pl.any_horizontal(pl.all() != "")).to_series())
    others = f"{path.name}: of its {len(book.sheet_names)} sheets, only “{sheet.name}” is read."
    return replace(table, names=None, notes=[others] * (len(book.sheet_names) > 1))


def _read_parquet(path: Path) -> Table:
    data = path.read_bytes()  # polars would take a name for a glob or a URL
    try:
        scan = pl.scan_parquet(data)
        # A small file can hold any number of equal rows.
        rows = scan.select(pl.len()).collect().item()
        check_file_fits(path, _BYTES_PER_CELL * rows * len(scan.collect_schema()), rows)
        frame, indexes = _with_pandas_index(scan.collect(), path)
        table = from_frame(path, frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    index = tuple(i for i, name in enumerate(table.names or []) if name in indexes)
    return replace(table, index=index)


def _with_pandas_index(frame: pl.DataFrame, path: Path) -> tuple[pl.DataFrame, list[str]]:
    """pandas stores an evenly spaced index, even one of ids, as a range in the metadata."""
    with path.open("rb") as file:
        metadata = pl.read_parquet_metadata(file)
    names = []
    try:
        for index in json.loads(metadata["pandas"])["index_columns"]:
            if isinstance(index, dict):
                start, step = int(index["start"]), int(index["step"])
                index = str(index["name"] or "__index_level_0__")
                if index not in frame.columns:
                    frame = frame.with_columns((pl.int_range(pl.len()) * step + start).alias(index))
            names.append(index)
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        pass  # pandas did not write it
    return frame, names
