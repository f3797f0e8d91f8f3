import numpy as np
from scipy.sparse import csr_array

from torch_geometric_fair.kernels.core.jit import kernel
from torch_geometric_fair.kernels.core.rows import prefetch_row
from torch_geometric_fair.kernels.core.threads import spans, thread_map

_AHEAD = 8


@kernel
def mean_of_sources(x: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each node, over the edges into it; zero if there are none."""
    means, counts = np.zeros_like(x), np.zeros(len(x), np.int64)
    for edge in range(len(source)):
        row, total = x[source[edge]], means[target[edge]]
        counts[target[edge]] += 1
        for c in range(len(row)):
            total[c] += row[c]
    for node in range(len(x)):
        for c in range(x.shape[1]):
            means[node, c] /= max(counts[node], 1)
    return means


def sparse_product(matrix: csr_array, x: np.ndarray) -> np.ndarray:
    """``matrix @ x`` in float32, on threads."""
    if matrix.shape[1] != len(x):
        raise ValueError(f"cannot multiply the shapes {matrix.shape} and {x.shape}")
    x, weights = (np.ascontiguousarray(each, np.float32) for each in (x, matrix.data))
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    sums = np.zeros((matrix.shape[0], x.shape[1]), np.float32)
    thread_map(
        lambda rows: _add_rows(starts[rows.start :], columns, weights, x, sums[rows]),
        spans(len(sums), 4),
    )
    return sums


@kernel
def _add_rows(
    starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, x: np.ndarray, sums: np.ndarray
) -> None:
    """Its time goes on waiting for rows of ``x``, so it asks for them early."""
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            prefetch_row(x, columns[min(entry + _AHEAD, len(columns) - 1)])
            total, weight, own = sums[row], weights[entry], x[columns[entry]]
            for c in range(len(own)):
                total[c] += weight * own[c]
