from collections.abc import Callable
from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, Parameter

from torch_geometric_fair.utils.attributes import Kinds, Metadata, as_attributes, check_length
from torch_geometric_fair.utils.checks import (
    check_at_least,
    check_choice,
    check_fraction,
    check_non_negative,
    check_positive,
)
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.span import Span, project, whitening


class GloVe(Module):
    r"""GloVe node embeddings, and their two extensions from `"Debiasing Graph Embeddings via the
    Metadata-Orthogonal Training Unit" <https://arxiv.org/abs/1909.11793>`_.

    The loss for co-occurrence counts :math:`C` is

    .. math::
        \sum_{ij} f(C_{ij}) \big(a_i + b_j + (PU)_i \cdot (PV)_j + X_i \cdot Y_j
        - \log C_{ij}\big)^2, \qquad f(c) = \min(1, (c / x_{\max})^\alpha),

    with :math:`X = M T_1` and :math:`Y = M T_2` for the standardised metadata :math:`M`, and
    :math:`P = I - \lambda Q Q^\top`. Without ``metadata`` this is plain GloVe. With it,
    ``strength=0`` is GloVe-meta, whose topology embedding still leaks, and ``strength=1`` is MONET.

    Args:
        num_nodes: The number of nodes.
        embedding_dim: The size of the topology embedding.
        metadata: A vector, a matrix or a list of them, with a row for each node.
        strength: :math:`\lambda`. Below 1 it guarantees nothing: long training undoes it.
        metadata_dim: The size of the metadata embedding. The default is the rank of :math:`M`,
            up to 16.
        against: What :math:`Q` spans. ``'learned'`` is the paper's :math:`Z = X + Y`, which can
            span less than :math:`M`, and then leaves the rest of :math:`M` in the embedding.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
        intercept: Whether :math:`Q` spans the constant too.
        keep_mean: Move every group to the common mean instead of to 0. Linear probes fail just
            the same, and links are predicted better, as the mean direction carries popularity.
            :math:`M^\top W` is then 0 for the centred :math:`M` only.
        x_max: The count from which a pair has full weight.
        alpha: The exponent of the weight.
    """

    def __init__(
        self,
        num_nodes: int,
        embedding_dim: int,
        metadata: Metadata = None,
        *,
        strength: float = 1.0,
        metadata_dim: int | None = None,
        against: Literal["metadata", "learned"] = "metadata",
        kind: Kinds = None,
        intercept: bool = True,
        keep_mean: bool = False,
        x_max: float = 10.0,
        alpha: float = 0.75,
    ) -> None:
        super().__init__()
        check_at_least(1, num_nodes=num_nodes, embedding_dim=embedding_dim)
        check_fraction(strength=strength)
        check_choice(("metadata", "learned"), against=against)
        check_positive(x_max=x_max)
        check_non_negative(alpha=alpha)
        self.num_nodes = num_nodes
        self.embedding_dim = embedding_dim
        self.strength = 0.0 if metadata is None else strength
        self.against = against
        self.intercept = intercept
        self.keep_mean = keep_mean
        self.x_max = x_max
        self.alpha = alpha

        self.center = Parameter(torch.empty(num_nodes, embedding_dim))
        self.context = Parameter(torch.empty(num_nodes, embedding_dim))
        self.center_bias = Parameter(torch.empty(num_nodes))
        self.context_bias = Parameter(torch.empty(num_nodes))

        self._span: Span | None = None
        self.metadata_dim = 0
        if metadata is not None:
            self._add_metadata(metadata, kind, metadata_dim)
        self.reset_parameters()

    def _add_metadata(self, metadata: Metadata, kind: Kinds, metadata_dim: int | None) -> None:
        attributes = as_attributes(metadata, kind)
        check_length(attributes, self.num_nodes, "the graph")
        self._span = span = Span(attributes, self.intercept, self.keep_mean)
        if metadata_dim is None:
            metadata_dim = min(span.basis.size(1) - self.intercept, 16)
        check_at_least(1, metadata_dim=metadata_dim)
        self.metadata_dim = metadata_dim
        # M lies in the span, so it is kept as coordinates there and costs no memory per node.
        features = span.encoding.standardised(span.values, centre=self.intercept)
        self._coordinates = span.dual.T @ features
        self.center_transform = Parameter(torch.empty(features.size(1), metadata_dim))
        self.context_transform = Parameter(torch.empty(features.size(1), metadata_dim))

    def reset_parameters(self) -> None:
        for table in (self.center, self.context):
            torch.nn.init.uniform_(table, -0.5 / self.embedding_dim, 0.5 / self.embedding_dim)
        for bias in (self.center_bias, self.context_bias):
            torch.nn.init.zeros_(bias)
        if self._span is not None:
            # Equal transforms keep X + Y from cancelling.
            torch.nn.init.normal_(
                self.center_transform, std=0.1 / len(self.center_transform) ** 0.5
            )
            with torch.no_grad():
                self.context_transform.copy_(self.center_transform)

    def forward(self, index: Tensor | None = None) -> Tensor:
        r"""The topology embedding :math:`W = P (U + V)`, or its rows ``index``."""
        return self._project(self.center + self.context, index, training=False)

    def metadata_embedding(self, index: Tensor | None = None) -> Tensor:
        """:math:`Z = X + Y`, or its rows ``index``. It reveals the metadata by design."""
        self._require_metadata()
        return self._transform(self.center_transform + self.context_transform, index)

    def metadata_importance(self) -> Tensor:
        r""":math:`T_1 T_2^\top`: how much two columns of :math:`M` raise the log co-occurrence.

        :math:`M` has a column for each number, and for each class in ascending order.
        """
        self._require_metadata()
        return self.center_transform @ self.context_transform.T

    def loss(self, cooccurrence_index: Tensor, cooccurrence_weight: Tensor) -> Tensor:
        """The loss, summed over the pairs ``[2, num_pairs]`` with counts ``[num_pairs]``."""
        row, column = cooccurrence_index
        center = self._project(self.center, row, self.training)
        context = self._project(self.context, column, self.training)
        score = (center * context).sum(dim=-1) + self.center_bias[row] + self.context_bias[column]
        if self._span is not None:
            x = self._transform(self.center_transform, row)
            score = score + (x * self._transform(self.context_transform, column)).sum(dim=-1)
        weight = (cooccurrence_weight / self.x_max).clamp(max=1) ** self.alpha
        return (weight * (score - cooccurrence_weight.log()).square()).sum()

    def _require_metadata(self) -> Span:
        if self._span is None:
            raise InputError("this GloVe was built without metadata")
        return self._span

    def _transform(self, transform: Tensor, index: Tensor | None) -> Tensor:
        basis = self._require_metadata().basis
        rows = basis if index is None else basis[index]
        return rows.to(transform) @ (self._coordinates.to(transform) @ transform)

    def _project(self, table: Tensor, index: Tensor | None, training: bool) -> Tensor:
        if self._span is None or self.strength == 0:
            return table if index is None else F.embedding(index, table)
        basis, dual = self._span.basis, self._span.dual
        if self.against == "learned":
            rotation = self._learned_directions().to(basis)
            basis, dual = basis @ rotation, dual @ rotation
        return project(table, basis, dual, self.strength, training, index)

    def _learned_directions(self) -> Tensor:
        """An orthonormal basis of Z, in the span's coordinates. No gradient passes through it."""
        transform = (self.center_transform + self.context_transform).detach().cpu().double()
        columns = self._coordinates @ transform
        if self.intercept and not self.keep_mean:
            constant = self._require_metadata().dual.sum(dim=0).cpu().double()
            columns = torch.cat([columns, constant[:, None]], dim=1)
        return columns @ whitening(columns)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        if self._span is not None:
            self._span.move_to(self.center.device)
        return self

    def extra_repr(self) -> str:
        names = ["x_max", "alpha"]
        if self._span is not None:
            names = ["strength", "metadata_dim", "against", "intercept", "keep_mean", *names]
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{self.num_nodes}, {self.embedding_dim}, {settings}"
