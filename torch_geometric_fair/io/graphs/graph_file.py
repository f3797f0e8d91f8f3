"""GraphML, GEXF, GML and Matrix Market, in one form."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import polars as pl

from torch_geometric_fair.io.graphs.records import MATRIX_MARKET_BANNER, GraphFile
from torch_geometric_fair.io.unpacking import BLOCK_BYTES, format_suffix, open_unpacked
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.sources import InMemory, Source

# Each reader, with the memory that it needs for a byte of text. Their libraries are slow to import.
_READERS = {
    ".graphml": ("xml_graphs:read_graphml", 20),
    ".gexf": ("xml_graphs:read_gexf", 20),
    ".gml": ("gml:read_gml", 30),
    ".mtx": ("matrix_market:read_matrix_market", 10),
}


def is_graph_file(path: Source) -> bool:
    if isinstance(path, InMemory):
        return isinstance(path.content, GraphFile)
    return _format(path) is not None


def read_graph_file(path: Source) -> GraphFile:
    if isinstance(path, InMemory):
        return path.content
    suffix = _format(path)
    if suffix is None:
        raise InputError(f"{path} is not GraphML, GEXF, GML or Matrix Market")
    name, memory_per_byte = _READERS[suffix]
    read = resolve_name(f"{__package__}.{name}")
    with open_unpacked(path) as file:
        content = b"".join(iter(lambda: file.read(BLOCK_BYTES), b""))
        check_memory(f"reading {path}", memory_per_byte * len(content), "save it as an edge list")
        graph = _with_repeats_noted(read(path, content))
    return replace(graph, notes=[f"{path.name}: {note}" for note in graph.notes])


def _format(path: Path) -> str | None:
    if format_suffix(path) in _READERS:
        return format_suffix(path)
    if not path.is_file():  # a look into a pipe would use it up
        return None
    try:
        with open_unpacked(path) as file:
            return ".mtx" if MATRIX_MARKET_BANNER.match(file.read(64)) else None
    except InputError:  # the reader of its real format says what is wrong
        return None


def _with_repeats_noted(graph: GraphFile) -> GraphFile:
    """Undirected repeats all point one way, or they would pass for one edge's two directions."""
    ends = np.sort(graph.index, axis=0) if graph.directed is False else graph.index
    pairs = pl.Series(ends[0] * len(graph.ids) + ends[1])
    repeats = len(pairs) - pairs.n_unique()
    if not repeats:
        return graph
    index = graph.index
    if graph.directed is False and graph.is_target is None:
        index = np.where(pairs.is_duplicated().to_numpy(), ends, index)
    note = f"{repeats:,} edges repeat an earlier one; all are kept."
    return replace(graph, index=index, notes=[*graph.notes, note])
