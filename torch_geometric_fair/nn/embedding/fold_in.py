"""A node's vector from those of its partners, by a linear map that was fitted on other nodes."""

import numpy as np

from torch_geometric_fair.kernels.core.aggregation import sparse_product
from torch_geometric_fair.utils.pairs import Pairs, row_lengths

_PRIOR_EDGES, _RIDGE = 5, 0.1


def summary(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The partners' mean, shrunk where they are few, and how many they are."""
    counts = counts[:, None].astype(np.float32)
    return np.hstack([sums / (counts + _PRIOR_EDGES), np.log1p(counts), np.ones_like(counts)])


def summaries(pairs: Pairs, partners: np.ndarray) -> np.ndarray:
    return summary(sparse_product(pairs, partners), row_lengths(pairs))


def fitted_map(inputs: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A ridge regression, which holds back most where the rows are few for their width."""
    x, y = inputs[:, :-1].astype(float), vectors.astype(float)
    centre, mean = x.mean(axis=0), y.mean(axis=0)
    products = (x - centre).T @ (x - centre)
    ridge = _RIDGE * products.diagonal()[:-1].mean() * x.shape[1] / len(x) + 1e-9
    slopes = np.linalg.solve(products + ridge * np.eye(len(centre)), (x - centre).T @ (y - mean))
    return np.vstack([slopes, mean - centre @ slopes]).astype(np.float32)
