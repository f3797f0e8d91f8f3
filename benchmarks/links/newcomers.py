"""A quarter of the people, up to 2,500, are left out of a removal, and then come as newcomers.

Usage: python -m benchmarks.links.newcomers [NAME ...]
"""

import sys
import warnings

import numpy as np
import polars as pl
import torch

from benchmarks import common
from benchmarks.removal.data import GRAPHS, RATINGS
from torch_geometric_fair import pipelines
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metrics import list_leakage, list_metrics

SEEDS = {"ml-100k": 3, "ml-1m": 6, "pokec": 1, "oklahoma": 1}
COLUMNS = "People", "Noise", "Vectors", "Lists", "NDCG", "Popular", "Of retraining", "Worst group"


def measured(name: str, seed: int) -> list[float]:
    """A fifth of a newcomer's edges test their list, and the others are their history."""
    edges, nodes = (GRAPHS | RATINGS)[name]()
    pairs, generator = edges.cast(int).to_numpy(), np.random.default_rng(seed)
    group_of, has_sides = (
        dict(zip(nodes["id"].cast(int), nodes["group"], strict=True)),
        name in RATINGS,
    )
    pairs = generator.permutation(pairs if has_sides else np.vstack([pairs, pairs[:, ::-1]]))
    people = np.unique(pairs[:, 0])
    is_new = np.isin(pairs, generator.permutation(people)[: min(len(people) // 4, 2500)])
    old = pairs[~is_new[:, 0] & (has_sides | ~is_new[:, 1] & (pairs[:, 0] < pairs[:, 1]))]
    new = pairs[is_new[:, 0] & np.isin(pairs[:, 1], old[:, 1] if has_sides else old)]
    test, told = np.split(new, [len(new) // 5])

    def trained(pairs: np.ndarray):
        table = pl.DataFrame(pairs, ["source", "target"], orient="row")
        known = nodes.filter(pl.col("id").cast(int).is_in(np.unique(pairs[:, : 2 - has_sides])))
        options = {"bipartite": has_sides, "holdout": 0, "seed": seed}
        return pipelines.recommend(table, nodes=known, sensitive="group", **options)

    first, again = trained(old), trained(np.vstack([old, told])).model
    histories = {p: told[told[:, 0] == p, 1] for p in np.unique(told[:, 0]) if group_of.get(p)}
    groups = np.unique([group_of[person] for person in histories], return_inverse=True)[1]
    vectors = [first.model.vector_for(x, person=person) for person, x in histories.items()]
    served, popular, retrained = (
        np.array([make(person, x)["target"].cast(int) for person, x in histories.items()])
        for make in (
            lambda person, x: first.model.recommend_for(x, person=person),
            lambda _, x: first.model.recommend_for([], exclude=x),
            lambda person, _: again.recommend(person),
        )
    )

    def ndcg(lists: np.ndarray, group: int | None = None) -> float:
        chosen = np.array([*histories])[groups == group] if group is not None else [*histories]
        own = test[np.isin(test[:, 0], chosen)]
        index = np.stack([np.searchsorted([*histories], own[:, 0]), own[:, 1]])
        return list_metrics(lists, index, pairs.max() + 1)["ndcg"]["value"]

    return [
        len(histories),
        first.report.figures["newcomers"]["noise_share"],
        audit_embeddings(torch.stack(vectors), torch.from_numpy(groups)).strongest_probe_auc,
        list_leakage(served, groups)["value"],
        ndcg(served),
        ndcg(popular),
        ndcg(served) / ndcg(retrained),
        min(ndcg(served, group) / ndcg(retrained, group) for group in np.unique(groups)),
    ]


def main(*names: str) -> None:
    rows = []
    for name in names or SEEDS:
        runs = np.array([measured(name, seed) for seed in range(SEEDS[name])])
        rows.append([name, f"{runs[:, 0].mean():,.0f}", *map(common.spread, runs.T[1:])])
    common.print_table(["", *COLUMNS], rows)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
