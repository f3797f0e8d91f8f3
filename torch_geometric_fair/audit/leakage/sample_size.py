"""Which rows the probes get, and how many they would need."""

import math
from collections.abc import Callable

import numpy as np

from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics.probes.targets import FOLDS

FEWEST_ROWS = 20
MAX_PROBED_CLASSES = 30
_MOST_ROWS = 10**9


def rows_per_class(sizes: np.ndarray, max_rows: int) -> int:
    """Small classes are kept whole, and large ones are cut to this size, to fit ``max_rows``."""
    ordered = np.sort(sizes)
    left = max_rows - (np.cumsum(ordered) - ordered)
    return int((left // np.arange(len(ordered), 0, -1)).max(initial=FEWEST_SHOWN))


def information(sizes: np.ndarray) -> np.ndarray:
    """What a ``ClassTarget`` with these classes would have, if nothing is given."""
    return sizes * (sizes.sum() - sizes) / (sizes.sum() + FOLDS)


def fewest_rows(suffice: Callable[[int], bool], start: int) -> int | None:
    """The first number from ``start`` on that suffices, among those with two significant digits."""
    rows = start
    while rows < _MOST_ROWS:
        if suffice(rows):
            return rows
        step = 10 ** max(math.floor(math.log10(max(rows, 1))) - 1, 0)
        rows = (rows // step + 1) * step
    return None
