"""The nodes that have an edge, which alone are trained and audited."""

from typing import Any

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.audit.utility import Links
from torch_geometric_fair.inputs.graph import Graph
from torch_geometric_fair.io.graphs.edge_list import EdgeList
from torch_geometric_fair.io.ids import in_order
from torch_geometric_fair.metadata.attributes import any_known
from torch_geometric_fair.metrics.link_prediction import hold_out_edges
from torch_geometric_fair.mixing.people import among_nodes


class LinkedPart:
    """``usable``, ``held`` and ``kept`` mark edges: those with a weight, and their two parts."""

    def __init__(self, graph: Graph, holdout: float, seed: int) -> None:
        self.graph, edges, nodes = graph, graph.edges, graph.nodes
        self._has_edge = has_edge = np.bincount(edges.index.ravel(), minlength=len(edges.ids)) > 0
        self.all_ids = pl.concat([edges.ids, nodes.other_ids])
        self.edgeless = len(self.all_ids) - int(has_edge.sum())
        # The targets of a bipartite graph have no row in the table, and so are unknown.
        self.attributes, self.given = (
            [each.padded(len(has_edge)).select(has_edge) for each in columns]
            for columns in (nodes.attributes, nodes.given)
        )
        self.people = torch.from_numpy(np.flatnonzero(has_edge) < len(edges.source_ids))
        if not has_edge.all():
            index = (has_edge.cumsum() - 1)[edges.index]
            edges = EdgeList(edges.ids.filter(has_edge), index, edges.weight, edges.notes)
        if self.attributes and graph.edges.num_sources is None:
            self.people = among_nodes(edges.index, any_known(self.attributes))

        self.edges, count = edges, edges.index.shape[1]
        self.usable = usable = np.full(count, True) if edges.weight is None else edges.weight > 0
        self.held = np.zeros(count, bool)
        self.held[usable] = hold_out_edges(edges.index[:, usable], len(edges.ids), holdout, seed)
        self.kept = usable & ~self.held

    def links(self) -> Links:
        kept = self.edges.index[:, self.kept]
        return Links(self.edges.index[:, self.held], kept) if self.held.any() else Links(kept, None)

    def sides(self, embeddings: np.ndarray, filler: np.ndarray) -> list[Any]:
        """Each side's ids and vectors, sorted by id. A node without an edge gets the ``filler``."""
        edges = self.graph.edges
        matrix = np.tile(filler.astype(np.float32), (len(self.all_ids), 1))
        matrix[np.flatnonzero(self._has_edge)] = embeddings
        targets = np.arange(len(edges.source_ids), len(edges.ids))
        found: list[Any] = []
        for rows in filter(len, (np.delete(np.arange(len(matrix)), targets), targets)):
            rows = rows[in_order(self.all_ids[rows])]
            found += self.all_ids[rows].to_list(), torch.from_numpy(matrix[rows])
        return found
