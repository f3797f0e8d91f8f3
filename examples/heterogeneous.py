"""People and clubs. Only the people have a sensitive attribute, so the clubs are left alone."""

import pytorch_lightning as pl
import torch
from graphs import people
from torch_geometric.data import HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero

from torch_geometric_fair.lightning import NodeClassifierDataModule, NodeClassifierModule
from torch_geometric_fair.nn import MONETProjection

graph, data = people(), HeteroData()
data["person"].update({name: value for name, value in graph if name != "edge_index"})
data["club"].x = torch.randn(20, 4)
membership = torch.stack([torch.arange(1000), torch.randint(10, (1000,)) + 10 * graph.gender])
data["person", "knows", "person"].edge_index = graph.edge_index
data["person", "joins", "club"].edge_index = membership
data["club", "has", "person"].edge_index = membership.flip(0)

model = to_hetero(GraphSAGE((-1, -1), 16, num_layers=2, out_channels=2), data.metadata())
model = MONETProjection(model, {"person": data["person"].gender}, keep_mean=True)
model(data.x_dict, data.edge_index_dict)  # gives the lazy layers their sizes

module = NodeClassifierModule(model, sensitive="gender", node_type="person")
feed = NodeClassifierDataModule(data)
trainer = pl.Trainer(
    max_epochs=30, logger=False, enable_checkpointing=False, enable_progress_bar=False
)
trainer.fit(module, feed)
(test,) = trainer.test(module, feed, verbose=False)
print(f"MONET: AUC {test['test_auc']:.3f}, parity gap {test['test_statistical_parity']:.3f}")
