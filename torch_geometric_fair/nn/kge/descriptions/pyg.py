"""PyG's own models, which cannot describe themselves."""

import torch
from torch import Tensor
from torch_geometric.nn import kge

from torch_geometric_fair.nn.kge.descriptions.base import Defaults, Description
from torch_geometric_fair.nn.kge.descriptions.translation import Translation

PYG_MODELS = kge.TransE, kge.DistMult, kge.ComplEx, kge.RotatE


class _PyG(Description):
    @property
    def normalises(self) -> bool:
        return self.kind is kge.TransE if self.scores_as_described else super().normalises


class _TransE(_PyG, Translation, of=kge.TransE):
    arguments = ("hidden_channels", "margin", "p_norm")

    def relative_rates(self) -> dict[str, float]:
        # Its entities start long, and are then normalised.
        return {"node_emb": 1.5 * self.model.hidden_channels ** (1 / self.p_norm - 0.5)}


class _DistMult(_PyG, of=kge.DistMult):
    arguments = ("hidden_channels", "margin")

    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        return anchors * self.model.rel_emb(relations)


class _ComplEx(_PyG, of=kge.ComplEx):
    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        model = self.model
        return _times(anchors, model.rel_emb(relations), signs * model.rel_emb_im(relations))


class _RotatE(_PyG, of=kge.RotatE):
    arguments = ("hidden_channels", "margin")

    def defaults(self) -> Defaults:
        return Defaults("softmax", 0.3, 1.0, 0.5)

    @property
    def p_norm(self) -> float:
        return 2.0

    @property
    def score_offset(self) -> float:
        return self.model.margin if self.scores_as_described else 0.0

    def queries(self, anchors: Tensor, relations: Tensor, signs: Tensor) -> Tensor:
        angles = signs * self.model.rel_emb(relations)
        return _times(anchors, angles.cos(), angles.sin())


def _times(vectors: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    """A complex product. ``vectors`` and the result have both parts side by side."""
    a, b = vectors.chunk(2, dim=1)
    return torch.cat([a * real - b * imaginary, a * imaginary + b * real], dim=1)
