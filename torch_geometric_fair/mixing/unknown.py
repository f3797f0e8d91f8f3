"""People whose attribute is unknown are cleaned of what a reader would guess about them."""

import numpy as np
import scipy.linalg
import scipy.optimize
import torch
from scipy.stats import rankdata

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing import geometry

MOST_CLASSES = 30
_MOST_FITTED, _NEIGHBOURS = 4000, (3, 25)


def guess(x: np.ndarray, attribute: Attribute, generator: np.random.Generator) -> Attribute:
    """A score for each row, or with three classes or more the likeliest. No row's own value
    takes part in its guess, so known rows show how the unknown ones fare."""
    values = attribute.values[attribute.known].numpy()
    classes, sizes = np.unique(values, return_counts=True)
    classes = classes[np.argsort(-sizes)[:MOST_CLASSES]]
    has_classes = attribute.categorical and len(classes) > 2
    own = values[:, None] == classes if has_classes else rankdata(values)[:, None] / len(values)
    scores = expected(x, attribute.known.numpy(), own, generator)
    found = classes[scores.argmax(axis=1)] if has_classes else scores[:, 0]
    return Attribute(torch.from_numpy(found), has_classes, attribute.name)


def expected(
    x: np.ndarray, is_known: np.ndarray, own: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """For every row, an estimate of the columns that the known rows have in ``own``."""
    known = np.flatnonzero(is_known)
    targets = np.zeros((len(x) + 1, own.shape[1]), np.float32)  # the last is for no neighbour
    targets[known] = own - own.mean(axis=0)

    nearest = geometry.neighbours(x, _NEIGHBOURS[-1], is_known)
    readings = [sum(targets[each] for each in nearest.T[:k]) for k in _NEIGHBOURS]
    fitted = generator.permutation(known)[:_MOST_FITTED]
    readings += [_kernel_ridge(view, fitted, targets) for view in (x, geometry.whitened(x))]
    stacked = np.stack(readings, axis=2)
    weights = scipy.optimize.nnls(stacked[known].reshape(own.size, -1), targets[known].ravel())[0]
    return stacked @ (weights + 1e-6) + own.mean(axis=0)


def _kernel_ridge(x: np.ndarray, fitted: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """With an RBF kernel, and for a ``fitted`` row as if it had been left out."""
    x = x / max(np.sqrt(x[fitted].var(axis=0).sum()), np.float32(1e-20))
    anchors, halves = x[fitted], np.einsum("ij,ij->i", x, x) / 2

    def kernel(rows: np.ndarray | slice) -> np.ndarray:
        return np.exp((x[rows] @ anchors.T - halves[rows, None] - halves[fitted]).clip(-30, 0))

    root = scipy.linalg.cholesky(kernel(fitted) + np.eye(len(fitted), dtype=np.float32) / 2)
    weights = scipy.linalg.cho_solve((root, False), targets[fitted])
    inverse_root = scipy.linalg.get_lapack_funcs("trtri", [root])(root)[0]
    scores = np.vstack([kernel(part) @ weights for part in geometry.parts(len(x), len(fitted))])
    scores[fitted] = targets[fitted] - weights / np.square(inverse_root).sum(axis=1, keepdims=True)
    return scores
