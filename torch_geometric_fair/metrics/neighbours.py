"""Exact nearest neighbours, in tiles."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from torch_geometric_fair.metrics.links.top_targets import best_lists
from torch_geometric_fair.utils.pairs import Pairs

_COLUMNS = 1024


def nearest(
    queries: np.ndarray, x: np.ndarray, k: int, left_out: Pairs | None = None
) -> np.ndarray:
    """The ``k`` rows of ``x`` nearest to each query, nearest first, or -1 where they run out.

    By default the queries are the first rows of ``x``, and none is its own neighbour.
    """
    halves = np.einsum("ij,ij->i", x, x) / 2

    def tiles(rows: np.ndarray) -> Iterator[np.ndarray]:
        own = queries[rows]
        for start in range(0, len(x), _COLUMNS):
            tile = own @ x[start : start + _COLUMNS].T
            tile -= halves[start : start + _COLUMNS]
            yield tile

    if left_out is None:
        left_out = scipy.sparse.eye_array(len(queries), len(x), dtype=bool, format="csr")
    return best_lists(tiles, np.arange(len(queries)), left_out, k).targets.numpy()
