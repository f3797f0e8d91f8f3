"""Link prediction in a knowledge graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.kernels.kge.ranking import filtered_ranks
from torch_geometric_fair.kernels.kge.screening import screened_ranks
from torch_geometric_fair.nn.kge.score_blocks import Queries, score_blocks
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.triples import as_triples, not_finite


@dataclass(frozen=True)
class Ranks:
    """The ranks, from 1, of the true answers. Figures cover both sides.

    Args:
        head: The rank of each triple's head.
        tail: The rank of each triple's tail.
    """

    head: Tensor
    tail: Tensor

    @property
    def mrr(self) -> float:
        return float(self._both.reciprocal().mean())

    @property
    def mean_rank(self) -> float:
        return float(self._both.mean())

    def hits(self, k: int) -> float:
        """The share of the ranks that are at most ``k``.

        Args:
            k: The worst rank that counts.
        """
        return float((self._both <= k).double().mean())

    def to_dict(self) -> dict[str, float]:
        hits = {f"hits@{k}": self.hits(k) for k in (1, 3, 10)}
        return {"mrr": self.mrr, "mean_rank": self.mean_rank, **hits}

    @property
    def _both(self) -> Tensor:
        return torch.cat([self.head, self.tail])


def rank_triples(model: KGEModel, triples: Tensor, known: Tensor | None) -> Ranks:
    """Ranks each triple's head and tail among all entities. Ties get their mean rank.

    Args:
        model: Any ``KGEModel``. A score that is NaN or infinite is an error.
        triples: ``[num_triples, 3]``: head, relation and tail.
        known: The true triples of all splits, such as ``graph.triples``. Other true answers are
            left out of a ranking, those in ``triples`` too. ``None`` gives raw ranks.
    """
    triples = as_triples("triples", triples, model.num_nodes, model.num_relations)
    if len(triples) == 0:
        raise InputError("there are no triples to rank")
    true = triples[:0]
    if known is not None:
        true = torch.cat(
            [as_triples("known", known, model.num_nodes, model.num_relations), triples]
        )
    return rank_against(model, triples, KnownAnswers(true.numpy(), model.num_nodes))


def rank_against(model: Any, triples: Tensor, known: KnownAnswers) -> Ranks:
    head, relation, tail = triples.T
    at_head = torch.arange(2 * len(triples)) < len(triples)
    queries = Queries(torch.cat([tail, head]), relation.repeat(2), at_head)
    return Ranks(*answer_ranks(model, queries, torch.cat([head, tail]), known).chunk(2))


def answer_ranks(model: Any, queries: Queries, answers: Tensor, known: KnownAnswers) -> Tensor:
    spans, ranks = known.spans(*(part.numpy() for part in queries)), np.empty(len(answers))

    def rank(rows: np.ndarray, scores: np.ndarray, _: object) -> None:
        own = answers.numpy()[rows]
        ranks[rows] = filtered_ranks(scores, model.num_nodes, own, known.answers, spans[rows])

    def rank_l1(rows: np.ndarray, vectors: np.ndarray, entities: np.ndarray) -> None:
        own = answers.numpy()[rows]
        ranks[rows] = screened_ranks(vectors, entities, own, known.answers, spans[rows])

    score_blocks(model, queries, rank, rank_l1)
    if np.isnan(ranks).any():
        raise not_finite()
    return torch.from_numpy(ranks)
