"""Triples are integer tensors ``[num_triples, 3]`` of head, relation and tail."""

from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.utils.checks import check_index
from torch_geometric_fair.utils.errors import InputError

_TRIPLES_AT_ONCE = 16384


def as_triples(name: str, triples: Any, num_nodes: int, num_relations: int) -> Tensor:
    triples = torch.as_tensor(triples).cpu()
    if triples.dim() != 2 or triples.size(1) != 3:
        raise InputError(f"{name} must have shape [num_triples, 3], got {list(triples.shape)}")
    check_index(f"an entity column of {name}", triples[:, ::2], num_nodes)
    check_index(f"the relation column of {name}", triples[:, 1], num_relations)
    return triples.long().contiguous()


def triple_scores(model: Any, triples: Tensor) -> Tensor:
    """In bounded memory, on the model's device. NaN and infinity are refused."""
    device = next(model.parameters()).device
    if hasattr(model, "relation_channels"):  # TransR would copy a matrix for each triple
        scores = torch.empty(len(triples), device=device, dtype=model.rel_emb.weight.dtype)
        relations, counts = triples[:, 1].unique(return_counts=True)
        for relation, rows in zip(
            relations, triples[:, 1].argsort().split(counts.tolist()), strict=True
        ):
            for part in rows.split(_TRIPLES_AT_ONCE):
                head, _, tail = triples[part].to(device).T
                scores[part] = model(head, relation.to(device), tail).to(scores)
    else:
        parts = triples.split(_TRIPLES_AT_ONCE)
        scores = torch.cat([model(*part.to(device).T.contiguous()) for part in parts])
    if not scores.isfinite().all():
        raise not_finite()
    return scores


def not_finite() -> InputError:
    return InputError("the model gives scores that are NaN or infinite, so nothing can be ranked")


def renumbered(triples: Tensor, entities: Tensor, relations: Tensor) -> Tensor:
    """Looks each part of each triple up in its table."""
    head, relation, tail = triples.T
    return torch.stack([entities[head], relations[relation], entities[tail]], dim=1)


def is_among(triples: Tensor, others: Tensor) -> Tensor:
    both = pl.DataFrame(torch.cat([triples, others]).numpy(), orient="row").to_struct()
    return both[: len(triples)].is_in(both[len(triples) :].implode()).to_torch()


def with_reverses(triples: np.ndarray, num_nodes: int) -> np.ndarray:
    """Each triple's own place, or where a pair is linked both ways, that of the pair's first."""
    heads, tails = triples[:, 0], triples[:, 2]
    has_reverse = np.isin(heads * num_nodes + tails, tails * num_nodes + heads) & (heads != tails)
    places, pairs = (
        np.arange(len(triples)),
        np.minimum(heads, tails) * num_nodes + np.maximum(heads, tails),
    )
    _, first, pair = np.unique(pairs[has_reverse], return_index=True, return_inverse=True)
    places[has_reverse] = places[has_reverse][first][pair]
    return places
