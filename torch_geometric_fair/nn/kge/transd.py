import torch
from torch import Tensor
from torch.nn import Embedding

from torch_geometric_fair.nn.kge.translation_model import TranslationModel


class TransD(TranslationModel):
    r"""The model from "Knowledge Graph Embedding via Dynamic Mapping Matrix" (Ji et al., 2015).

    .. math::
        s(h, r, t) = -\|\mathbf{h}' + \mathbf{r} - \mathbf{t}'\|_p, \qquad
        \mathbf{e}' = \mathbf{e} + (\mathbf{e}_p \cdot \mathbf{e}) \, \mathbf{r}_p,

    with :math:`\mathbf{e}_p` from ``node_proj`` and :math:`\mathbf{r}_p` from ``rel_proj``. The
    arguments are those of :class:`TransE`.
    """

    def _add_tables(self) -> None:
        self.node_proj = Embedding(self.num_nodes, self.hidden_channels, sparse=self.sparse)
        self.rel_proj = Embedding(self.num_relations, self.hidden_channels, sparse=self.sparse)

    def reset_parameters(self) -> None:
        """Starts as TransE."""
        super().reset_parameters()
        torch.nn.init.zeros_(self.node_proj.weight)
        torch.nn.init.normal_(self.rel_proj.weight, std=self.hidden_channels**-0.5)

    def _project(self, x: Tensor, index: Tensor, rel_type: Tensor) -> Tensor:
        extent = (self.node_proj(index) * x).sum(dim=-1, keepdim=True)
        return torch.addcmul(x, extent, self.rel_proj(rel_type))
