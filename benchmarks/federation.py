"""What federation gains over training alone at equal compute.

Usage: python -m benchmarks.federation [exchanges | sketch | ablations | mixed | lod ...]
"""

import math
import sys
from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from benchmarks import common, dbp5l
from benchmarks.dbp5l import THREE, USUAL
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import PPAT, Federation, Owner, Procrustes
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import TransD, TransE, TransH, TransR

SEEDS = range(3)
MIXED = (
    ("el", TransR, 32),
    ("ja", TransH, 64),
    ("es", TransD, 48),
    ("fr", TransE, 96),
    ("en", TransE, 64),
)


def federate(
    exchange: object,
    seed: int,
    epsilon: float | None = None,
    forms: tuple[dbp5l.Form, ...] = USUAL,
    **aligning: object,
) -> tuple[dict[str, dict], list[Owner]]:
    models = dbp5l.alone(forms, seed, **aligning)
    owners = [
        Owner(name, dbp5l.graph(name), model, epsilon=epsilon, ledger=False, epochs=0, seed=seed)
        for name, model in models.items()
    ]
    alignments = dbp5l.alignments(tuple(models), seed, **aligning)
    report = Federation(owners, alignments, exchange, allow_unprotected=True).run()
    return report.to_dict()["owners"], owners


def summary(results: dict[str, dict]) -> dict[str, float]:
    """Means over the owners."""
    alone, federated = (
        {key: np.mean([r[side][key] for r in results.values()]) for key in ("mrr", "accuracy")}
        for side in ("alone", "federated")
    )
    attacks = [test["value"] for r in results.values() for test in r["membership"].values() if test]
    return {
        "Alone": alone["mrr"],
        "Federated": federated["mrr"],
        "Gain": federated["mrr"] - alone["mrr"],
        "Gain in classification": federated["accuracy"] - alone["accuracy"],
        "Membership AUC": np.mean(attacks),
    }


def compare(models: dict[str, object], seed: int, unheld: bool = False) -> dict[str, float]:
    scores = []
    for name, model in models.items():
        graph = dbp5l.graph(name)
        test = dbp5l.held_by_no_peer(name, THREE) if unheld else graph.test
        both = dbp5l.alone(USUAL, seed)[name], model
        scores.append([rank_triples(each, test, graph.triples).mrr for each in both])
    alone, other = np.mean(scores, axis=0)
    return {"Alone": alone, "Federated": other, "Gain": other - alone}


def print_runs(runs: dict[str, list[dict[str, float]]]) -> None:
    columns = list(next(iter(runs.values()))[0])
    rows = [
        [
            title,
            *(common.spread(s[key] for s in seeds) if key in seeds[0] else "" for key in columns),
        ]
        for title, seeds in runs.items()
    ]
    common.print_table(["", *columns], rows)


def exchanges() -> None:
    runs = defaultdict(list)
    for seed in SEEDS:
        for title, exchange, shuffled in (
            ("`procrustes`", "procrustes", False),
            ("`ppat`", "ppat", False),
            ("W = I (`ppat` with no votes)", PPAT(votes=0), False),
            ("Placebo: `procrustes`, shuffled pairs", "procrustes", True),
            ("Placebo: `ppat`, shuffled pairs", "ppat", True),
        ):
            aligning = {"shuffled": True} if shuffled else {}
            runs[title].append(summary(federate(exchange, seed, **aligning)[0]))
        runs["Pooled triples"].append(compare(dbp5l.pooled(THREE, seed), seed))
    print_runs(runs)


def sketch() -> None:
    """The gain against ε, overall and on the facts that no peer holds."""
    runs, epsilons = defaultdict(list), (1, 2, 2.73, 3, 4, 5)
    for seed in SEEDS:
        for epsilon in epsilons:
            results, owners = federate("sketch", seed, epsilon)
            rest = compare({owner.name: owner.model for owner in owners}, seed, unheld=True)
            runs[f"ε = {epsilon}"].append(summary(results) | {"Gain on the rest": rest["Gain"]})
            print(seed, epsilon, runs[f"ε = {epsilon}"][-1], flush=True)
    print_runs(runs)
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    for key, label in (
        ("Gain", "All test facts"),
        ("Gain on the rest", "Facts that no peer holds"),
    ):
        gains = [[run[key] for run in seeds] for seeds in runs.values()]
        common.plot_band(axes, epsilons, np.transpose(gains), label)
    axes.set(xlabel="ε", ylabel="Gain in test MRR")
    axes.legend()
    common.save_figure(figure, "sketch-gain")


def ablations() -> None:
    rows = {f"λ = {each}": (PPAT(vote_lambda=each), {}) for each in (0.05, 1, 5, math.inf)}
    rows["No noise, 9,600 votes"] = PPAT(vote_lambda=math.inf, votes=9600), {}
    for kind in (PPAT, Procrustes):
        for share in (0.2, 0.6):
            rows[f"`{kind.name}`, {share:.0%} of the entity pairs"] = kind(), {"share": share}
        rows[f"`{kind.name}`, no relations"] = kind(), {"relations": False}
        rows[f"`{kind.name}`, virtual entities"] = kind(virtual_entities=True), {}
    rows["`procrustes`"] = Procrustes(), {}
    print_runs(
        {
            title: [summary(federate(each, 0, **options)[0])]
            for title, (each, options) in rows.items()
        }
    )


def mixed() -> None:
    runs = {
        name: federate(name, 0, 2.73 if name == "sketch" else None, MIXED)[0]
        for name in ("procrustes", "ppat", "sketch")
    }
    rows = [
        [
            f"{language}: {kind.__name__}, {dim}",
            *(
                f"{run[language]['alone']['mrr']:.3f} to {run[language]['federated']['mrr']:.3f}"
                for run in runs.values()
            ),
        ]
        for language, kind, dim in MIXED
    ]
    common.print_table(["Alone to federated", *(f"`{name}`" for name in runs)], rows)


def lod() -> None:
    rows = []
    for folder in sorted((common.data_folder() / "fkge-lod").glob("*_1")):
        graph, ranks = KnowledgeGraph.from_files(folder), []
        for seed in SEEDS:
            ranks.append(rank_triples(dbp5l.train(graph, seed), graph.test, graph.triples))
        figures = (common.spread(r.to_dict()[key] for r in ranks) for key in ("mrr", "hits@10"))
        rows.append([folder.name.removesuffix("_1"), f"{len(graph.test):,}", *figures])
    common.print_table(["Graph", "Test triples", "MRR", "Hits@10"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exchanges, sketch, ablations, mixed, lod)}
    for name in sys.argv[1:] or parts:
        parts[name]()
