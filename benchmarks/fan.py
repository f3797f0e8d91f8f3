"""Leakage of gender from TransE's people, and what each remover costs.

Usage: python -m benchmarks.fan [fb15k-237 | fb13] [SEEDS]
"""

import contextlib
import copy
import io
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks import common, knowledge_graphs
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.cli.main import main as pyg_fair
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import FANDataModule, FANModule, KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import FANFilter, LinearEraser
from torch_geometric_fair.nn.kge import TransE

VARIANTS = {
    "FAN, λ = 3": {"reconstruction_weight": 3.0},
    "FAN, λ = 0.15": {"reconstruction_weight": 0.15},
    "The paper's FAN, λ = 0.5": {"reconstruction_weight": 0.5, "preset": "paper"},
}


class People:
    """A model trained without the gender relation, and the measures of its people's vectors."""

    def __init__(self, name: str, seed: int) -> None:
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
        self.model = TransE(self.graph.num_nodes, self.graph.num_relations, 128)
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

    def outside_probe(self, vectors: torch.Tensor) -> float:
        """An RBF SVM five times as narrow as the audit's."""
        rows = np.random.default_rng(0).permutation(len(vectors))[:5000]
        probe = SVC(gamma=5 / vectors.size(1), class_weight="balanced")
        return cross_val_score(
            probe, scale(vectors[rows].double()), self.gender[rows], cv=3, scoring="roc_auc"
        ).mean()


def run_command(people: People, seed: int) -> tuple[dict, torch.Tensor, FANFilter]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        np.savez("people.npz", ids=np.arange(len(people.x)), embeddings=people.x)
        np.savetxt("people.csv", [*enumerate(people.gender.tolist())], "%d", ",")
        with contextlib.redirect_stdout(io.StringIO()):
            if pyg_fair(
                f"filter people.npz --nodes people.csv --sensitive 2 --out . --seed {seed}".split()
            ):
                raise SystemExit(1)
        exported = torch.from_numpy(np.load("embeddings.npz")["embeddings"])
        return (
            json.loads(Path("report.json").read_text()),
            exported,
            FANFilter.load("filter.safetensors"),
        )


def aucs(study: dict) -> dict[str, float]:
    values = [probe["auc"]["value"] for probe in study["leakage"]["attributes"][0]["probes"]]
    return {"Strongest probe": max(values), "Weakest probe": min(values)}


def main(name: str = "fb15k-237", seeds: str = "3") -> None:
    known, unseen = defaultdict(list), defaultdict(list)
    for seed in range(int(seeds)):
        people = People(name, seed)
        report, exported, fan = run_command(people, seed)
        for title, study, vectors in (
            ("None", report["before"], people.x),
            ("`pyg-fair filter`", report, exported),
        ):
            outside = {"Narrow RBF": people.outside_probe(vectors)}
            known[title].append(aucs(study) | outside | people.utility(vectors))

        data = FANDataModule(people.x, people.gender, seed=seed)
        fitted = ~data.test_mask
        filters = {
            "None": torch.nn.Identity(),
            "LEACE": LinearEraser().fit(people.x[fitted], people.gender[fitted]),
            "FAN, λ = 0.7 (default)": fan,
        }
        for title, options in VARIANTS.items() if name != "fb13" else ():
            filters[title] = FANFilter(128)
            common.trainer(8, num_sanity_val_steps=0).fit(
                FANModule(filters[title], **options), data
            )
        for title, each in filters.items():
            vectors = each(people.x)
            audit = audit_embeddings(vectors[~fitted], people.gender[~fitted], seed=seed)
            unseen[title].append(aucs(audit.to_dict()) | people.utility(vectors))

    for heading, results in (("Gender known", known), ("Never seen", unseen)):
        columns = list(results["None"][0])
        rows = [
            [title, *(common.spread(run[key] for run in runs) for key in columns)]
            for title, runs in results.items()
        ]
        common.print_table([heading, *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
