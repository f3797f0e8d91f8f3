"""The entities that a model ranks first."""

from typing import Any

import numpy as np

from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.kernels.links.top_k import offer
from torch_geometric_fair.nn.kge.candidate_scores import without_sketches
from torch_geometric_fair.nn.kge.descriptions import describe
from torch_geometric_fair.nn.kge.score_blocks import Queries, score_blocks
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.triples import not_finite


def best_answers(
    model: Any, queries: Queries, known: KnownAnswers, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's ``k`` best entities but the known ones, and their scores. -1 fills a list."""
    shape = len(queries.anchors), min(k, model.num_nodes)
    check_memory("these answers", 200 * shape[0] * shape[1], "ask for fewer")
    spans = known.spans(*(part.numpy() for part in queries))
    index, best, allowed = (
        np.empty(shape, np.int64),
        np.empty(shape),
        np.ones(model.num_nodes, bool),
    )

    def choose(rows: np.ndarray, scores: np.ndarray, is_squared: bool) -> None:
        scores = scores[:, : model.num_nodes]
        if not np.isfinite([scores.min(), scores.max()]).all():
            raise not_finite()
        chosen = np.full((len(rows), shape[1]), -1)
        found = np.full(chosen.shape, -np.inf, scores.dtype)
        offer(np.ascontiguousarray(scores), 0, spans[rows], known.answers, allowed, chosen, found)
        index[rows], best[rows] = chosen, -np.sqrt(-found) if is_squared else found

    score_blocks(model, queries, choose)
    return index, best + describe(without_sketches(model)[0]).score_offset
