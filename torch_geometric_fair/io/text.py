"""A user's text file, gzipped or not."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_geometric_fair.io.unpacking import open_unpacked
from torch_geometric_fair.utils.errors import InputError


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[io.TextIOBase]:
    path.stat()  # a missing file is a FileNotFoundError
    try:
        with open_unpacked(path) as file, io.TextIOWrapper(file, encoding or "utf-8-sig") as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text; name its encoding, as in --encoding cp1252 "
            "or --encoding utf-16, or end its name in .gz, .parquet or .xlsx if that is what it is"
        ) from error
