import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.nn.kge.descriptions import describe
from torch_geometric_fair.nn.kge.translation_description import TranslationDescription
from torch_geometric_fair.nn.projection.table_weight import raw_weights
from torch_geometric_fair.utils.checks import check_at_least, check_non_negative, check_positive
from torch_geometric_fair.utils.remembered_settings import RemembersSettings


class TranslationModel(RemembersSettings, KGEModel):
    """Scores a triple as ``−‖h′ + r − t′‖``. A subclass says how a relation projects an entity."""

    _remembered = ("p_norm", "normalize")

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        p_norm: float = 1.0,
        sparse: bool = False,
        *,
        normalize: bool = False,
    ) -> None:
        check_at_least(
            1, num_nodes=num_nodes, num_relations=num_relations, hidden_channels=hidden_channels
        )
        check_non_negative(margin=margin)
        check_positive(p_norm=p_norm)
        super().__init__(num_nodes, num_relations, hidden_channels, sparse)
        self.margin = margin
        self.p_norm = p_norm
        self.sparse = sparse
        self.normalize = normalize
        self._add_tables()
        self.reset_parameters()

    def _add_tables(self) -> None:
        pass

    def _project(self, x: Tensor, index: Tensor, rel_type: Tensor) -> Tensor:
        return x

    def in_relation_space(self, x: Tensor, index: Tensor, rel_type: Tensor) -> Tensor:
        """Entities as a relation sees them, which is ``x`` itself if it does not project them.

        Args:
            x: The entities' vectors, from :meth:`entity_embeddings`.
            index: The entities' numbers.
            rel_type: The relations' numbers. It broadcasts with ``index``.
        """
        return self._project(x, index, rel_type)

    def reset_parameters(self) -> None:
        for table in (self.node_emb, self.rel_emb):
            for weight in raw_weights(table):
                # Vectors start at a length of about 2, in the norm that scores them.
                bound = 4 / weight.size(-1) ** (1 / self.p_norm)
                torch.nn.init.uniform_(weight, -bound, bound)

    def entity_embeddings(self, index: Tensor | None = None) -> Tensor:
        """The entity vectors that are scored, which are not ``node_emb.weight`` if normalised.

        Args:
            index: The entities' numbers; by default all.
        """
        if index is None:
            index = torch.arange(self.num_nodes, device=self.rel_emb.weight.device)
        x = self.node_emb(index)
        return F.normalize(x, p=self.p_norm, dim=-1) if self.normalize else x

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """The score of each triple. The three index tensors broadcast.

        Args:
            head_index: The heads.
            rel_type: The relations.
            tail_index: The tails.
        """
        head, tail = (
            self._project(self.entity_embeddings(index), index, rel_type)
            for index in (head_index, tail_index)
        )
        return -torch.linalg.vector_norm(head + self.rel_emb(rel_type) - tail, self.p_norm, dim=-1)

    def loss(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """The mean margin loss against one random negative for each triple, as in PyG.

        Args:
            head_index: The heads.
            rel_type: The relations.
            tail_index: The tails.
        """
        positive = self(head_index, rel_type, tail_index)
        negative = self(*self.random_sample(head_index, rel_type, tail_index))
        return F.relu(self.margin - positive + negative).mean()

    def random_sample(
        self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Replaces the head or the tail, by a coin for each triple and not by its position.

        Args:
            head_index: The heads.
            rel_type: The relations.
            tail_index: The tails.
        """
        drawn = torch.randint_like(head_index, self.num_nodes)
        at_head = torch.randint_like(head_index, 2).bool()
        return drawn.where(at_head, head_index), rel_type, tail_index.where(at_head, drawn)

    def __repr__(self) -> str:
        names = ["num_relations", *describe(self).arguments]
        names.insert(names.index("normalize"), "sparse")  # which is not saved
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in names)
        return f"{type(self).__name__}({self.num_nodes}, {settings})"


class _Description(TranslationDescription, of=TranslationModel):
    pass
