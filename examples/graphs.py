"""A generated graph of people, for the examples. Women have the positive label less often."""

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import RandomNodeSplit


def people(num_nodes: int = 1000) -> Data:
    torch.manual_seed(0)
    gender, skill = torch.randint(2, (num_nodes,)), torch.randn(num_nodes)
    alike = (gender[:, None] == gender) & ((skill[:, None] - skill).abs() < 0.5)
    linked = (torch.rand(num_nodes, num_nodes) < (2 + 50 * alike) / num_nodes).triu(1)
    data = Data(
        x=torch.stack([skill, 2.0 * gender], dim=1) @ torch.randn(2, 8) + torch.randn(num_nodes, 8),
        edge_index=(linked | linked.T).nonzero().T.contiguous(),
        y=(skill > gender - 0.5).long(),
        gender=gender,
    )
    return RandomNodeSplit(num_val=0.2, num_test=0.4)(data)
