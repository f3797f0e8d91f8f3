"""Neighbour sampling that needs neither pyg-lib nor torch_sparse."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader.utils import filter_data

from torch_geometric_fair.utils.adjacency import as_edges


class NeighbourSampler:
    """Gives batches in the form of PyG's ``NeighborLoader``: seed nodes first, with ``n_id``."""

    def __init__(self, data: Data, num_neighbors: Sequence[int]) -> None:
        self._data = data = copy.copy(data)
        if "edge_index" not in data:
            data.edge_index, weight = as_edges(data.adj_t, data.num_nodes)
            data.edge_weight = weight
            del data.adj_t
        self._num_neighbors = num_neighbors
        self._edges = as_edges(data.edge_index, data.num_nodes)[0].numpy()
        self._by_target = np.argsort(self._edges[1], kind="stable")
        self._degrees = np.bincount(self._edges[1], minlength=data.num_nodes)
        self._starts = self._degrees.cumsum() - self._degrees

    def __call__(self, seeds: np.ndarray, generator: np.random.Generator) -> Data:
        nodes, frontier, edges = seeds, seeds, np.empty(0, np.int64)
        for limit in self._num_neighbors:
            drawn = self._draw_edges(frontier, limit, generator)
            frontier = np.setdiff1d(self._edges[0, drawn], nodes)
            nodes, edges = np.concatenate([nodes, frontier]), np.concatenate([edges, drawn])
        order = np.argsort(nodes)
        row, column = torch.from_numpy(order[np.searchsorted(nodes[order], self._edges[:, edges])])
        n_id = torch.from_numpy(nodes)
        batch = filter_data(self._data, n_id, row, column, torch.from_numpy(edges))
        batch.n_id, batch.batch_size = n_id, len(seeds)
        return batch

    def _draw_edges(
        self, targets: np.ndarray, limit: int, generator: np.random.Generator
    ) -> np.ndarray:
        """One edge from each of ``limit`` runs of a node's edges, which start at a random one."""
        degrees = self._degrees[targets]
        counts = degrees if limit < 0 else np.minimum(degrees, limit)
        owner = np.repeat(np.arange(len(targets)), counts)
        run = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
        low, high = (edge * degrees[owner] // counts[owner] for edge in (run, run + 1))
        rotation = generator.integers(np.maximum(degrees, 1))[owner]
        offsets = (generator.integers(low, high) + rotation) % degrees[owner]
        return self._by_target[self._starts[targets][owner] + offsets]
