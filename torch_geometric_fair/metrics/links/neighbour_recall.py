"""How many of a node's neighbours are among the nodes nearest to it, by cosine."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from torch_geometric_fair.metrics.intervals import Estimate, mean_interval
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.metrics.links.top_targets import best_lists, dot_products
from torch_geometric_fair.utils.pairs import as_pairs

RECALLED, _MOST_NODES, _FEWEST = 20, 2000, 30


class Recall(NamedTuple):
    mean: Estimate | None
    by_group: dict[float, float]  # for those with enough nodes in the sample


def neighbour_recalls(
    embeddings: np.ndarray,
    edge_index: np.ndarray,
    other_edges: np.ndarray | None,
    groupings: list[np.ndarray | None],
    seed: int,
    sides: np.ndarray | None = None,
) -> list[Recall]:
    """The mean recall over sampled nodes, with the arguments of ``link_auc``.

    For each grouping, both the neighbours and their rivals are those of the node's own group.
    """
    unit, size = normalize(embeddings), len(embeddings)
    edges = edge_index[:, edge_index[0] != edge_index[1]]
    others = edges[:, :0] if other_edges is None else other_edges
    found = []
    for grouping in groupings:
        groups = np.zeros(size) if grouping is None else grouping
        wanted = edges[:, groups[edges[0]] == groups[edges[1]]]
        nodes = np.flatnonzero(np.bincount(wanted.ravel(), minlength=size))
        nodes = np.random.default_rng(seed).permutation(nodes)[:_MOST_NODES]
        held = as_pairs(_from(nodes, wanted, size), (len(nodes), size))
        own = np.stack([np.arange(len(nodes)), nodes])
        seen = as_pairs(np.hstack([own, _from(nodes, others, size)]), held.shape)
        # A node's rivals are in its group and, in a bipartite graph, on the other side.
        pools = 2 * groups + (0 if sides is None else np.where(sides < 0, np.nan, sides))
        asked = pools[nodes] + (0 if sides is None else 1 - 2 * sides[nodes])
        recalls = np.empty(len(nodes))
        for pool in np.unique(asked):
            rows, rivals = np.flatnonzero(asked == pool), np.flatnonzero(pools == pool)
            tiles = dot_products(unit[nodes[rows]], unit if len(rivals) == size else unit[rivals])
            lists = best_lists(tiles, np.arange(len(rows)), seen[rows][:, rivals], RECALLED)
            recalls[rows] = source_scores(lists.targets.numpy(), held[rows][:, rivals])[0]
        values, sizes = np.unique(groups[nodes], return_counts=True)
        by_group = {v: float(recalls[groups[nodes] == v].mean()) for v in values[sizes >= _FEWEST]}
        found.append(Recall(mean_interval(recalls) if len(nodes) else None, by_group))
    return found


def _from(nodes: np.ndarray, edges: np.ndarray, size: int) -> np.ndarray:
    """The edges at these nodes, from a node's place among them to its neighbour."""
    places = np.full(size, -1)
    places[nodes] = np.arange(len(nodes))
    parts = [ends[:, places[ends[0]] >= 0] for ends in (edges, edges[::-1])]
    return np.hstack([[places[first], second] for first, second in parts])
