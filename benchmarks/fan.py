"""Leakage of gender from TransE's people, and what each remover costs.

Usage: python -m benchmarks.fan [fb15k-237 | fb13] [SEEDS]
"""

import contextlib
import io
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from benchmarks import common
from benchmarks.people import People
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.cli.main import main as pyg_fair
from torch_geometric_fair.lightning import FANDataModule, FANModule
from torch_geometric_fair.nn import FANFilter, LinearEraser

VARIANTS = {
    "FAN, λ = 3": {"reconstruction_weight": 3.0},
    "FAN, λ = 0.15": {"reconstruction_weight": 0.15},
    "The paper's FAN, λ = 0.5": {"reconstruction_weight": 0.5, "preset": "paper"},
}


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
