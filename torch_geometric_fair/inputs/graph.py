"""An edge list, and the node table that describes it."""

from dataclasses import dataclass, replace

import polars as pl

from torch_geometric_fair.io.graphs.edge_list import EdgeList, read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.graphs.graph_file import is_graph_file
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.header import HeaderChoice
from torch_geometric_fair.metadata.node_table import (
    NodeAttributes,
    NodeTableSpec,
    read_node_attributes,
)
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.settings.inputs import GraphInputs, NodeInputs, TableInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source


@dataclass(frozen=True)
class Graph:
    edges: EdgeList
    nodes: NodeAttributes

    @property
    def notes(self) -> list[str]:
        return [*self.edges.notes, *self.nodes.notes]


def read_graph(inputs: GraphInputs, settings: EmbedSettings, choices: Choices) -> Graph:
    edges = read_edge_list(weighted_edge_spec(inputs, choices))
    if settings.directed and edges.directed is False:
        raise InputError(
            f"{inputs.edges} says that its edges have no direction; leave out --directed"
        )
    return Graph(edges, read_attributes(inputs, edges.source_ids, choices))


def read_attributes(inputs: GraphInputs, ids: pl.Series, choices: Choices) -> NodeAttributes:
    if not inputs.sensitive:
        return NodeAttributes([], ids.clear(), [])
    return read_node_attributes(node_spec(inputs, inputs.edges, choices), ids, inputs.edges)


def edge_spec(inputs: TableInputs, edges: Source, choices: Choices) -> EdgeListSpec:
    return EdgeListSpec(
        edges,
        HeaderChoice(inputs.edges_header, inputs.header),
        weighted=False,
        source_column=inputs.source_column,
        target_column=inputs.target_column,
        layout=inputs.edges_layout,
        bipartite=inputs.bipartite,
        takes_weights=False,
        choices=choices,
    )


def weighted_edge_spec(inputs: GraphInputs, choices: Choices) -> EdgeListSpec:
    if inputs.nodes is None:  # there is no other file that --header could mean
        inputs = inputs.with_defaults(edges_header=inputs.header)
    spec = edge_spec(inputs, inputs.edges, choices)
    return replace(
        spec, weight_column=inputs.weight_column, weighted=inputs.weights, takes_weights=True
    )


def node_spec(inputs: NodeInputs, edges: Source | None, choices: Choices) -> NodeTableSpec:
    """Without a node table, the graph itself must hold the attributes."""
    source = inputs.nodes or (edges if edges and is_graph_file(edges) else None)
    if source is None:
        raise InputError(
            "--nodes and --sensitive go together, unless the graph is a GraphML, GEXF or "
            "GML file that holds the attribute"
        )
    return NodeTableSpec(
        source,
        inputs.sensitive or [],
        list(map(str, inputs.kind or [])),
        inputs.id_column,
        HeaderChoice(inputs.nodes_header, inputs.header),
        inputs.row_ids or inputs.first_row_id is not None,
        inputs.first_row_id,
        bool(getattr(inputs, "bipartite", False)),
        getattr(inputs, "given", None) or [],
        choices=choices,
    )
