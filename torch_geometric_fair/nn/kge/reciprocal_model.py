"""What ComplEx, DistMult and RotatE share."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.nn.kge.descriptions import Defaults, Description, Penalties, describe
from torch_geometric_fair.nn.projection.table_weight import raw_weights
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError


class ReciprocalModel(KGEModel):
    """Each relation has a second vector for its inverse, so that only tails are ever predicted
    (Lacroix et al., 2018). A relation turns an entity into a query, which answers are matched to.
    """

    is_complex: ClassVar[bool] = True

    def __init__(
        self, num_nodes: int, num_relations: int, hidden_channels: int, sparse: bool = False
    ) -> None:
        check_at_least(
            1, num_nodes=num_nodes, num_relations=num_relations, hidden_channels=hidden_channels
        )
        if self.is_complex and hidden_channels % 2:
            raise InputError(
                f"{type(self).__name__} needs an even number of dimensions, for the real and the "
                f"imaginary parts; got {hidden_channels}"
            )
        super().__init__(num_nodes, num_relations, hidden_channels, sparse)
        width = describe(self).table_width("rel_emb")
        self.rel_emb = Embedding(num_relations, width, sparse=sparse)
        self.rel_inverse = Embedding(num_relations, width, sparse=sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in raw_weights(self):
            torch.nn.init.normal_(weight, std=0.12)  # near 0, a product of three has no slope

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """The score of each tail. Heads are ranked by the inverse relation, whose scores differ.

        Args:
            head_index: The heads.
            rel_type: The relations.
            tail_index: The tails. The three broadcast.
        """
        query = self.query(self.node_emb(head_index), self.rel_emb(rel_type))
        return self.match(query, self.node_emb(tail_index))

    def loss(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """For a loop of your own: the mean cross-entropy of both ends among all entities.

        Args:
            head_index: The heads.
            rel_type: The relations.
            tail_index: The tails.
        """
        everyone = self.node_emb(torch.arange(self.num_nodes, device=head_index.device))
        relations = torch.cat([self.rel_emb(rel_type), self.rel_inverse(rel_type)])
        queries = self.query(everyone[torch.cat([head_index, tail_index])], relations)
        answers = torch.cat([tail_index, head_index])
        return F.cross_entropy(self.match_all(queries, everyone), answers)

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        """The vectors that answers are matched to.

        Args:
            entities: Rows of ``node_emb``.
            relations: Rows of ``rel_emb`` or ``rel_inverse``.
        """
        raise NotImplementedError

    def match(self, queries: Tensor, answers: Tensor) -> Tensor:
        """The score of each query with its own answer.

        Args:
            queries: From :meth:`query`.
            answers: Rows of ``node_emb``.
        """
        return (queries * answers).sum(dim=-1)

    def match_all(self, queries: Tensor, answers: Tensor) -> Tensor:
        """The score of each query with each answer, by one matrix product.

        Args:
            queries: From :meth:`query`.
            answers: Rows of ``node_emb``.
        """
        return queries @ answers.T


def complex_product(x: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    """``x`` and the result have both parts side by side."""
    a, b = x.chunk(2, dim=-1)
    return torch.cat([a * real - b * imaginary, a * imaginary + b * real], dim=-1)


def cubed_complex_moduli(x: Tensor) -> Tensor:
    real, imaginary = x.chunk(2, dim=-1)
    squares = real * real + imaginary * imaginary + 1e-20  # the root has no slope at 0
    return (squares * squares.sqrt()).sum(dim=-1)


class ReciprocalDescription(Description):
    relation_tables = ("rel_emb", "rel_inverse")
    usual_dim = 512
    usual_epochs = 60, 75  # an epoch asks for only one end of each triple
    why_not_rotated = "its scores change when its space is rotated"

    def defaults(self) -> Defaults:
        return Defaults("softmax", 0.3, 1.0, 1.0)

    def penalties(self) -> Penalties:
        # In validation, graphs with more entities wanted more.
        n3 = min(max(3.5e-6 * self.model.num_nodes, 0.005), 0.08)
        # Among many relations, predicting them doubled a step's cost and gained nothing.
        predicts = self.model.num_relations <= 50
        return Penalties(round(n3, 4), relation_loss=float(predicts))

    @property
    def shares_negatives(self) -> bool:
        return self.scores_as_described

    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        model = self.model
        chosen = torch.where(signs > 0, model.rel_emb(relations), model.rel_inverse(relations))
        return model.query(anchors, chosen)

    def candidate_scores(
        self, anchors: Tensor, relations: Tensor, candidates: Tensor, at_head: Tensor
    ) -> Tensor:
        if not self.scores_as_described:
            return super().candidate_scores(anchors, relations, candidates, at_head)
        table = self.model.node_emb
        queries = self.queries(table(anchors), relations, 1 - 2 * at_head[..., None].long())
        return self.model.match(queries, table(candidates))
