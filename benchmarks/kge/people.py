"""``kge --sensitive`` on people, and an update with a tenth of them new, against retraining.

Usage: python -m benchmarks.kge.people [GRAPH:MODEL:SEEDS[:update] ...]
"""

import sys

import numpy as np
import torch

from benchmarks import common, knowledge_graphs
from benchmarks.kge import job
from torch_geometric_fair.pipelines.knowledge_graph.names import SPLITS, as_names

CASES = ["fb15k-237:transe:3:update", "fb13:transe:3", "fb15k-237:complex:3:update"]


def figures(report: dict) -> dict[str, float]:
    everyone, *groups = report["groups"]
    found = {"MRR before": everyone["before"], "MRR kept": everyone["after"] / everyone["before"]}
    found["Kept, worst group"] = min(group["after"] / group["before"] for group in groups)
    for when, part in (("before", report["before"]), ("after", report)):
        found[f"Probe {when}"] = part["leakage"]["strongest_probe_auc"]
        found[f"Profession {when}"] = part["utility"]["task_auc"]["value"]
    found["Probe given profession"] = report["given_task"]["leakage"]["strongest_probe_auc"]
    return found | {"Seconds": report["seconds"]}


def update(name: str, options: list, retrained: dict, seed: int) -> dict[str, float]:
    graph, earlier = knowledge_graphs.load(name), job.FOLDER / "earlier"
    people = np.flatnonzero(graph.take_attribute(options[1])[1] >= 0)
    new = torch.from_numpy(np.random.default_rng(seed).permutation(people)[: len(people) // 10])
    paths = [job.FOLDER / f"earlier-{split}.tsv" for split in SPLITS]
    for split, path in zip(SPLITS, paths, strict=True):
        triples = getattr(graph, split)
        old = triples[~torch.isin(triples[:, ::2], new).any(dim=1)]
        as_names(old, graph).write_csv(path, separator="\t")
    job.run("kge", paths[0], "--valid", paths[1], "--test", paths[2], *options, out=earlier)
    after = job.run("kge", *job.splits(name), "--from", earlier, *options, out=job.FOLDER / "grown")
    return {
        "Update: share of the time": after["seconds"] / retrained["seconds"],
        "Update: share of the training time": after["training seconds"]
        / retrained["training seconds"],
        "Update: MRR less retraining's": after["test"]["mrr"] - retrained["test"]["mrr"],
        "Update: probe on all": after["leakage"]["strongest_probe_auc"],
        "Update: probe on the new": after["new_entities"]["leakage"]["strongest_probe_auc"],
    }


def main(cases: list[str]) -> None:
    for name, model, seeds, *more in (case.split(":") for case in cases):
        prefix, runs = "" if name == "fb13" else "/people/person/", []
        for seed in range(int(seeds)):
            options = ["--sensitive", f"{prefix}gender", "--model", model, "--seed", seed]
            task = "--task", f"{prefix}profession"
            report = job.run("kge", *job.splits(name), *options, *task, out=job.FOLDER / name)
            runs.append(figures(report) | {"Test MRR": report["test"]["mrr"]})
            print(name, model, seed, runs[-1], flush=True)
            if more:
                runs[-1] |= update(name, [*options, *task], report, seed)
                print(name, model, seed, runs[-1], flush=True)
        rows = [[key, common.spread(run[key] for run in runs)] for key in runs[0]]
        common.print_table([f"{name}, {model}", ""], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
