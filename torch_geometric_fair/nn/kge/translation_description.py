from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.rows import Table
from torch_geometric_fair.kernels.kge import training
from torch_geometric_fair.kernels.kge.negatives import Groups
from torch_geometric_fair.nn.kge.descriptions import LossSettings, Space
from torch_geometric_fair.nn.kge.descriptions.translation import Translation


class TranslationDescription(Translation):
    """The fast paths of a ``TranslationModel``."""

    arguments: ClassVar[tuple[str, ...]] = ("hidden_channels", "margin", "p_norm", "normalize")
    # Exchanges rotate one owner's space into another's, which leaves only this norm alone.
    federation_arguments: ClassVar[Mapping[str, Any]] = {"p_norm": 2}

    # The kernel's number for the model's projection, and the further tables that it reads.
    kernel_projection: ClassVar[int | None] = None
    kernel_by_relation: ClassVar[str] = "rel_emb"
    kernel_by_entity: ClassVar[str] = "node_emb"

    def spaces(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Iterator[Space] | None:
        return self._spaces(anchors, relations, signs) if self.scores_as_described else None

    def _spaces(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Iterator[Space]:
        model = self.model
        everyone = torch.arange(model.num_nodes, device=anchors.device)
        vectors, parts = model.entity_embeddings(), self.in_parts(anchors)
        if model.in_relation_space(vectors, everyone, relations[0]) is not vectors:
            parts = relations.argsort().split(relations.unique(return_counts=True)[1].tolist())
        for rows in parts:
            entities = model.in_relation_space(vectors, everyone, relations[rows[0]])
            queries = self.queries(entities[anchors[rows]], relations[rows], signs[rows])
            yield Space(rows, queries, entities, self.p_norm)

    def candidate_scores(
        self, anchors: Tensor, relations: Tensor, candidates: Tensor, at_head: Tensor
    ) -> Tensor:
        if not self.scores_as_described:
            return super().candidate_scores(anchors, relations, candidates, at_head)
        # Each anchor and relation is looked up once, instead of once for each candidate.
        anchor, others = (
            self.model.in_relation_space(self.model.entity_embeddings(index), index, relations)
            for index in (anchors, candidates)
        )
        shift = self.model.rel_emb(relations)
        query = anchor + torch.where(at_head[..., None], -shift, shift)
        return -torch.linalg.vector_norm(query - others, self.p_norm, dim=-1)

    @property
    def has_kernel(self) -> bool:
        return self.kernel_projection is not None and self.p_norm in (1, 2)

    def kernel(
        self, table: Callable[[str], Table], loss: LossSettings
    ) -> Callable[[Groups], float]:
        assert self.kernel_projection is not None
        names = "node_emb", "rel_emb", self.kernel_by_relation, self.kernel_by_entity
        settings = training.Settings(
            self.kernel_projection, self.p_norm == 1, self.normalises, *loss
        )
        return partial(training.train_groups, training.Tables(*map(table, names)), settings)
