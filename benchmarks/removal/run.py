"""Runs each case on one thread, and stores its files and figures. Then prints all stored figures.

Usage: python -m benchmarks.removal.run [DATA[:VARIANT]:SEED ... | tables]
"""

import contextlib
import io
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.kge.job import splits
from benchmarks.knowledge_graphs import load
from benchmarks.removal.data import GRAPHS, RATINGS
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.audit.lists.study import UNKNOWN
from torch_geometric_fair.cli.main import main as pyg_fair

FOLDER, SEEDS = common.OUT / "removal", range(3)
GENDER, BLANK = "/people/person/gender", 0.4
CASES = [*GRAPHS, *RATINGS, "ml-1m:blank", "ml-100k:provable", "ml-1m:provable", "fb15k-237"]
CASES += ["blogs:monet", "blogs:deepwalk", "blogs:recommend"]
FLAGS = {"provable": "--debias provable", "monet": "--debias monet", "deepwalk": "--model deepwalk"}


def outside_probes(x: np.ndarray, y: np.ndarray) -> float:
    """Two that neither the removal nor the audit has, on the three largest classes."""
    rows = np.random.default_rng(0).permutation(len(y))[:5000]
    classes, sizes = np.unique(y, return_counts=True)
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=0)
    aucs = [
        cross_val_score(probe, x[rows], y[rows] == each, cv=3, scoring="roc_auc").mean()
        for each in classes[np.argsort(-sizes)[: 1 if len(sizes) == 2 else 3]]
        for probe in (forest, SVC(class_weight="balanced"))
    ]
    return 0.5 + np.abs(np.array(aucs) - 0.5).max()


def prepare(data: str, variant: str, seed: int, folder: Path) -> list:
    """The command. ``judged.csv`` has the people whose vectors are then probed."""
    if data == "fb15k-237":
        graph = load(data)
        codes = graph.take_attribute(GENDER)[1].numpy()
        nodes = pl.DataFrame({"id": graph.entities, "group": codes}).filter(codes >= 0)
        nodes.write_csv(folder / "judged.csv")
        return ["kge", *splits(data), "--sensitive", GENDER]
    edges, nodes = (GRAPHS | RATINGS)[data]()
    judged = nodes.drop_nulls()
    if variant == "blank":
        is_blank = pl.Series(np.random.default_rng(seed).random(len(nodes)) < BLANK)
        judged, nodes = nodes.filter(is_blank), nodes.with_columns(pl.when(~is_blank).then("group"))
    for name, table in (("edges", edges), ("nodes", nodes), ("judged", judged)):
        table.write_csv(folder / f"{name}.csv")
    command = ["recommend", "--bipartite"] if data in RATINGS else ["embed"]
    command = ["recommend"] if variant == "recommend" else command
    command += [folder / "edges.csv", "--nodes", folder / "nodes.csv", "--sensitive", "group"]
    return command + FLAGS.get(variant, "").split()


def utility(report: dict) -> dict[str, float]:
    if rows := report.get("cost") or report.get("groups"):
        kept = [row["after"] / row["before"] for row in rows]
        found = {"Before": rows[0]["before"], "Kept": kept[0], "Kept, worst group": min(kept[1:])}
        return found | ({"Kept, unknown": kept[-1]} if rows[-1]["group"] == UNKNOWN else {})
    return {
        f"{title}, {when}": part["utility"][key]["group"]["value"]
        for title, key in (("Link AUC", "link_auc_within"), ("Recall", "recall_within"))
        for when, part in (("before", report["before"]), ("after", report))
    }


def worst(study: dict) -> float:
    """Of all probes, overall or for a class that beats luck."""
    leakage = study["leakage"]
    each = leakage["worst_class"]
    of_class = each["auc"]["value"] if each and each["auc"]["value"] > each["luck"] else 0
    return max(leakage["strongest_probe_auc"], of_class)


def run(data: str, variant: str, seed: int) -> dict[str, float]:
    folder = FOLDER / "-".join(filter(None, [data, variant, str(seed)]))
    folder.mkdir(parents=True, exist_ok=True)
    command = [*prepare(data, variant, seed, folder), "--seed", seed, "--out", folder / "out"]
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        status = pyg_fair(list(map(str, command)))
    figures = {"Seconds": time.process_time() - start, "Exit status": status}
    report = json.loads((folder / "out" / "report.json").read_text())
    saved = np.load(folder / "out" / "embeddings.npz")
    rows = pl.DataFrame({"id": saved["ids"].astype(str)}).with_row_index()
    rows = rows.join(pl.read_csv(folder / "judged.csv", infer_schema=False), on="id").sort("index")
    x, y = saved["embeddings"][rows["index"]], np.unique(rows["group"], return_inverse=True)[1]
    audited = audit_embeddings(x, y).to_dict() if variant == "blank" else report
    figures |= {"Audit, before": worst(report["before"]), "Audit": worst(audited)}
    figures["Outside probes"] = outside_probes(x, y)
    if report["unknown"]:
        figures["Stand-ins"] = worst(report["unknown"])
    if "lists" in report:
        figures["Lists"] = report["lists"]["probe_auc"]["group"]["value"]
    figures["Provable"] = (report["removal"] or {}).get("method") == "provable"
    figures |= utility(report)
    (folder / "figures.json").write_text(json.dumps([data, variant, figures]))
    return figures


def print_tables() -> None:
    cases: dict = defaultdict(lambda: defaultdict(list))
    for path in sorted(FOLDER.glob("*/figures.json")):
        data, variant, figures = json.loads(path.read_text())
        for name, value in figures.items():
            cases[f"{data} {variant}"][name].append(value)
    for case, figures in cases.items():
        rows = [[name, common.spread(runs), f"{max(runs):.3f}"] for name, runs in figures.items()]
        common.print_table([case, "Mean", "Highest"], rows)


def main(cases: list[str]) -> None:
    torch.set_num_threads(1)
    for case in [] if cases == ["tables"] else cases:
        data, *variant, seed = case.split(":")
        figures = run(data, "".join(variant), int(seed))
        print(case, *(f"{name} {value:.3f};" for name, value in figures.items()), flush=True)
    print_tables()


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:] or [f"{case}:{seed}" for seed in SEEDS for case in CASES])
