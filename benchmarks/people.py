"""The people of FB15k-237 or FB13."""

import copy

import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from benchmarks import common, knowledge_graphs
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import TransE


class People:
    """A model trained without the gender relation, and the measures of its people's vectors."""

    def __init__(self, name: str, seed: int, kind: type = TransE) -> None:
        prefix = "" if name == "fb13" else "/people/person/"
        whole = (
            KnowledgeGraph.from_files(common.data_folder() / name)
            if name == "fb13"
            else knowledge_graphs.load(name)
        )
        self.graph, gender, _ = whole.take_attribute(f"{prefix}gender")
        self.rows, self.gender = gender >= 0, gender[gender >= 0]
        self.test = self.graph.test[self.rows[self.graph.test[:, ::2]].any(dim=1)]
        professions = self.graph.answers(f"{prefix}profession")[0][self.rows]
        self.professions = professions[:, professions.sum(dim=0) >= len(professions) // 100].numpy()

        torch.manual_seed(seed)
        self.model = kind(self.graph.num_nodes, self.graph.num_relations, 128)
        common.trainer(20, limit_val_batches=0).fit(
            KGEModule(self.model), KGEDataModule(self.graph, seed=seed)
        )
        self.x = self.model.entity_embeddings().detach()[self.rows]

    def utility(self, vectors: torch.Tensor) -> dict[str, float]:
        model, known = copy.deepcopy(self.model), self.professions.any(axis=1)
        model.node_emb.weight.data[self.rows] = vectors
        labels = self.professions[known]
        scores = cross_val_predict(Ridge(100), scale(vectors[known].double()), labels * 1.0)
        mrr = rank_triples(model, self.test, self.graph.triples).mrr
        return {"MRR": mrr, "Profession AUC": roc_auc_score(labels, scores)}
