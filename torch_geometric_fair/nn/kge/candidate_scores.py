"""Scores all entities as the answer to a query, as fast as the model's form allows."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from torch_geometric_fair.nn.kge.descriptions import Space, describe
from torch_geometric_fair.utils.modes import evaluating
from torch_geometric_fair.utils.triples import triple_scores


def spaces(
    model: Any, anchors: Tensor, relations: Tensor, at_head: Tensor
) -> Iterator[Space] | None:
    """``None`` for a model of unknown form, a subclass with its own ``forward`` included."""
    return describe(model).spaces(anchors, relations, 1 - 2 * at_head[:, None].long())


def without_sketches(model: Any) -> tuple[Any, Sequence[Any]]:
    """The embedding model inside a ``SketchedModel``, and the evidence that is added to it."""
    return describe(model).parts()


def scored_vectors(model: Any) -> Tensor:
    """Each entity's vector as it is scored, which is what is exported and exchanged."""
    model, _ = without_sketches(model)
    with evaluating(model):
        return describe(model).scored_vectors()


def entity_vectors(model: Any) -> Tensor:
    """All that the model holds about each entity: the scored vector, then any other tables."""
    model, _ = without_sketches(model)
    description = describe(model)
    with evaluating(model):
        others = description.entity_rows(description.side_tables)
        return torch.cat([description.scored_vectors(), *others], dim=1)


def scores_by_forward(model: Any, anchors: Tensor, relations: Tensor, at_head: Tensor) -> Tensor:
    """``[num_queries, num_nodes]``, for any model."""
    everyone = torch.arange(model.num_nodes, device=anchors.device)
    anchors, relations, at_head = anchors[:, None], relations[:, None], at_head[:, None]
    head, tail = everyone.where(at_head, anchors), anchors.where(at_head, everyone)
    triples = torch.stack([head, relations.expand_as(head), tail], dim=-1)
    return triple_scores(model, triples.flatten(0, 1)).view_as(head)
