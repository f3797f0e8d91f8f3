from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.kernels.kge.sketch import name_keys
from torch_geometric_fair.utils.checks import check_at_least, check_choice, check_fraction
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.triples import renumbered


def split_among_owners(
    graph: KnowledgeGraph,
    num_owners: int,
    by: Literal["triple", "relation"] = "triple",
    *,
    overlap: float = 0.0,
    seed: int = 0,
) -> list[KnowledgeGraph]:
    """Deals one graph out to several owners, to try a federation. Align them by ``'same-ids'``.

    A triple keeps its split. Each graph holds only the names that its triples use.

    Args:
        graph: The whole.
        num_owners: The number of parts.
        by: Deal out single triples, or whole relations in parts of about equal size.
        overlap: The chance that each other owner gets a copy of that triple or relation.
        seed: The seed of the deal.
    """
    check_at_least(2, num_owners=num_owners)
    check_at_least(0, seed=seed)
    check_choice(("triple", "relation"), by=by)
    check_fraction(overlap=overlap)
    generator, triples = np.random.default_rng(seed), graph.triples
    if by == "triple":
        item = np.unique(triples.numpy(), axis=0, return_inverse=True)[1].ravel()
        owner = generator.permutation(item.max() + 1) % num_owners
    else:
        item = triples[:, 1].numpy()
        sizes = np.bincount(graph.train[:, 1], minlength=graph.num_relations)
        owner = _balanced(sizes, num_owners, generator)
    holds = generator.random((num_owners, len(owner))) < overlap
    holds[owner, np.arange(len(owner))] = True
    if not holds[:, item[: len(graph.train)]].any(axis=1).all():
        raise InputError(
            f"the graph has too few {by}s to give {num_owners} owners some to train on"
        )
    return [_part(graph, torch.from_numpy(held[item])) for held in holds]


def hold_out_by_name(graph: KnowledgeGraph, valid: float, test: float, salt: str) -> KnowledgeGraph:
    """As ``KnowledgeGraph.split``, but a triple's fate depends on its own names alone.

    In a shuffle, one more triple would move many others, and with them many bits of a sketch.
    Owners need different salts, or all would hold out the same facts, and no sketch show them.
    So a triple cannot move together with its reverse.
    """
    names = (
        f"{salt}\t{graph.entities[head]}\t{graph.relations[relation]}\t{graph.entities[tail]}"
        for head, relation, tail in graph.train.tolist()
    )
    draw = torch.from_numpy(name_keys(names) / 2.0**64 + 0.5)
    return replace(
        graph,
        train=graph.train[draw >= valid + test],
        valid=torch.cat([graph.valid, graph.train[draw < valid]]),
        test=torch.cat([graph.test, graph.train[(draw >= valid) & (draw < valid + test)]]),
    )


def not_given_away(held_out: Tensor, graph: KnowledgeGraph) -> Tensor:
    """Without those whose reverse is trained on."""
    ends = torch.tensor([graph.num_nodes, 0, 1])
    has_reverse = torch.isin(held_out.flip(1) @ ends, graph.train @ ends)
    return held_out[~has_reverse | (held_out[:, 0] == held_out[:, 2])]


def _balanced(sizes: np.ndarray, num_owners: int, generator: np.random.Generator) -> np.ndarray:
    """Each relation, roughly from the largest down, goes to the owner that has least."""
    owner, loads = np.empty(len(sizes), np.int64), np.zeros(num_owners)
    for relation in np.argsort(-sizes * generator.uniform(0.5, 1, len(sizes))):
        owner[relation] = loads.argmin()
        loads[owner[relation]] += sizes[relation]
    return owner


def _part(graph: KnowledgeGraph, held: Tensor) -> KnowledgeGraph:
    splits, own = (graph.train, graph.valid, graph.test), graph.triples[held]
    used = [
        torch.isin(torch.arange(size), columns)
        for size, columns in ((graph.num_nodes, own[:, ::2]), (graph.num_relations, own[:, 1]))
    ]
    entities, relations = (
        [names[i] for i in mask.nonzero()[:, 0].tolist()]
        for names, mask in zip((graph.entities, graph.relations), used, strict=True)
    )
    train, valid, test = (
        renumbered(split[mask], *(each.cumsum(0) - 1 for each in used))
        for split, mask in zip(splits, held.split([len(s) for s in splits]), strict=True)
    )
    return KnowledgeGraph(entities, relations, train, valid, test)
