import torch
from torch import Tensor

from torch_geometric_fair.nn.kge.descriptions import Defaults, Penalties
from torch_geometric_fair.nn.kge.reciprocal_model import (
    ReciprocalDescription,
    ReciprocalModel,
    complex_product,
    cubed_complex_moduli,
)
from torch_geometric_fair.nn.projection.table_weight import raw_weights


class RotatE(ReciprocalModel):
    r"""The model from "RotatE: Knowledge Graph Embedding by Relational Rotation in Complex Space"
    (Sun et al., 2019), with a second vector of angles for each relation's inverse. The norm is the
    Euclidean one, as in PyG.

    .. math::
        s(h, r, t) = -\|\mathbf{h} \circ e^{i \theta_r} - \mathbf{t}\|

    Args:
        num_nodes: The number of entities.
        num_relations: The number of relations.
        hidden_channels: The real numbers in an entity's vector: its real parts, and then its
            imaginary ones. That is twice the argument of PyG's class.
        sparse: Whether the tables get sparse gradients.
    """

    def reset_parameters(self) -> None:
        for weight in raw_weights(self.node_emb):
            torch.nn.init.normal_(weight, std=0.1 / self.hidden_channels**0.5)
        with torch.no_grad():
            self.rel_inverse.weight.copy_(-self.rel_emb.weight.uniform_(-torch.pi, torch.pi))

    def query(self, entities: Tensor, relations: Tensor) -> Tensor:
        return complex_product(entities, relations.cos(), relations.sin())

    def match(self, queries: Tensor, answers: Tensor) -> Tensor:
        return -torch.linalg.vector_norm(queries - answers, dim=-1)

    def match_all(self, queries: Tensor, answers: Tensor) -> Tensor:
        lengths = queries.square().sum(dim=1, keepdim=True) + answers.square().sum(dim=1)
        return -lengths.addmm_(queries, answers.T, alpha=-2).clamp_(min=1e-6).sqrt_()


class _Description(ReciprocalDescription, of=RotatE):
    def defaults(self) -> Defaults:
        return Defaults("softmax", 0.05, 1.0, 0.25)

    def penalties(self) -> Penalties:
        return Penalties(n3=0.01, relation_loss=0.0)

    def relative_rates(self) -> dict[str, float]:
        return {"rel_emb": 3.0, "rel_inverse": 3.0}

    def table_width(self, name: str) -> int:
        return self.model.hidden_channels // (1 if name == "node_emb" else 2)

    def factors(self, relations: Tensor) -> Tensor:
        return torch.cat([relations.cos(), relations.sin()], dim=-1)

    def cubed_moduli(self, x: Tensor) -> Tensor:
        return cubed_complex_moduli(x)

    def cubed_relations(self, relations: Tensor) -> Tensor:
        return relations.new_zeros(len(relations))  # a rotation's moduli cannot change

    @property
    def p_norm(self) -> float:
        return 2.0
