"""Positions are fixed first, and then given the classes in a secret random order."""

import numpy as np

from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.assignment import assign
from torch_geometric_fair.mixing.secret import Secret

_RATE = 0.3
_ROW_DRAWS, _USUAL_DRAWS, _CHEAP_ROW_DRAWS, _MOST_DRAWS = 600_000, 10, 100_000, 30


class Wishes:
    """Where people would like to be: where they are, once their class has the common mean.

    The leading axes are stretched, since a move along them changes a dot product most.
    """

    revisions = 0  # how often it pays to ask again, once people have a place

    def __init__(self, x: np.ndarray, classes: np.ndarray) -> None:
        variances, axes = geometry.axes(x)
        stretch = (variances / variances[0]).astype(np.float32) ** 0.25
        self._mean, self._back = x.mean(axis=0), (axes / stretch).T
        self.vectors = x @ (axes * stretch)
        for rows in geometry.members(classes):
            self.vectors[rows] -= self.vectors[rows].mean(axis=0, dtype=float).astype(np.float32)

    def revise(self, placed: np.ndarray) -> None:
        """Adapts the wishes to where everyone was put."""

    def restored(self, positions: np.ndarray) -> np.ndarray:
        """With the channels of the input."""
        return positions @ self._back + self._mean


def dealt_out(wishes: Wishes, classes: np.ndarray, secret: Secret) -> np.ndarray:
    """A position for each person. Throw-away draws pull each towards the people who take it."""
    size = len(classes)
    draws = min(_ROW_DRAWS // size, max(_CHEAP_ROW_DRAWS // size, _USUAL_DRAWS), _MOST_DRAWS)
    positions = wishes.vectors.copy() if draws else wishes.vectors
    for number in range(draws):
        taken = _taken(wishes, classes, positions, secret.order(f"draw {number}", size), False)
        positions[taken] += _RATE * (wishes.vectors - positions[taken])
    # The proof needs the positions final before this draw, and the draw made only once.
    taken = _taken(wishes, classes, positions, secret.order("last draw", size), True)
    return wishes.restored(positions)[taken]


def misfit(wishes: Wishes, classes: np.ndarray, secret: Secret) -> float:
    """How far a trial draw puts people from their wishes, as a share of the variance."""
    positions = wishes.vectors.copy()
    taken = _taken(wishes, classes, positions, secret.order("trial", len(classes)), False)
    errors = np.square(positions[taken] - wishes.vectors).mean(axis=0)
    return float(errors.sum() / max(wishes.vectors.var(axis=0).sum(), 1e-30))


def _taken(
    wishes: Wishes, classes: np.ndarray, positions: np.ndarray, order: np.ndarray, is_last: bool
) -> np.ndarray:
    taken = assign(wishes.vectors, classes, positions, classes[order], is_last)
    for _ in range(wishes.revisions if is_last else min(wishes.revisions, 1)):
        wishes.revise(positions[taken])
        taken = assign(wishes.vectors, classes, positions, classes[order], is_last)
    return taken
