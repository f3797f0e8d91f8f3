"""``classify`` with default settings, beside plain boosted trees and Fairlearn's reduction on them.

All train on the same half of the labels. Fairlearn's bound is chosen by classify's own rule.

Usage: python -m benchmarks.against_trees [DATA[:SEED] ...]
"""

import json
import sys
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch
from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import common
from torch_geometric_fair import pipelines
from torch_geometric_fair.metrics import group_gaps

FOLDER = common.OUT / "against-trees"
DATA = {  # the table, the edges, the label and the attribute
    "bail": ("bail.csv", "bail_edges.txt.gz", "RECID", "WHITE"),
    "german": ("german.csv", "german_edges.txt.gz", "GoodCustomer", "Gender"),
    "credit": ("credit.csv.gz", None, "NoDefaultNextMonth", "Age"),
}


def measured(scores, decided, y, groups) -> list[float]:
    gaps = group_gaps(decided.astype(int), y, groups)
    gap, chance = gaps["statistical_parity"], gaps.chance["statistical_parity"]["high"]
    return [
        roc_auc_score(y, scores),
        balanced_accuracy_score(y, decided),
        gap,
        gap <= max(chance, 0.02),
    ]


def reduction(x, y, groups, train, bound: float, seed: int):
    """With the same weight for both classes as ours has."""
    share = y[train].mean()
    model = ExponentiatedGradient(
        HistGradientBoostingClassifier(early_stopping=True, random_state=seed),
        DemographicParity(difference_bound=bound),
        objective=ErrorRate(costs={"fp": share, "fn": 1 - share}),
    )
    model.fit(x[train], y[train], sensitive_features=groups[train])
    scores = sum(
        weight * each.predict_proba(x)[:, 1]
        for weight, each in zip(model.weights_.sort_index(), model.predictors_, strict=True)
        if weight > 0 and hasattr(each, "predict_proba")
    )
    return scores, model.predict(x, random_state=seed)


def at_gap(gap: float, model, apply, measure) -> list[float]:
    """Our figures at a peer's gap, on the curve that scaling the trees' shifts traces."""
    curve = []
    for share in (0, 0.25, 0.5, 0.65, 0.8, 1):
        weights = model.weights | {"shifts": share * model.weights["shifts"]}
        scores = apply(from_=replace(model, weights=weights)).predictions["score"].to_numpy()
        curve.append(measure(scores, scores >= 0.5))
    curve = np.array(sorted(curve, key=lambda each: each[2]), float)
    return [np.interp(gap, curve[:, 2], column) for column in curve.T]


def run(name: str, seed: int) -> dict[str, list[float]]:
    nodes, edges, label, attribute = DATA[name]
    folder, start = common.data_folder() / name, time.process_time()
    options = {"label": label, "sensitive": attribute, "row_ids": True, "seed": seed}
    result = pipelines.classify(edges and folder / edges, nodes=folder / nodes, **options)
    seconds, table, own = (
        time.process_time() - start,
        pd.read_csv(folder / nodes),
        result.predictions,
    )
    y, groups = (table.pop(label) > 0).to_numpy(int), table.pop(attribute).to_numpy()
    x = pd.get_dummies(table).to_numpy(float)
    train, val, test = ((own["split"] == each).to_numpy() for each in ("train", "val", "test"))
    trees = HistGradientBoostingClassifier(class_weight="balanced", random_state=seed)
    plain = trees.fit(x[train], y[train]).predict_proba(x)[:, 1]

    def on(rows, scores, decided):
        return measured(scores[rows], decided[rows], y[rows], groups[rows])

    def rule(found):
        auc, accuracy, gap, _ = on(val, *found)
        is_useful = auc + accuracy >= 0.95 * sum(on(val, plain, plain >= 0.5)[:2])
        return (not is_useful, max(gap, 0.01) if is_useful else 0, -auc - accuracy)

    peer = min((reduction(x, y, groups, train, b, seed) for b in (0.002, 0.01, 0.03)), key=rule)
    scores, methods = own["score"].to_numpy(), result.report.figures["methods"]
    none = methods["none"]["test"]
    method = result.report.figures["method"]
    print(
        name, seed, method, methods[method]["setting"], f"{seconds:.0f} s", result.report, sep="\n"
    )
    is_small = none["statistical_parity"] <= max(none["chance"]["statistical_parity"]["high"], 0.02)
    apply = partial(
        pipelines.classify, edges and folder / edges, nodes=folder / nodes, row_ids=True
    )
    matched = {}
    if name == "bail":  # where the peer stops far from parity
        found = at_gap(on(test, *peer)[2], result.model, apply, partial(on, test))
        matched["classify, at that gap"] = found
    return matched | {
        "Boosted trees": on(test, plain, plain >= 0.5),
        "ExponentiatedGradient": on(test, *peer),
        "--method none": [
            *map(none.get, ("auc", "balanced_accuracy", "statistical_parity")),
            is_small,
        ],
        "classify": on(test, scores, scores >= 0.5),
    }


def main(cases: list[str]) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, _, seed in (case.partition(":") for case in cases):
        for each in (
            [int(seed)] if seed else range(6 if name == "german" else 3)
        ):  # its test is small
            found = json.dumps(run(name, each), default=float)
            (FOLDER / f"{name}-{each}.json").write_text(found)
    for name in DATA:
        runs = defaultdict(list)
        for path in FOLDER.glob(f"{name}-*.json"):
            for method, figures in json.loads(path.read_text()).items():
                runs[method].append(figures)
        rows = [[m, *map(common.spread, np.transpose(each))] for m, each in runs.items()]
        common.print_table([name, "AUC", "Balanced accuracy", "Gap", "Within chance"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(sys.argv[1:] or [*DATA])
