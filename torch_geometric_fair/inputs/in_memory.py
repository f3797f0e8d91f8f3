"""Frames, PyG's graphs and SciPy's matrices, in the forms that the readers give files."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.io.graphs.records import GraphFile
from torch_geometric_fair.io.ids import counted
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import InMemory, Source

SPLIT, FEATURE = "split", "x_"  # the columns that a graph's masks and its x become
_MASKS = {"train_mask": "train", "val_mask": "val", "test_mask": "test"}
_EDGE_COLUMNS = {"edge_weight": "weight", "weight": "weight", "rating": "weight", "time": "time"}


def as_source(name: str, value: Any, job: str) -> Source:
    if isinstance(value, str | PathLike):
        return Path(value)
    if isinstance(value, pl.LazyFrame):
        value = value.collect()
    elif hasattr(value, "iloc"):
        value = _from_pandas(name, value)
    elif scipy.sparse.issparse(value):
        value = _from_matrix(scipy.sparse.coo_array(value))
    elif isinstance(value, Tensor | np.ndarray) and name in ("edges", "test"):
        if value.ndim != 2 or len(value) != 2:
            raise InputError(f"{name} must have the shape [2, num_edges], got {list(value.shape)}")
        value = pl.DataFrame(dict(zip(("source", "target"), _array(value), strict=True)))
    elif isinstance(value, Tensor):
        value = _array(value)
    elif isinstance(value, Data | HeteroData) and job != "kge":
        value = _from_pyg(name, value, job == "classify")
    return InMemory(name, value)


def _array(value: Any) -> np.ndarray:
    if isinstance(value, Tensor):
        value = value.detach().cpu().to_dense()
        return (
            value.float() if value.element_size() < 4 and value.is_floating_point() else value
        ).numpy()
    return np.asarray(value)


def _from_pandas(name: str, frame: Any) -> pl.DataFrame:
    """Column by column, which needs no pyarrow. The index comes first, as in a Parquet file."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    levels = enumerate(frame.index.names)
    index = [(n or f"__index_level_{i}__", frame.index.get_level_values(i)) for i, n in levels]
    columns = []
    for title, column in [*(pair for pair in index if pair[0] not in frame), *frame.items()]:
        values = column.to_numpy()
        if values.dtype == object:
            holds_lists = any(isinstance(each, list | np.ndarray) for each in values[:100])
            form = (lambda cell: np.asarray(cell).tolist()) if holds_lists else str
            values = [
                None if gap else form(v) for v, gap in zip(values, column.isna(), strict=True)
            ]
        columns.append(pl.Series(str(title), values, nan_to_null=True, strict=False))
    if len({each.name for each in columns}) < len(columns):
        raise InputError(f"{name} has several columns of one name; rename them")
    return pl.DataFrame(columns)


def _from_matrix(matrix: Any) -> GraphFile:
    """Rows and columns are two sides, unless it is symmetric."""
    matrix = matrix.tocsr().tocoo()  # which sums the repeats
    matrix.eliminate_zeros()
    is_one_sided = matrix.shape[0] == matrix.shape[1] and (matrix != matrix.T).nnz == 0
    sizes = matrix.shape[: 2 - is_one_sided]
    graph = _graph(sizes, np.stack(matrix.coords), {"weight": matrix.data.astype(float)}, {})
    # A square one may as well be a directed graph, so it takes --bipartite to say.
    return replace(graph, directed=True) if sizes[1:] == sizes[:1] else graph


def _from_pyg(name: str, data: Any, with_features: bool) -> GraphFile:
    stores = [each for each in data.edge_stores if "edge_index" in each]
    stores = [each for each in stores if not (each._key and each._key[1].startswith("rev_"))]  # noqa: SLF001
    if len(stores) != 1:
        raise InputError(
            f"{name} must have one edge_index, and has {len(stores)}; edge_type_subgraph chooses "
            "among the types of a HeteroData"
        )
    (edges,), nodes, sizes = stores, data, [data.num_nodes]
    if isinstance(data, HeteroData):
        types = list(dict.fromkeys(edges._key[::2]))  # noqa: SLF001
        nodes, sizes = data[types[0]], [data[each].num_nodes for each in types]
    index = _array(edges.edge_index)
    if None in sizes or (index < 0).any() or (index >= [[sizes[0]], [sizes[-1]]]).any():
        raise InputError(f"the edge_index of {name} does not fit its num_nodes")
    about_edges = {
        title: _array(edges[key]).ravel()
        for key, title in _EDGE_COLUMNS.items()
        if key in edges and _array(edges[key]).size == index.shape[1]
    }
    return _graph(sizes, index, about_edges, _node_columns(nodes, sizes[0], with_features))


def _node_columns(store: Any, size: int, with_features: bool) -> dict[str, Any]:
    arrays = {
        key: _array(value)
        for key, value in store.items()
        if isinstance(value, Tensor | np.ndarray | list) and "edge" not in key
    }
    x = arrays.pop("x", None)
    columns = {k: v.ravel() for k, v in arrays.items() if v.shape in ((size,), (size, 1))}
    if _MASKS.keys() <= columns.keys():
        masks = [columns.pop(key).astype(bool) for key in _MASKS]
        columns[SPLIT] = np.select(masks, list(_MASKS.values()), "")
    if with_features and x is not None:
        columns |= {f"{FEATURE}{number}": each for number, each in enumerate(x.reshape(size, -1).T)}
    return columns


def _graph(
    sizes: Any, index: np.ndarray, edges: dict[str, Any], nodes: dict[str, Any]
) -> GraphFile:
    """``sizes`` has a number for each side, and ``nodes`` describes the first."""
    ids, has_sides = pl.concat(map(counted, sizes)), len(sizes) == 2
    columns = pl.DataFrame(nodes)
    columns = pl.concat([columns, columns.clear(len(ids) - sizes[0])]) if nodes else columns
    index = index.astype(np.int64) + np.array([[0], [sizes[0] * has_sides]])
    is_target = np.arange(len(ids)) >= sizes[0] if has_sides else None
    return GraphFile(
        ids, index, pl.DataFrame(edges), columns, False if has_sides else None, is_target, []
    )
