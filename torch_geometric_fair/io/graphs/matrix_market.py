"""Matrix Market, through SciPy."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse

from torch_geometric_fair.io.graphs.records import MATRIX_MARKET_BANNER, GraphFile
from torch_geometric_fair.utils.errors import InputError

_SIZE_LINE = re.compile(rb"^[ \t]*\d.*", re.MULTILINE)
_REAL = rb"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:-?inf(?:inity)?|nan))"
_MAX_ISOLATED = 10_000_000


def read_matrix_market(path: Path, content: bytes) -> GraphFile:
    content = MATRIX_MARKET_BANNER.sub(b"%%MatrixMarket", content[:64], 1) + content[64:] + b"\n"
    try:
        rows, columns, entries, layout, kind, symmetry = scipy.io.mminfo(io.BytesIO(content))
        if kind == "complex" or symmetry not in ("general", "symmetric"):
            raise ValueError(f"a {kind} {symmetry} matrix does not hold the weights of a graph")
        if symmetry == "symmetric" and rows != columns:
            raise ValueError("a symmetric matrix must be square")
        is_too_large = entries > len(content) or (layout == "array" and rows * columns != entries)
        if is_too_large or max(rows, columns) > 2 * entries + _MAX_ISOLATED:
            raise ValueError(
                f"it declares {rows:,} × {columns:,} with {entries:,} entries, far more than it "
                f"holds (the limit is {_MAX_ISOLATED:,} nodes without an edge)"
            )
        if not rows or not columns:
            raise ValueError("it has no nodes")
        _check_entries(content, layout, kind)
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content)))
    except (ValueError, OverflowError, RuntimeError) as error:
        reason = " ".join(str(error)[:200].split())
        raise InputError(f"{path} cannot be read as Matrix Market: {reason}") from error

    index, weights = np.array([matrix.row, matrix.col], dtype=np.int64), matrix.data
    if symmetry == "symmetric":  # SciPy has added each entry's mirror image
        is_lower = index[0] >= index[1]
        index, weights = np.ascontiguousarray(index[:, is_lower]), weights[is_lower]
    ids, is_target = pl.int_range(1, rows + 1, eager=True), None
    notes = ["the ids are the numbers of the rows and columns, from 1."]
    if rows != columns:
        ids = pl.concat([ids, pl.int_range(1, columns + 1, eager=True)])
        is_target = np.arange(rows + columns) >= rows
        index[1] += rows
        notes.append(f"its {rows:,} rows and {columns:,} columns are two sides.")
    edges = pl.DataFrame({} if kind == "pattern" else {"weight": weights.astype(np.float64)})
    directed = False if symmetry == "symmetric" else None
    ids = ids.cast(pl.String).alias("id")
    return GraphFile(ids, index, edges, pl.DataFrame(), directed, is_target, notes)


def _check_entries(content: bytes, layout: str, kind: str) -> None:
    """SciPy ignores the rest of a line, so it would read a weight of 1,5 as 1."""
    fields = [rb"\d+"] * 2 * (layout == "coordinate")
    if kind != "pattern":
        fields.append(rb"-?\d+" if "integer" in kind else _REAL)
    misfit = re.compile(rb"\n(?![ \t]*(?:%s[ \t]*)?\r?(?:\n|\Z))" % rb"[ \t]+".join(fields))
    size_line = _SIZE_LINE.search(content)
    found = misfit.search(content, size_line.end() if size_line else 0)
    if found:
        line = content.count(b"\n", 0, found.end()) + 1
        raise ValueError(f"line {line} is not an entry of a {kind} {layout} matrix")
