"""A model that is no translation, with all that the package needs to know of it."""

import torch
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.nn.kge.descriptions import Defaults, Description


class Toy(KGEModel):
    """A product of three vectors. An entity has one as a head, and another as a tail."""

    def __init__(self, num_nodes, num_relations, hidden_channels, scale=1.0):
        super().__init__(num_nodes, num_relations, hidden_channels)
        self.scale = scale
        self.node_as_tail = torch.nn.Embedding(num_nodes, hidden_channels)
        for table in self.children():
            torch.nn.init.normal_(table.weight, std=0.3)

    def forward(self, head_index, rel_type, tail_index):
        product = self.node_emb(head_index) * self.rel_emb(rel_type) * self.node_as_tail(tail_index)
        return self.scale * product.sum(dim=-1)


class _Description(Description, of=Toy):
    arguments = ("hidden_channels", "scale")
    entity_tables = ("node_emb", "node_as_tail")

    def defaults(self):
        return Defaults("softmax", 0.25, 1.0, 1.0)

    def queries(self, anchors, relations, signs):
        as_head, as_tail = anchors.chunk(2, dim=1)
        swapped = torch.cat([as_tail * (signs < 0), as_head * (signs > 0)], dim=1)
        return self.model.scale * swapped * self.model.rel_emb(relations).repeat(1, 2)
