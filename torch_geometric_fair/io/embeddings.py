"""Embeddings with their ids, as npz, word2vec text or a table."""

import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from torch_geometric_fair.io.rows import is_parquet, open_text, read_parquet
from torch_geometric_fair.io.table import HeaderChoice, parse_numbers, read_table
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits


def write_npz(path: Path, ids: pl.Series, embeddings: np.ndarray) -> None:
    np.savez(path, ids=np.array(ids.to_list(), dtype=str), embeddings=embeddings)


def check_word2vec_ids(ids: pl.Series) -> None:
    spaced = ids.filter(ids.str.contains(r"\s"))
    if len(spaced):
        raise InputError(f"the word2vec format cannot hold an id with a space, as {spaced[0]!r}")


def write_word2vec(path: Path, ids: pl.Series, embeddings: np.ndarray) -> None:
    with path.open("wb") as file:
        file.write("{} {}\n".format(*embeddings.shape).encode())
        frame = pl.DataFrame(embeddings, orient="row").insert_column(0, ids.alias("id"))
        frame.write_csv(file, include_header=False, separator=" ", quote_style="never")


def read_embeddings(path: Path, header: HeaderChoice) -> tuple[pl.Series, np.ndarray]:
    if path.suffix.lower() == ".npz":
        ids, matrix = _read_npz(path)
    else:
        read = _read_vector_column if is_parquet(path) else _read_word2vec
        ids, matrix = read(path) or _read_columns(path, header)

    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "fiu":
        raise InputError(f"{path}: the embeddings are not a matrix of numbers, or are empty")
    if len(ids) != len(matrix):
        raise InputError(f"{path} has {len(ids)} ids for {len(matrix)} embeddings")
    if ids.is_duplicated().any():
        raise InputError(f"{path}: id {ids.filter(ids.is_duplicated())[0]!r} comes more than once")
    broken = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(broken):
        raise InputError(f"{path}: the embedding of {ids[int(broken[0])]!r} holds NaN or infinity")
    return ids, np.array(matrix, dtype=np.promote_types(matrix.dtype, np.float32), order="C")


def _read_npz(path: Path) -> tuple[pl.Series, np.ndarray]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            check_file_fits(path, sum(each.file_size for each in zipfile.ZipFile(file).infolist()))
            return pl.Series(arrays["ids"].astype(str).ravel()), arrays["embeddings"]
    except InputError:
        raise
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} must be an npz file with arrays 'ids' (text or integers, not Python objects) "
            f"and 'embeddings': {error}"
        ) from error


def _read_word2vec(path: Path) -> tuple[pl.Series, np.ndarray] | None:
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        first = next((line for _, line in lines if not line.startswith("#")), "")
        shape = re.fullmatch(r"(\d+)[ \t]+(\d+)", first.strip())
        if shape is None:
            return None
        count, dim = map(int, shape.groups())
        ids, rows = [], []
        for number, line in lines:
            name, _, numbers = line.replace("\t", " ").lstrip(" ").partition(" ")
            values = numbers.replace(",", ".").split()
            try:
                rows.append(np.array(values, dtype=np.float32).reshape(dim))
            except ValueError:
                if name.startswith("#"):  # with numbers it is an id, and without a comment
                    continue
                raise InputError(
                    f"{path}, line {number}: expected an id and {dim} numbers"
                ) from None
            ids.append(name)
    if len(ids) != count:
        raise InputError(f"{path} has {len(ids)} embeddings, but its first line says {count}")
    return pl.Series(ids, dtype=pl.String), np.array(rows)


def _read_vector_column(path: Path) -> tuple[pl.Series, np.ndarray] | None:
    """Parquet with an id column and a column of lists."""
    frame = read_parquet(path)
    if [dtype.is_nested() for dtype in frame.dtypes] != [False, True] or frame.is_empty():
        return None
    ids, vectors = frame.get_columns()
    try:
        matrix = vectors.cast(pl.Array(pl.Float64, len(vectors[0]))).to_numpy()
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise InputError(
            f"{path}: {vectors.name} must hold equally long lists of numbers"
        ) from error
    return ids.cast(pl.String), matrix


def _read_columns(path: Path, header: HeaderChoice) -> tuple[pl.Series, np.ndarray]:
    table = read_table(path, header)
    (ids,), width = table.ids(0), table.width
    if 2 * (parse_numbers(ids) % 1 != 0).sum() > len(ids):
        raise InputError(f"{path}: the first column must hold ids, but holds numbers like {ids[0]}")
    is_unnamed = table.names is None or table.names[-1] == ""
    width -= is_unnamed and (table.cells.to_series(width - 1) == "").all()  # a trailing separator
    columns = [table.numbers(column) for column in range(1, width)]
    return ids, pl.DataFrame(columns).to_numpy()
