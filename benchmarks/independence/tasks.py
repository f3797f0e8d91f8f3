"""A GNN that trains on 70% of a graph's nodes, and then serves all without their attribute."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GCN, GraphSAGE
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

from benchmarks import common
from benchmarks.independence import data as graphs
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.datasets import Bail, German
from torch_geometric_fair.metrics.link_prediction import hold_out_edges, link_auc

ENCODERS = {"GraphSAGE": GraphSAGE, "GAT": GAT, "GCN": GCN}
_BAIL_TIME, _PAIRS = 16, 4096


class Model(torch.nn.Module):
    def __init__(self, kind: str, channels: int) -> None:
        super().__init__()
        self.encoder = ENCODERS[kind](channels, 32, num_layers=2, out_channels=16)
        self.head, self._takes_matrix = torch.nn.Linear(16, 2), kind != "GAT"

    def edges(self, batch: Data) -> Tensor:
        return batch.adj_t if self._takes_matrix and "adj_t" in batch else batch.edge_index

    def forward(self, batch: Data) -> Tensor:
        return self.head(self.encoder(batch.x, self.edges(batch)))


class Task:
    def __init__(self, data: Data, seed: int) -> None:
        self.seen = torch.from_numpy(np.random.default_rng(seed).random(data.num_nodes) < 0.7)
        self.whole, self.train, self.seed = data, data.subgraph(self.seen), seed
        self.train.train_mask = torch.ones(self.train.num_nodes, dtype=torch.bool)

    def whole_batch(self) -> Data:
        batch = self.train.clone()
        batch.adj_t = to_torch_csr_tensor(batch.edge_index, size=batch.num_nodes)
        return batch

    @torch.no_grad()
    def judge(self, model: Model) -> dict[str, float]:
        """Trained nodes are probed as training saw them, and new ones in the whole graph."""
        old, z = (model.eval().encoder(g.x, g.edge_index) for g in (self.train, self.whole))
        parts = {"trained": (old, self.seen), "new": (z[~self.seen], ~self.seen)}
        found = {
            name: audit_embeddings(x, self.whole.sensitive[rows], max_rows=2000).strongest_probe_auc
            for name, (x, rows) in parts.items()
        }
        return {"AUC": self.utility(model, z), **found}


class Decisions(Task):
    """The AUC is that of the new nodes' labels. The attribute is among the features."""

    def __init__(self, name: str, seed: int) -> None:
        data = {"bail": Bail, "german": German}[name](common.data_folder() / name)[0]
        x = np.delete(data.x.double().numpy(), [_BAIL_TIME] if name == "bail" else [], axis=1)
        x, y = torch.from_numpy(scale(x)).float(), data.y.long()
        super().__init__(Data(x, data.edge_index, y=y, sensitive=data.sensitive), seed)

    def loss(self, model: Model, z: Tensor, batch: Data) -> Tensor:
        seeds = slice(batch.get("batch_size"))
        return F.cross_entropy(model.head(z[seeds]), batch.y[seeds])

    def utility(self, model: Model, z: Tensor) -> float:
        scores = model.head(z[~self.seen]).softmax(dim=1)[:, 1]
        return float(roc_auc_score(self.whole.y[~self.seen], scores))


class Citations(Task):
    """Cora's topic is the attribute. The AUC is that of held-out links within a topic."""

    def __init__(self, name: str, seed: int) -> None:
        edges, attributes = graphs.cora()
        topic = torch.from_numpy(attributes["topic"])
        held = hold_out_edges(edges, len(topic), 0.1, seed)
        self._held, kept = edges[:, held], to_undirected(torch.from_numpy(edges[:, ~held]))
        super().__init__(Data(torch.from_numpy(graphs.cora_words()), kept, sensitive=topic), seed)

    def loss(self, model: Model, z: Tensor, batch: Data) -> Tensor:
        ends = batch.edge_index[:, torch.randint(batch.num_edges, (_PAIRS,))]
        rows = (*ends, torch.randint(len(z), (_PAIRS,)))
        node, linked, other = (F.normalize(z).index_select(0, each) for each in rows)
        return F.softplus(5 * (node * (other - linked)).sum(dim=1)).mean()

    def utility(self, model: Model, z: Tensor) -> float:
        edges, topic = self.whole.edge_index.numpy(), self.whole.sensitive.numpy()
        return link_auc(z.numpy(), self._held, edges, [topic * 1.0], 0)[0].value


TASKS = {"bail": Decisions, "german": Decisions, "cora": Citations}
