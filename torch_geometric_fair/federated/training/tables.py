"""Reads, writes and resizes the tables of any ``KGEModel``, in the form in which it scores them."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from torch_geometric_fair.nn.kge.candidate_scores import scored_vectors
from torch_geometric_fair.nn.kge.descriptions import describe


def has_plain_tables(model: Any) -> bool:
    return all(type(getattr(model, name)) is Embedding for name in describe(model).table_rows())


def read_entities(model: Any) -> Tensor:
    return scored_vectors(model).float()


def read_relations(model: Any) -> Tensor:
    """No columns, unless they are translations, which turn with the entities."""
    vectors = model.rel_emb.weight.detach().float()
    return vectors if describe(model).translates else vectors[:, :0]


def write_entities(model: Any, rows: Tensor, vectors: Tensor) -> None:
    description = describe(model)
    tables = [table.weight.detach() for table in description.tables(description.entity_tables)]
    if description.normalises:  # the stored length sets the pace of training, so it is kept
        lengths = tables[0][rows].norm(model.p_norm, dim=1, keepdim=True)
        vectors = F.normalize(vectors, model.p_norm) * lengths
    parts = vectors.split([table.size(1) for table in tables], dim=1)
    for table, part in zip(tables, parts, strict=True):
        table[rows] = part.to(table)


def write_relations(model: Any, rows: Tensor, vectors: Tensor) -> None:
    model.rel_emb.weight.detach()[rows] = vectors.to(model.rel_emb.weight)


def resized(model: Any, num_nodes: int, num_relations: int) -> Any:
    """A copy. Each new row is its table's first."""
    model = copy.deepcopy(model)
    model.num_nodes, model.num_relations = num_nodes, num_relations
    for name, size in describe(model).table_rows().items():
        table, rows = getattr(model, name), torch.arange(size)
        weight = table.weight.detach()[rows * (rows < table.num_embeddings)]
        setattr(model, name, Embedding.from_pretrained(weight, False, sparse=table.sparse))
    return model
