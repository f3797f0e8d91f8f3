"""Which nodes of a graph are people, and so are cleaned even where their attribute is unknown."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metrics.link_prediction import graph_sides


def among_nodes(edges: np.ndarray, known: Tensor) -> Tensor:
    """All, unless the graph has two sides and only one of them has known values."""
    sides = graph_sides(edges, len(known))
    if sides is None:
        return torch.ones_like(known)
    return torch.from_numpy(np.isin(sides, [-1, *np.unique(sides[known.numpy()])]))


def among_entities(triples: Tensor, known: Tensor) -> Tensor:
    """The known, and those that play the same roles as heads or tails."""
    size = len(known)
    ends = [(2 * triples[:, 1] + side) * size + triples[:, 2 * side] for side in (0, 1)]
    keys = torch.cat(ends).unique()
    role, entity = keys // size, keys % size
    share = role.bincount(known[entity].float()) / role.bincount()
    likeness = entity.bincount(share[role], size) / entity.bincount(minlength=size)
    return known | (likeness >= likeness[known].nanmedian() / 2)
