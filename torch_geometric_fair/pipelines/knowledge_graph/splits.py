"""The triples that train, choose the epoch and test."""

import numpy as np
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.utils.triples import is_among


def sample(triples: Tensor, most: int, seed: int) -> Tensor:
    chosen = np.random.default_rng(seed).permutation(len(triples))[:most]
    return triples[np.sort(chosen)]


def with_all_splits(
    read: KnowledgeGraph, holdout: float, seed: int
) -> tuple[KnowledgeGraph, list[str]]:
    shares = [0.0 if len(split) else holdout for split in (read.valid, read.test)]
    if not any(shares):
        return read, []
    graph = read.split(*shares, seed=seed)
    moved = len(graph.valid) - len(read.valid), len(graph.test) - len(read.test)
    notes = [
        f"{moved[0]:,} triples were held out for validation and {moved[1]:,} for the test; "
        "the model was not trained on them (--holdout sets this)."
    ]
    if repeats := len(read.train) - len(graph.train) - sum(moved):
        notes.append(f"{repeats:,} repeated triples were merged before that.")
    return graph, notes


def graph_warnings(graph: KnowledgeGraph) -> list[str]:
    notes = []
    if unseen := int(graph.has_unseen_entity(graph.test).sum()):
        notes.append(
            f"{unseen:,} test triples have an entity that is in no training triple. They count; "
            "figures that leave them out are higher."
        )
    if leaked := int(is_among(graph.test, graph.train).sum()):
        notes.append(f"{leaked:,} test triples are training triples too, which flatters the score.")
    return notes
