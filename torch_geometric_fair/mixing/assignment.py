"""Pairs people with positions, one to one, so that each is near their own vector."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment

from torch_geometric_fair.kernels.core.threads import thread_map
from torch_geometric_fair.metrics.probes.cross_validation import one_blas_thread
from torch_geometric_fair.mixing import geometry

# The work on a block grows with its size cubed, so a larger table gets smaller blocks.
_PAIRS, _SMALLEST_BLOCK, _LARGEST_BLOCK = 2 * 10**7, 200, 2500
_ROUGH_BLOCK = 1000
_TEMPERATURES, _SCALINGS = (1.0, 0.3), 15  # in units of the gap to a row's fourth choice


def assign(
    x: np.ndarray, classes: np.ndarray, positions: np.ndarray, dealt: np.ndarray, is_fine: bool
) -> np.ndarray:
    """The position of each row of ``x``, among those that were ``dealt`` its class."""
    size = int(
        np.clip(_PAIRS // len(x), _SMALLEST_BLOCK, _LARGEST_BLOCK if is_fine else _ROUGH_BLOCK)
    )
    taken = np.empty(len(x), int)

    def blocks(rows: np.ndarray, places: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if len(rows) <= size:
            yield rows, places
            return
        axis = geometry.leading_axis(x, rows)
        parts = geometry.halves(x, rows, axis), geometry.halves(positions, places, axis)
        for half in zip(*parts, strict=True):
            yield from blocks(*half)

    def solve(block: tuple[np.ndarray, np.ndarray]) -> None:
        rows, places = block
        own, offered = (each - each.mean(axis=0) for each in (x[rows], positions[places]))
        # Squared distances, less a term for each row, which changes no choice.
        costs = np.square(offered).sum(axis=1) / 2 - own @ offered.T
        taken[rows] = places[linear_sum_assignment(_with_prices(costs))[1]]

    with one_blas_thread():
        pairs = zip(geometry.members(classes), geometry.members(dealt), strict=True)
        found = thread_map(lambda pair: list(blocks(*pair)), pairs)
        thread_map(solve, [block for each in found for block in each])
    return taken


def _with_prices(costs: np.ndarray) -> np.ndarray:
    """A price for each position, from Sinkhorn's scaling. The best assignment stays the best, but
    few people still want the same position, so it is found several times as fast."""
    if len(costs) < _SMALLEST_BLOCK // 2:
        return costs
    costs = costs - costs.min(axis=1, keepdims=True)
    costs -= costs.min(axis=0)
    gap = np.partition(costs[:: len(costs) // 50], 3, axis=1)[:, 3].mean()
    for temperature in gap * np.array(_TEMPERATURES, np.float32) if gap > 1e-20 else ():
        odds, weights = np.exp(-(costs / temperature).clip(max=20)), np.ones_like(costs[0])
        for _ in range(_SCALINGS):
            weights = 1 / (1 / (odds @ weights) @ odds)
        costs -= temperature * np.log(weights)
        costs -= costs.min(axis=1, keepdims=True)
    return costs
