"""Calls any kind of encoder on a graph."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import Embedding, Module
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GAE, LightGCN
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from torch_geometric_fair.lightning.links.sides import Sides, Vectors
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.utils.batches import call_on_batch
from torch_geometric_fair.utils.errors import InputError


def call_encoder(encoder: Module, graph: Data | HeteroData) -> Any:
    inner = encoder.module if isinstance(encoder, MONETProjection) else encoder
    if isinstance(inner, Embedding):
        return encoder(torch.arange(inner.num_embeddings, device=inner.weight.device))
    if inner is not encoder and isinstance(inner, LightGCN | GAE):
        raise InputError(f"pass the bare {type(inner).__name__}, and its attribute as monet=")
    if isinstance(encoder, LightGCN):
        if encoder.num_nodes != graph.num_nodes:
            raise InputError(
                f"the encoder has {encoder.num_nodes} nodes, but the graph has {graph.num_nodes}"
            )
        return encoder.get_embedding(_flat_adjacency(graph))
    if isinstance(encoder, GAE):
        return (
            encoder.encode(graph.x, graph.edge_index)
            if isinstance(graph, Data)
            else (encoder.encode(graph.x_dict, graph.edge_index_dict))
        )
    return call_on_batch(encoder, graph)


def _flat_adjacency(graph: Data | HeteroData) -> Tensor:
    """Undirected, or messages would reach only one side. A matrix passes them much faster."""
    size = graph.num_nodes  # which to_homogeneous forgets
    if isinstance(graph, HeteroData):
        graph = graph.to_homogeneous([], [], add_node_type=False, add_edge_type=False)
    edge_index = to_undirected(graph.edge_index, num_nodes=size)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that CSR is in beta
        return to_torch_csr_tensor(edge_index, size=size, is_coalesced=True)


def as_vectors(out: Any, sides: Sides) -> Vectors:
    """In the graph's own form: one matrix, or a dict by node type."""
    if isinstance(out, dict) and sides.edge_type is not None:
        for name in sides.edge_type[::2]:
            if out.get(name) is None or len(out[name]) != sides.sizes[name]:
                raise InputError(
                    f"the encoder must give a row for each {name!r} node; if no edge leads to "
                    "them, add the reverse edges with torch_geometric.transforms.ToUndirected()"
                )
        return out
    if not isinstance(out, Tensor) or out.dim() != 2 or len(out) != sides.num_nodes:
        found = f"shape {list(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
        raise InputError(
            f"the encoder must give a row for each of the {sides.num_nodes} nodes, got {found}"
        )
    return sides.by_type(out)
