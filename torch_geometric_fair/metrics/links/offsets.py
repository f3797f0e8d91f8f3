"""Lists with an offset for each group of sources and each target."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from torch_geometric_fair.metrics.links.top_targets import Lists, Tiles, best_lists
from torch_geometric_fair.utils.pairs import Pairs


class Offsets(NamedTuple):
    groups: np.ndarray  # each source's row of the tables
    tables: (
        np.ndarray
    )  # [2, groups, targets]: the first chooses the targets, the second orders them
    length: int  # of the lists that the second is for


def lists_with(
    offsets: Offsets | None, tiles: Tiles, rows: np.ndarray, seen: Pairs, k: int, *options: Any
) -> Lists:
    """As ``best_lists``. A shorter list is the start of a longer one."""
    if offsets is None:
        return best_lists(tiles, rows, seen, k, *options)
    groups, (choosing, ordering), length = offsets

    def shifted(some: np.ndarray) -> Iterator[np.ndarray]:
        first = 0
        for tile in tiles(some):
            yield tile + choosing[groups[some], first : first + tile.shape[1]]
            first += tile.shape[1]

    targets, scores = best_lists(shifted, rows, seen, max(k, length), *options)
    places = groups[rows, None], targets.numpy()[:, :length]
    changed = scores[:, :length] + torch.from_numpy(ordering[places] - choosing[places])
    scores[:, :length], order = changed.sort(dim=1, descending=True, stable=True)
    targets[:, :length] = targets[:, :length].gather(1, order)
    return Lists(targets[:, :k], scores[:, :k])
