from collections.abc import Callable
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, Parameter

from torch_geometric_fair.metadata.attributes import Kinds, Metadata, as_attributes, check_length
from torch_geometric_fair.metadata.span import Span, project, whitening
from torch_geometric_fair.utils.checks import check_at_least, check_choice, check_fraction
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.remembered_settings import RemembersSettings


class Geometry(NamedTuple):
    """What a kernel needs of the metadata, to keep the model's projection between its steps."""

    span: Span
    coordinates: Tensor  # of the metadata's columns, in the span
    removed: Tensor | None  # the part of the span that is projected out, if not all of it


class PairedTables(RemembersSettings, Module):
    """A centre and a context vector for each node, with MONET's metadata term and projection."""

    _remembered = ("strength", "against", "intercept", "keep_mean")

    def __init__(
        self,
        num_nodes: int,
        embedding_dim: int,
        strength: float,
        against: str,
        intercept: bool,
        keep_mean: bool,
    ) -> None:
        super().__init__()
        check_at_least(1, num_nodes=num_nodes, embedding_dim=embedding_dim)
        check_fraction(strength=strength)
        check_choice(("metadata", "learned"), against=against)
        self.num_nodes = num_nodes
        self.embedding_dim = embedding_dim
        self.strength = strength
        self.against = against
        self.intercept = intercept
        self.keep_mean = keep_mean
        self.metadata_dim = 0
        self.center = Parameter(torch.empty(num_nodes, embedding_dim))
        self.context = Parameter(torch.empty(num_nodes, embedding_dim))
        self._span: Span | None = None

    def _add_metadata(self, metadata: Metadata, kind: Kinds, metadata_dim: int | None) -> None:
        if metadata is None:
            self.strength = 0.0
            return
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
        self.mark_finished(False)
        for table in (self.center, self.context):
            torch.nn.init.uniform_(table, -0.5 / self.embedding_dim, 0.5 / self.embedding_dim)
        for name, parameter in self.named_parameters(recurse=False):
            if name.endswith("_bias"):
                torch.nn.init.zeros_(parameter)
        if self._span is not None:
            # Equal transforms keep X + Y from cancelling.
            torch.nn.init.normal_(
                self.center_transform, std=0.1 / len(self.center_transform) ** 0.5
            )
            with torch.no_grad():
                self.context_transform.copy_(self.center_transform)

    def forward(self, index: Tensor | None = None) -> Tensor:
        r"""The topology embedding :math:`W = P (U + V)`, or its rows ``index``.

        Args:
            index: The nodes to return. ``None`` is all of them.
        """
        return self._project(self.center + self.context, index, training=False)

    def metadata_embedding(self, index: Tensor | None = None) -> Tensor:
        """:math:`Z = X + Y`, or its rows ``index``. It reveals the metadata by design.

        Args:
            index: The nodes to return. ``None`` is all of them.
        """
        self._require_metadata()
        return self._transform(self.center_transform + self.context_transform, index)

    def metadata_importance(self) -> Tensor:
        r""":math:`T_1 T_2^\top`: how much two columns of :math:`M` raise a pair's score.

        :math:`M` has a column for each number, and for each class in ascending order.
        """
        self._require_metadata()
        return self.center_transform @ self.context_transform.T

    def geometry(self) -> Geometry | None:
        """For training loops that update the tables in place; ``None`` without metadata."""
        if self._span is None:
            return None
        removed = self._learned_directions() if self.against == "learned" else None
        return Geometry(self._span, self._coordinates, removed)

    @torch.no_grad()
    def finish_with(self, vectors: Tensor) -> None:
        """Makes these the embedding. It is not projected until training goes on, since exact
        orthogonality lets a reader who knows most people's attribute solve for the rest.

        Args:
            vectors: ``[num_nodes, embedding_dim]``.
        """
        self.center.copy_(vectors / 2)
        self.context.copy_(self.center)
        self.mark_finished(self.strength > 0)

    def mark_finished(self, is_finished: bool) -> None:
        """The mark is in the ``state_dict`` only while it is set.

        Args:
            is_finished: Whether the tables hold an embedding that must not be projected.
        """
        self.register_buffer("is_finished", self.center.new_ones(()) if is_finished else None)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        self.mark_finished(f"{prefix}is_finished" in state)
        super()._load_from_state_dict(state, prefix, *rest)

    def _score(self, row: Tensor, column: Tensor) -> Tensor:
        center = self._project(self.center, row, self.training)
        score = (center * self._project(self.context, column, self.training)).sum(dim=-1)
        if self._span is None:
            return score
        x = self._transform(self.center_transform, row)
        return score + (x * self._transform(self.context_transform, column)).sum(dim=-1)

    def _require_metadata(self) -> Span:
        if self._span is None:
            raise InputError(f"this {type(self).__name__} was built without metadata")
        return self._span

    def _transform(self, transform: Tensor, index: Tensor | None) -> Tensor:
        basis = self._require_metadata().basis
        rows = basis if index is None else basis[index]
        return rows.to(transform) @ (self._coordinates.to(transform) @ transform)

    def _project(self, table: Tensor, index: Tensor | None, training: bool) -> Tensor:
        if self._span is None or self.strength == 0 or self._buffers.get("is_finished") is not None:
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
        names = ("strength", "metadata_dim", "against", "intercept", "keep_mean")
        settings = "".join(f", {name}={getattr(self, name)!r}" for name in names)
        return f"{self.num_nodes}, {self.embedding_dim}{'' if self._span is None else settings}"
