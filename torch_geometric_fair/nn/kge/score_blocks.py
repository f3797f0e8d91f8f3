"""The scores of all entities for many queries, a block at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.threads import thread_map
from torch_geometric_fair.kernels.kge.ranking import distance_scores, interleave
from torch_geometric_fair.nn.kge.candidate_scores import (
    scores_by_forward,
    spaces,
    without_sketches,
)
from torch_geometric_fair.nn.kge.descriptions import Space
from torch_geometric_fair.utils.modes import evaluating

_SCORES_AT_ONCE = 2**19  # for each thread, so that they are used while still in cache
_SCORES_OF_A_PRODUCT = 2**23  # a matrix product needs many queries to outrun the memory
_FEWEST_QUERIES = 16
_MANY_ENTITIES = 50_000


class Queries(NamedTuple):
    anchors: Tensor  # the entities that are given
    relations: Tensor
    at_head: Tensor  # whether the head is asked for


class _Scorer(NamedTuple):
    score: Callable[[slice], np.ndarray]
    scores_at_once: int = _SCORES_AT_ONCE
    on_our_threads: bool = False
    is_squared: bool = False  # minus the squared distance, which has the same order


def score_blocks(
    model: Any,
    queries: Queries,
    use: Callable[[np.ndarray, np.ndarray, bool], None],
    use_l1: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None,
) -> None:
    """Calls ``use(rows, scores, is_squared)``, perhaps on several threads at once.

    ``scores`` may have spare columns at the end. Where they are minus the L1 distances among many
    entities, ``use_l1(rows, query_vectors, entity_vectors)`` is called instead, if it is given.
    """
    model, evidence = without_sketches(model)
    device = next(model.parameters()).device

    def run(rows: np.ndarray, scorer: _Scorer) -> None:
        step = max(_FEWEST_QUERIES, scorer.scores_at_once // model.num_nodes // 8 * 8)

        def run_part(start: int) -> None:
            part = slice(start, start + step)
            scores, own = scorer.score(part), rows[part]
            if evidence and scorer.is_squared:
                scores = -np.sqrt(-scores)
            for each in evidence:
                each.add_to(scores, *(q.numpy()[own] for q in queries))
            use(own, scores, scorer.is_squared and not evidence)

        starts = range(0, len(rows), step)
        list(thread_map(run_part, starts) if scorer.on_our_threads else map(run_part, starts))

    def by_forward(part: slice) -> np.ndarray:
        return _as_array(scores_by_forward(model, *(q[part] for q in moved)))

    moved = [tensor.to(device) for tensor in queries]
    with evaluating(model), torch.autocast(device.type, enabled=False):
        found = spaces(model, *moved)
        if found is None:
            run(np.arange(len(queries.anchors)), _Scorer(by_forward))
        for space in found or ():
            rows = space.rows.cpu().numpy()
            is_large = len(space.entities) >= _MANY_ENTITIES and len(rows) >= _FEWEST_QUERIES
            if use_l1 and is_large and space.p_norm == 1 and _suits_kernel(space) and not evidence:
                use_l1(rows, _as_array(space.queries), _as_array(space.entities))
            else:
                run(rows, _scorer(space))


def _suits_kernel(space: Space) -> bool:
    return space.entities.is_cpu and space.entities.dtype == torch.float32


def _scorer(space: Space) -> _Scorer:
    _, queries, entities, p_norm = space
    if p_norm is None:
        return _Scorer(lambda part: _as_array(queries[part] @ entities.T), _SCORES_OF_A_PRODUCT)
    if p_norm in (1, 2) and _suits_kernel(space):
        array, table = _as_array(queries), interleave(_as_array(entities))
        return _Scorer(
            lambda part: distance_scores(array[part], table, p_norm == 1),
            on_our_threads=True,
            is_squared=p_norm == 2,
        )
    queries, entities = _widened(queries), _widened(entities)
    exact = "donot_use_mm_for_euclid_dist"
    return _Scorer(lambda part: _as_array(-torch.cdist(queries[part], entities, p_norm, exact)))


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _as_array(x: Tensor) -> np.ndarray:
    return _widened(x.detach()).cpu().contiguous().numpy()
