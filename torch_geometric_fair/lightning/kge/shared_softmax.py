"""A softmax whose negatives a whole batch shares, so that a step is a few matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_fair.nn.kge.descriptions import Penalties, describe
from torch_geometric_fair.utils.systematic_sampler import SystematicSampler


class SharedBatch:
    """A task is a relation, or past their number its inverse."""

    def __init__(self, queries: np.ndarray, negatives: np.ndarray, log_chances: np.ndarray) -> None:
        self.anchors, self.tasks, self.answers = torch.from_numpy(queries.T.copy())
        self.negatives, self.log_chances = map(torch.from_numpy, (negatives, log_chances))
        self.num_triples = len(queries)
        places = np.searchsorted(negatives, queries[:, 2]).clip(max=len(negatives) - 1)
        rows = np.flatnonzero(negatives[places] == queries[:, 2])
        self.clashes = rows, places[rows]  # where a negative is the answer itself


class SharedSampler:
    def __init__(self, triples: np.ndarray, num_nodes: int, num_relations: int, count: int) -> None:
        self._triples, self._num_relations = triples, num_relations
        uses = np.bincount(triples[:, ::2].ravel(), minlength=num_nodes)
        self._negatives = SystematicSampler(uses, count)

    def plan(self, seed: int, epoch: int, steps: int, share: slice) -> Callable[[int], SharedBatch]:
        """Each triple asks for its head and for its tail in turn, from epoch to epoch."""
        count = len(self._triples)
        at_head = (np.random.default_rng(seed).integers(2, size=count) + epoch) % 2 == 1
        parts = np.array_split(np.random.default_rng([seed, epoch]).permutation(count), steps)

        def batch_at(step: int) -> SharedBatch:
            rows = parts[step][share]
            inverses = self._triples[rows, ::-1] + [0, self._num_relations, 0]
            queries = np.where(at_head[rows, None], inverses, self._triples[rows])
            return SharedBatch(
                queries, *self._negatives(np.random.default_rng([seed, epoch, step]))
            )

        return batch_at


def relation_table(model: Any) -> Tensor:
    """A row for each task."""
    every = torch.arange(model.num_relations, device=next(model.parameters()).device)
    return torch.cat([model.rel_emb(every), model.rel_inverse(every)])


def shared_softmax_loss(
    model: Any, batch: SharedBatch, temperature: float, penalties: Penalties
) -> Tensor:
    """The sum over the batch. It defines what the fused step must do."""
    description, table = describe(model), relation_table(model)
    device, parts = table.device, (batch.anchors, batch.answers, batch.negatives)
    rows, tasks = model.node_emb(torch.cat(parts).to(device)), batch.tasks.to(device)
    anchors, answers, negatives = rows.split([len(each) for each in parts])
    queries = model.query(anchors, table.index_select(0, tasks))

    # The log-Q correction makes the sample's exponentials add up to those of all entities.
    logits = model.match_all(queries, negatives) / temperature - batch.log_chances.to(device)
    logits[batch.clashes] = torch.finfo(logits.dtype).min
    own = model.match(queries, answers) / temperature
    total = F.softplus(logits.logsumexp(dim=1) - own).sum()

    if penalties.n3:
        uses = tasks.bincount(minlength=len(table)).to(table)
        cubes = description.cubed_moduli(anchors).sum() + description.cubed_moduli(answers).sum()
        total = total + penalties.n3 * (cubes + uses @ description.cubed_relations(table))
    if penalties.relation_loss:
        guesses = description.relation_queries(anchors, answers) @ table.T
        total = total + penalties.relation_loss * F.cross_entropy(guesses, tasks, reduction="sum")
    return total
