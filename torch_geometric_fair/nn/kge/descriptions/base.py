from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_fair.kernels.core.rows import Table
from torch_geometric_fair.kernels.kge.negatives import Groups

_QUERIES_AT_ONCE = 65536
_BY_CLASS: dict[type, type["Description"]] = {}


class Defaults(NamedTuple):
    """Training settings that suit a model's scale of scores."""

    loss: str
    lr: float
    margin: float
    temperature: float


class Penalties(NamedTuple):
    """The weights of the further terms of a softmax with shared negatives."""

    n3: float  # the cubed moduli of a triple's three vectors (Lacroix et al., 2018)
    relation_loss: float  # predicting the relation from the two entities (Chen et al., 2021)


class LossSettings(NamedTuple):
    """As a kernel takes them."""

    loss: int  # its place in LOSSES
    margin: np.float32
    temperature: np.float32
    weight_decay: np.float32


class Space(NamedTuple):
    """Some queries as vectors, among the entities' vectors. ``p_norm=None`` is a dot product."""

    rows: Tensor  # which of the queries these are
    queries: Tensor
    entities: Tensor
    p_norm: float | None


class Description:
    """All that training, ranking, saving and federation know of a model.

    A model's file declares ``class _Description(Description, of=Model)`` and overrides what
    differs. The answers here serve any ``KGEModel``, through its ``forward`` and the usual names
    of tables. A subclass of a model keeps that model's description, but is not saved by name and
    gets no kernel; with its own ``forward`` it gets no fast path at all. A model's name is that of
    its class, and saved files hold it.
    """

    kind: ClassVar[Any] = None
    # The constructor's arguments after the two sizes, which are saved. Each is an attribute too.
    arguments: ClassVar[tuple[str, ...]] = ("hidden_channels",)
    # Those that a federation sets when it builds the model.
    federation_arguments: ClassVar[Mapping[str, Any]] = {}

    # The dimensions that the command gives it, if not the command's own default.
    usual_dim: ClassVar[int | None] = None
    # The command's default epochs on a large graph and on a small one, if not its own.
    usual_epochs: ClassVar[tuple[int, int] | None] = None
    # Why an exchange that rotates one owner's vectors into another's cannot serve it.
    why_not_rotated: ClassVar[str | None] = None

    # Of each list, a model may have only some. Side by side, these are an entity's scored vector.
    entity_tables: ClassVar[tuple[str, ...]] = ("node_emb", "node_emb_im")
    # More about an entity, in no space that owners share: audited, but not exported or exchanged.
    side_tables: ClassVar[tuple[str, ...]] = ("node_proj",)
    relation_tables: ClassVar[tuple[str, ...]] = ("rel_emb", "rel_emb_im")

    def __init_subclass__(cls, of: type | None = None) -> None:
        if of is not None:
            cls.kind, _BY_CLASS[of] = of, cls

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def is_exact(self) -> bool:
        """Whether the model is of the described class, and not of a subclass."""
        return type(self.model) is self.kind

    @property
    def scores_as_described(self) -> bool:
        return self.kind is not None and type(self.model).forward is self.kind.forward

    def parts(self) -> tuple[Any, Sequence[Any]]:
        """The model that has the tables, and any evidence that is added to its scores."""
        return self.model, ()

    # Default settings

    def defaults(self) -> Defaults:
        # The softmax does not care where a model puts the zero of its scores.
        return Defaults("softmax", 0.1, 1.0, 1.0)

    def relative_rates(self) -> dict[str, float]:
        """The tables that learn best at another rate, and the factor."""
        return {}

    def federation_margin(self) -> float | None:
        """``None`` is that of :meth:`defaults`."""
        return None

    # Tables and vectors

    def table_rows(self) -> dict[str, int]:
        """The tables are the children named ``node_…`` and ``rel_…``. Nothing else is saved."""
        rows = {"node_": self.model.num_nodes, "rel_": self.model.num_relations}
        children = (name for name, _ in self.model.named_children())
        return {name: rows[key] for name in children for key in rows if name.startswith(key)}

    def tables(self, names: Sequence[str]) -> list[Any]:
        """Those of ``names`` that the model has."""
        found = (getattr(self.model, name, None) for name in names)
        return [table for table in found if table is not None]

    @property
    def normalises(self) -> bool:
        """Whether a row of ``node_emb`` is scaled to a ``p_norm`` of 1 before it is scored."""
        return bool(getattr(self.model, "normalize", False))

    @property
    def translates(self) -> bool:
        """Whether a row of ``rel_emb`` is a difference of entities, and so turns with them."""
        return False

    def scored_vectors(self) -> Tensor:
        """A row for each entity, as it is scored."""
        first, *others = self.entity_rows(self.entity_tables)
        if self.normalises:
            first = F.normalize(first, p=self.model.p_norm, dim=-1)
        return torch.cat([first, *others], dim=1) if others else first

    def entity_rows(self, names: Sequence[str]) -> list[Tensor]:
        """What each of these tables gives for all entities. A table may be wrapped."""
        device = next(self.model.parameters()).device
        everyone = torch.arange(self.model.num_nodes, device=device)
        return [table(everyone) for table in self.tables(names)]

    # Fast paths

    @property
    def p_norm(self) -> float | None:
        """The distance between a query and an entity. ``None`` is a dot product instead."""
        return None

    @property
    def score_offset(self) -> float:
        """What ``forward`` adds to the score of a fast path. It changes no rank."""
        return 0.0

    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        """Override it for fast ranking: the vectors that :meth:`scored_vectors` are ranked by.

        ``anchors`` are the given entities' vectors. ``signs`` is a column, with 1 where the tail
        is asked for and −1 where the head is.
        """
        raise NotImplementedError

    def spaces(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Iterator[Space] | None:
        """``anchors`` are numbers here. ``None`` leaves the ranking to ``forward``."""
        if not self.scores_as_described or type(self).queries is Description.queries:
            return None
        entities = self.scored_vectors()
        return (
            Space(
                rows,
                self.queries(entities[anchors[rows]], relations[rows], signs[rows]),
                entities,
                self.p_norm,
            )
            for rows in self.in_parts(anchors)
        )

    @staticmethod
    def in_parts(anchors: Tensor) -> tuple[Tensor, ...]:
        """The queries' numbers, in parts that bound the memory of a :class:`Space`."""
        return torch.arange(len(anchors), device=anchors.device).split(_QUERIES_AT_ONCE)

    def candidate_scores(
        self, anchors: Tensor, relations: Tensor, candidates: Tensor, at_head: Tensor
    ) -> Tensor:
        """For autograd. ``candidates`` has a row for each triple, and the others are columns."""
        head, tail = candidates.where(at_head, anchors), anchors.where(at_head, candidates)
        scores = self.model(head.flatten(), relations.expand_as(head).flatten(), tail.flatten())
        return scores.view_as(head)

    @property
    def shares_negatives(self) -> bool:
        """Whether it is a ``ReciprocalModel``, whose softmax takes the five methods below."""
        return False

    def penalties(self) -> Penalties:
        return Penalties(0.0, 0.0)

    def factors(self, relations: Tensor) -> Tensor:
        """What the fused step multiplies an entity by, entry by entry, to get a query."""
        return relations

    def cubed_moduli(self, x: Tensor) -> Tensor:
        """For each row of entities."""
        return (x * x * x.abs()).sum(dim=-1)

    def cubed_relations(self, relations: Tensor) -> Tensor:
        return self.cubed_moduli(relations)

    def relation_queries(self, heads: Tensor, tails: Tensor) -> Tensor:
        """The vectors whose dot product with a relation's is the triple's score."""
        raise NotImplementedError

    @property
    def has_kernel(self) -> bool:
        """The trainer itself checks that the class is exact, and that the tables are plain."""
        return False

    def table_width(self, name: str) -> int:
        """The width that the kernel expects. It does not check bounds."""
        return self.model.hidden_channels

    def kernel(
        self, table: Callable[[str], Table], loss: LossSettings
    ) -> Callable[[Groups], float]:
        """A function that trains on some groups, in place, and returns their summed loss.

        ``table`` gives a table's arrays by its name. Several threads call the function at once.
        """
        raise NotImplementedError


def description_of(kind: type) -> type[Description]:
    return next((_BY_CLASS[base] for base in kind.__mro__ if base in _BY_CLASS), Description)


def describe(model: Any) -> Description:
    return description_of(type(model))(model)
