"""Reads and writes a model's entity vectors, in the form in which the audit sees them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Embedding

from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors
from torch_geometric_fair.nn.kge.descriptions import describe
from torch_geometric_fair.utils.errors import InputError


class EntityRows:
    def __init__(self, model: Any) -> None:
        description = describe(model)
        self._model, self._normalises = model, description.normalises
        self._tables = description.tables([*description.entity_tables, *description.side_tables])
        if not all(isinstance(table, Embedding) for table in self._tables):
            raise InputError("independence needs the model's entity tables plain, and not wrapped")

    def read(self) -> Tensor:
        return entity_vectors(self._model)

    @torch.no_grad()
    def write(self, vectors: Tensor, rows: Tensor) -> None:
        """Takes the ``rows`` of a mask. They get one length, since their own would tell on them."""
        rows, weight = rows.to(vectors.device), self._tables[0].weight
        parts = list(vectors[rows].split([table.embedding_dim for table in self._tables], dim=1))
        if self._normalises:
            length = weight[rows].norm(p=self._model.p_norm, dim=1).mean()
            parts[0] = length * torch.nn.functional.normalize(parts[0], p=self._model.p_norm)
        for table, part in zip(self._tables, parts, strict=True):
            table.weight[rows] = part.to(weight)
