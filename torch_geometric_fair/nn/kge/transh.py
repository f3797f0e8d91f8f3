import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Embedding

from torch_geometric_fair.nn.kge.translation_model import TranslationModel


class TransH(TranslationModel):
    r"""From "Knowledge Graph Embedding by Translating on Hyperplanes" (Wang et al., 2014).

    .. math::
        s(h, r, t) = -\|\mathbf{h}' + \mathbf{r} - \mathbf{t}'\|_p, \qquad
        \mathbf{e}' = \mathbf{e} - (\mathbf{w}_r \cdot \mathbf{e}) \, \mathbf{w}_r,

    where :math:`\mathbf{w}_r` is the row of ``rel_normal``, scaled to length 1. The arguments are
    those of :class:`TransE`.
    """

    def _add_tables(self) -> None:
        self.rel_normal = Embedding(self.num_relations, self.hidden_channels, sparse=self.sparse)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.normal_(self.rel_normal.weight, std=self.hidden_channels**-0.5)

    def _project(self, x: Tensor, index: Tensor, rel_type: Tensor) -> Tensor:
        normal = F.normalize(self.rel_normal(rel_type), dim=-1)
        return torch.addcmul(x, torch.einsum("...i,...i", x, normal)[..., None], normal, value=-1)
