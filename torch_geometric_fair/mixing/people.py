"""Which nodes of a graph are people, and so are cleaned even where their attribute is unknown."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metrics.link_prediction import graph_sides

_USUAL, _FOREIGN = 0.75, 0.1


def among_nodes(edges: np.ndarray, known: Tensor) -> Tensor:
    """All, unless the graph has two sides and only one of them has known values."""
    sides = graph_sides(edges, len(known))
    if sides is None:
        return torch.ones_like(known)
    return torch.from_numpy(np.isin(sides, [-1, *np.unique(sides[known.numpy()])]))


def among_entities(triples: Tensor, known: Tensor) -> Tensor:
    """The known, and those that play the same roles as heads or tails.

    A band wins awards as people do. It is told by a role that hardly any known person has, together
    with the lack of every role that most of them have.
    """
    size = len(known)
    ends = [(2 * triples[:, 1] + side) * size + triples[:, 2 * side] for side in (0, 1)]
    keys = torch.cat(ends).unique()
    role, entity = keys // size, keys % size
    share = role.bincount(known[entity].float()) / role.bincount()
    likeness = entity.bincount(share[role], size) / entity.bincount(minlength=size)
    typical = likeness[known].nanmedian()
    is_usual = role.bincount(known[entity].float()) >= _USUAL * known.sum()
    has_usual, has_foreign = (
        entity.bincount(each[role].float(), size) > 0
        for each in (is_usual, share < _FOREIGN * typical)
    )
    is_other = has_foreign & ~has_usual & is_usual.any()
    return known | ((likeness >= typical / 2) & ~is_other)
