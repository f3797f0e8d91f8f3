"""Where links follow the classes, each class has a space of its own, and they can be overlaid."""

import numpy as np
import scipy.linalg
import scipy.sparse

from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.provable import Wishes, misfit
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.utils.pairs import as_pairs

_MOST_ROWS = 100_000
_BETTER_FIT = 0.75  # it gives up the vectors' lengths, and has to make up for that
_AXES, _DRIFT = 32, 0.3
_MOST_STEPS, _SMOOTH = 20, 0.45  # the mean squared length at which smoothing stops


def realigned_if_better(
    usual: Wishes,
    x: np.ndarray,
    classes: np.ndarray,
    cells: np.ndarray,
    edges: np.ndarray,
    secret: Secret,
) -> Wishes:
    if len(x) > _MOST_ROWS:
        return usual
    other = Realigned(x.astype(np.float32), classes, as_pairs(edges, (len(x), len(x)), True))
    is_better = misfit(other, cells, secret) < _BETTER_FIT * misfit(usual, cells, secret)
    return other if is_better else usual


class Realigned(Wishes):
    """Each class is cut to its own leading axes, and turned to fit the positions that it got.

    It keeps the cosines within a class, and not the space of the vectors.
    """

    revisions = 3

    def __init__(self, x: np.ndarray, classes: np.ndarray, graph: scipy.sparse.csr_array) -> None:
        self._members, self._step = geometry.members(classes), _mean_of_neighbours(graph, classes)
        self._channels, x = x.shape[1], geometry.unit(x)
        for rows in self._members:
            x[rows] -= x[rows].mean(axis=0)
        x = geometry.unit(x)
        for _ in range(_MOST_STEPS):
            x = (x + self._step @ x) / 2
            if np.square(x).sum(axis=1).mean() < _SMOOTH:
                break
        self._own = np.zeros((len(x), min(_AXES, x.shape[1])), np.float32)
        for rows in self._members:
            axes = np.linalg.svd(x[rows].T @ x[rows])[0][:, : self._own.shape[1]]
            self._own[rows] = geometry.unit(x[rows] @ axes)
        self.vectors = self._own.copy()

    def revise(self, placed: np.ndarray) -> None:
        for rows in self._members:
            turn = scipy.linalg.orthogonal_procrustes(self._own[rows], placed[rows])[0]
            self.vectors[rows] = self._own[rows] @ turn
        self.vectors += _DRIFT * (self._step @ placed - self.vectors)
        self.vectors = geometry.unit(self.vectors)

    def restored(self, positions: np.ndarray) -> np.ndarray:
        return np.pad(positions, ((0, 0), (0, self._channels - positions.shape[1])))


def _mean_of_neighbours(
    graph: scipy.sparse.csr_array, classes: np.ndarray
) -> scipy.sparse.csr_array:
    """Of those in a node's own class, or the node itself if there is none."""
    ends = np.stack(graph.nonzero())
    ends = ends[:, classes[ends[0]] == classes[ends[1]]]
    alone = np.flatnonzero(np.bincount(ends[0], minlength=len(classes)) == 0)
    ends = np.hstack([ends, [alone, alone]])
    shares = 1 / np.bincount(ends[0])[ends[0]].astype(np.float32)
    return scipy.sparse.csr_array((shares, tuple(ends)), graph.shape)
