"""What embeddings are still good for."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.degree_trend import Trend, quality_by_degree
from torch_geometric_fair.metrics.intervals import Estimate
from torch_geometric_fair.metrics.link_prediction import (
    graph_sides,
    link_auc,
    neighbour_aucs,
    node_degrees,
)
from torch_geometric_fair.metrics.links.neighbour_recall import neighbour_recalls
from torch_geometric_fair.utils.errors import InputError


@dataclass(frozen=True)
class Utility:
    link_auc: Estimate | None = None
    link_auc_within: dict[str, Estimate | None] = field(default_factory=dict)  # by attribute
    recall: Estimate | None = None
    recall_within: dict[str, Estimate | None] = field(default_factory=dict)
    recall_by_group: dict[str, dict[str, float]] = field(default_factory=dict)
    held_out: bool = False
    bipartite: bool = False
    ranking: dict[str, float] | None = None  # of a knowledge graph
    popularity: Trend | None = None
    task_auc: Estimate | None = None
    variance_kept: float | None = None  # R² of the embeddings as a prediction of those before


@dataclass(frozen=True)
class Links:
    """Edges to score, and the training edges if those are held out."""

    scored: np.ndarray
    train: np.ndarray | None

    def degrees(self, num_nodes: int) -> np.ndarray:
        return node_degrees(self.scored if self.train is None else self.train, num_nodes)

    def measure(
        self, embeddings: Tensor, attributes: list[Attribute], degrees: np.ndarray, seed: int
    ) -> Utility:
        matrix = embeddings.float().numpy()
        attributes = [each for each in attributes if each.categorical]
        groupings = {each.name: each.values.numpy() for each in attributes}
        edges = self.scored if self.train is None else np.hstack([self.train, self.scored])
        sides = graph_sides(edges, len(matrix))
        arguments = matrix, self.scored, self.train, [None, *groupings.values()], seed, sides
        overall, *within = link_auc(*arguments)
        recall, *recall_within = neighbour_recalls(*arguments)
        popularity = None
        if overall is not None:
            popularity = quality_by_degree(
                *neighbour_aucs(matrix, self.scored, seed, sides), degrees
            )
        return Utility(
            overall,
            dict(zip(groupings, within, strict=True)),
            recall.mean,
            {name: each.mean for name, each in zip(groupings, recall_within, strict=True)},
            {
                attribute.name: {attribute.label(value): x for value, x in each.by_group.items()}
                for attribute, each in zip(attributes, recall_within, strict=True)
            },
            self.train is not None,
            sides is not None,
            popularity=popularity,
        )


@dataclass(frozen=True, kw_only=True)
class LinksToItems(Links):
    """The targets' vectors are not audited, and are numbered after those that are."""

    items: Tensor

    def degrees(self, num_nodes: int) -> np.ndarray:
        return super().degrees(num_nodes + len(self.items))[:num_nodes]

    def measure(
        self, embeddings: Tensor, attributes: list[Attribute], degrees: np.ndarray, seed: int
    ) -> Utility:
        if embeddings.size(1) != self.items.size(1):
            raise InputError("--before must have as many dimensions as --item-embeddings")
        both = torch.cat([embeddings, self.items.to(embeddings)])
        padded = [each.padded(len(both)) for each in attributes]
        return super().measure(both, padded, super().degrees(len(both)), seed)


def variance_kept(before: Tensor, after: Tensor) -> float | None:
    if before.shape != after.shape:
        return None
    step = len(before) // 100_000 + 1
    before, after = before[::step].double(), after[::step].double()
    total = float((before - before.mean(dim=0)).square().sum())
    return 1 - float((after - before).square().sum()) / total if total else None
