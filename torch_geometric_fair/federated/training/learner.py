"""One owner's training in a federation: a round for each handshake, behind a gate."""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.training.owner import Owner, plain_model
from torch_geometric_fair.federated.training.tables import resized
from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.lightning import KGEDataModule
from torch_geometric_fair.metrics.kge.ranking import Ranks, rank_against

_MOST_VALID_TRIPLES = 5000
# Epochs, and their share of the learning rate. Training at the full rate washes a merge out; the
# second stage mends one that was rough.
_STAGES = ((3, 0.08), (9, 0.25))


class Scored(NamedTuple):
    model: KGEModel
    score: float


class Learner:
    """``best`` is replaced and never changed, so it can be read at any time."""

    def __init__(self, owner: Owner, min_improvement: float) -> None:
        self._owner = owner
        self._min_improvement = min_improvement
        graph = owner.graph
        order = np.random.default_rng(owner.seed).permutation(len(graph.valid))
        self.valid = graph.valid[order[:_MOST_VALID_TRIPLES]]
        self._known = KnownAnswers(owner.whole_graph.triples.numpy(), graph.num_nodes)
        self.start = self.best = self.scored(copy.deepcopy(plain_model(owner)).cpu())
        self.workloads: list[float] = []  # of each round, over that of the own triples

    def scored(self, model: KGEModel) -> Scored:
        return Scored(model, self.ranks(model).mrr)

    def ranks(self, model: KGEModel) -> Ranks:
        return rank_against(model, self.valid, self._known)

    def retrain(self, merged: KGEModel, graph: KnowledgeGraph) -> Scored:
        """``graph`` is the owner's, perhaps with virtual entities, which the result has lost."""
        candidate = self._round(merged, graph, len(self.workloads) + 1, 1.0)
        self.workloads.append(len(graph.train) / len(self._owner.graph.train))
        return candidate

    def control(self) -> Scored:
        """The same rounds and gate from the same start, on as many triples, with no merge."""
        best = self.start
        for number, workload in enumerate(self.workloads, 1):
            candidate = self._round(copy.deepcopy(best.model), self._owner.graph, number, workload)
            best = candidate if self.passes(candidate, best) else best
        return best

    def passes(self, candidate: Scored, best: Scored) -> bool:
        return candidate.score > best.score + self._min_improvement

    def _round(self, model: KGEModel, graph: KnowledgeGraph, number: int, repeat: float) -> Scored:
        own, results = self._owner.graph, []
        for stage, (epochs, share) in enumerate(_STAGES):
            module = self._owner.training(model)
            module.lr, module.patience = share * module.lr, None
            seed = int(
                np.random.SeedSequence([self._owner.seed, number, stage]).generate_state(1)[0]
            )
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                feed = KGEDataModule(graph, seed=seed)
                self._owner.fitter.fit(
                    module, feed, math.ceil(epochs * repeat), "", limit_val_batches=0
                )
            results.append(self.scored(resized(model, own.num_nodes, own.num_relations)))
        return max(results, key=lambda result: result.score)
