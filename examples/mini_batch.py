"""Mini-batches in a plain training loop, then serving from the saved weights alone."""

import torch
import torch.nn.functional as F
from graphs import people
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GraphSAGE

from torch_geometric_fair.lightning import NodeClassifierDataModule
from torch_geometric_fair.metrics import group_gaps
from torch_geometric_fair.nn import MONETProjection

data = people()
# PyG's NeighborLoader works the same way, but needs pyg-lib or torch_sparse.
loaders = NodeClassifierDataModule(data, batch_size=100, num_neighbors=[10, 10])
train_loader = loaders.train_dataloader()

model = MONETProjection(GraphSAGE(data.num_features, 16, 2, 2), data.gender, keep_mean=True)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(10):
    for batch in train_loader:
        optimizer.zero_grad()
        out = model(batch.x, batch.edge_index, n_id=batch.n_id, batch_size=batch.batch_size)
        F.cross_entropy(out[: batch.batch_size], batch.y[: batch.batch_size]).backward()
        optimizer.step()
model.calibrate(loaders.predict_dataloader())

server = MONETProjection(GraphSAGE(data.num_features, 16, 2, 2), keep_mean=True).eval()
server.load_state_dict(model.state_dict())
logits = server(data.x, data.edge_index, metadata=data.gender).detach()[data.test_mask]

y, gender = data.y[data.test_mask], data.gender[data.test_mask]
gap = group_gaps(logits.argmax(dim=1), y, gender)["statistical_parity"]
print(f"MONET: AUC {roc_auc_score(y, logits.diff()):.3f}, parity gap {gap:.3f}")
