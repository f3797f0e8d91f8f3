"""Embeddings with their ids, from any format."""

from dataclasses import replace

import numpy as np
import polars as pl

from torch_geometric_fair.io.tables.embedding_table import (
    Embeddings,
    EmbeddingsSpec,
    read_embedding_table,
)
from torch_geometric_fair.io.tables.table import is_typed
from torch_geometric_fair.io.unpacking import format_suffix
from torch_geometric_fair.io.vectors.npz import read_npy, read_npz
from torch_geometric_fair.io.vectors.word2vec import read_word2vec
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import InMemory

MAX_VALUE = 1e15  # sums of squares still fit a float32


def read_embeddings(spec: EmbeddingsSpec) -> Embeddings:
    path, read = spec.path, _read(spec)
    ids, matrix = read.ids, read.matrix
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "fiu":
        raise InputError(f"{path}: the embeddings are not a matrix of numbers, or are empty")
    if ids is not None and ids.is_duplicated().any():
        repeated = ids.filter(ids.is_duplicated())[0]
        raise InputError(f"{path}: id {repeated!r:.80} comes more than once")
    matrix = np.array(matrix, dtype=np.promote_types(matrix.dtype, np.float32), order="C")
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    for row in np.flatnonzero(~(largest <= MAX_VALUE))[:1]:
        name = f"row {row + 1}" if ids is None else f"{ids[int(row)]!r:.80}"
        found = "NaN or infinity" if not np.isfinite(largest[row]) else f"{largest[row]:.3g}"
        raise InputError(
            f"{path}: the embedding of {name} holds {found}; the limit is ±{MAX_VALUE:g}"
        )
    note = f"{path.name}: {len(matrix):,} embeddings of {matrix.shape[1]:,} dimensions."
    return replace(read, matrix=matrix, notes=[note, *read.notes])


def _read(spec: EmbeddingsSpec) -> Embeddings:
    path = spec.path
    if isinstance(path, InMemory):
        if hasattr(given := path.content, "report") and given.embeddings is not None:  # a result
            return Embeddings(pl.Series(given.ids), given.embeddings.numpy())
        return (
            Embeddings(None, given) if isinstance(given, np.ndarray) else read_embedding_table(spec)
        )
    if format_suffix(path) == ".npz":
        return Embeddings(*read_npz(path))
    if format_suffix(path) == ".npy":
        return Embeddings(None, read_npy(path))
    is_table = is_typed(path) or spec.header.forced is not None or spec.choices.encoding
    vectors = None if is_table else read_word2vec(path)
    return read_embedding_table(spec) if vectors is None else Embeddings(*vectors)
