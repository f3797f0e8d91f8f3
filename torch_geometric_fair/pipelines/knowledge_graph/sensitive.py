"""Takes sensitive relations out of a graph, and turns them into attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.relation_classes import SEVERAL, classes_of
from torch_geometric_fair.mixing.people import among_entities
from torch_geometric_fair.pipelines.knowledge_graph.names import SPLITS
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import spellings

_ALIKE = 0.95  # of a relation's triples must restate the attribute, for it to count as a copy


@dataclass(frozen=True)
class Sensitive:
    graph: KnowledgeGraph  # without the attributes
    attributes: list[Attribute]
    people: Tensor  # marks the entities that have an attribute, or are like those that do
    counts: dict[str, dict[str, Any]]
    dropped: list[str]  # the relations, their inverses and their copies
    notes: list[str]


def take_sensitive(
    graph: KnowledgeGraph, relations: Sequence[str], labels: Mapping[str, str]
) -> Sensitive:
    triples, size = graph.triples, graph.num_nodes
    unwanted, attributes, counts, notes = torch.zeros(len(triples), dtype=torch.bool), [], {}, []
    people = torch.zeros(size, dtype=torch.bool)
    for name in dict.fromkeys(relations):
        graph.answers(name)  # refuses an unknown name
        own = torch.isin(triples[:, 1], torch.tensor(spellings(name, graph.relations)))
        pairs, title = triples[own, ::2], labels.get(name, name)
        others = triples[~torch.isin(triples[:, ::2], pairs[:, 1]).any(dim=1)]
        alike = among_entities(others, torch.zeros_like(people).index_fill(0, pairs[:, 0], True))
        forward, backward = (
            _copies(each, pairs, alike) & ~own for each in (triples, triples.flip(1))
        )
        pairs = torch.cat([pairs, triples[forward, ::2], triples[backward, ::2].flip(1)]).unique(
            dim=0
        )
        restating = (forward | backward | _holds(triples.flip(1), pairs, size)) & ~own
        unwanted |= own | restating
        people |= alike.index_fill(0, pairs[:, 0], True)

        codes, names = classes_of(pairs, graph.entities)
        shown = [labels.get(each, each) for each in names]
        shown = shown if len(set(shown)) == len(shown) else names
        attributes.append(
            Attribute(codes.double().where(codes >= 0, torch.nan), True, title, shown)
        )
        if len(attributes[-1].distinct) < 2:
            raise InputError(
                f"the heads of {name!r} that have one tail do not fall into two groups or more; "
                "--sensitive takes a relation from a person to a value, and not its inverse"
            )
        counts[name] = {
            "with_one_value": int((codes >= 0).sum()),
            "with_several_values": int((codes == SEVERAL).sum()),
            "without_value": int((codes == -1).sum()),
            "people_without_one_value": int((people & (codes < 0)).sum()),
            "triples": int(own.sum()),
            "restating_triples": int(restating.sum()),
            "restating_relations": [graph.relations[r] for r in triples[restating, 1].unique()],
        }
        notes += _explained(title, counts[name])
    kept, dropped = _without(graph, unwanted)
    return Sensitive(kept, attributes, people, counts, dropped, notes)


def _holds(triples: Tensor, pairs: Tensor, size: int) -> Tensor:
    return torch.isin(triples[:, 0] * size + triples[:, 2], pairs[:, 0] * size + pairs[:, 1])


def _copies(triples: Tensor, pairs: Tensor, is_person: Tensor) -> Tensor:
    """Marks the triples of relations that lead people to the same values, and never to others."""
    size = len(is_person)

    def count(rows: Tensor) -> Tensor:
        return triples[:, 1].bincount(rows.double())

    to_value, agreeing = torch.isin(triples[:, 2], pairs[:, 1]), count(_holds(triples, pairs, size))
    sizes = triples[:, 1].bincount()
    is_copy = (
        (count(to_value) >= _ALIKE * sizes)
        & (agreeing >= _ALIKE * count(torch.isin(triples[:, 0], pairs[:, 0])))
        & ((agreeing > 0) | (count(is_person[triples[:, 0]]) > sizes.clamp(min=2) / 2))
    )
    return is_copy[triples[:, 1]] & to_value


def _without(graph: KnowledgeGraph, unwanted: Tensor) -> tuple[KnowledgeGraph, list[str]]:
    """A relation that loses all its triples goes too."""
    triples = graph.triples
    stays = torch.ones(graph.num_relations, dtype=torch.bool)
    stays[triples[unwanted, 1]], stays[triples[~unwanted, 1]] = False, True
    triples[:, 1] = (stays.cumsum(0) - 1)[triples[:, 1]]
    sizes = [len(getattr(graph, split)) for split in SPLITS]
    parts = zip(triples.split(sizes), unwanted.split(sizes), strict=True)
    train, valid, test = (part[~gone] for part, gone in parts)
    if len(train) == 0:
        raise InputError("without the sensitive relation, the graph has no training triples")
    kept = [name for name, stay in zip(graph.relations, stays, strict=True) if stay]
    dropped = [name for name, stay in zip(graph.relations, stays, strict=True) if not stay]
    return replace(graph, relations=kept, train=train, valid=valid, test=test), dropped


def _explained(title: str, counts: dict[str, Any]) -> list[str]:
    notes = [
        f"“{title}”: its {counts['triples']:,} triples, from all splits, were kept out of "
        f"training and testing. {counts['with_one_value']:,} entities have one value. "
        f"{counts['people_without_one_value']:,} others have several, or have none but take part "
        "in the same relations, and count as people whose value is unknown. The rest are taken "
        "for places and things, and were neither cleaned nor audited."
    ]
    if counts["restating_triples"]:
        notes.append(
            f"{counts['restating_triples']:,} triples of {counts['restating_relations']} restate "
            f"“{title}” or its inverse, and were kept out too."
        )
    return notes
