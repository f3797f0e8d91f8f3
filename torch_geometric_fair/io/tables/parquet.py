"""A Parquet file or a frame as a table."""

import json
from dataclasses import replace
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.tables.table import Table, from_frame
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits
from torch_geometric_fair.utils.sources import InMemory, Source

_BYTES_PER_CELL = 8


def read_typed(path: Source) -> Table:
    if isinstance(path, InMemory):
        if not isinstance(path.content, pl.DataFrame):
            raise InputError(f"{path} must be a path or a frame, got {type(path.content).__name__}")
        table = from_frame(path, path.content)
        names = enumerate(table.names or [])
        return replace(table, index=tuple(i for i, n in names if n.startswith("__index_level_")))
    check_file_fits(path)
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
