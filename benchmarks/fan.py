"""Leakage against utility for a quarter of the people, whom the filter never saw. On one thread.

Usage: python -m benchmarks.fan [SEEDS]
"""

import sys
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from benchmarks import common
from benchmarks.people import People
from benchmarks.removal.data import movielens_1m
from benchmarks.removal.run import outside_probes
from torch_geometric_fair import pipelines, removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metrics import list_metrics, rank_triples, top_targets

Utility = Callable[[Tensor, np.ndarray], float]  # of the vectors, for a mask of people
FILTERS = {
    "LEACE": removal.LEACE,
    "FAN, λ = 3": lambda: removal.FAN(reconstruction_weight=3.0),
    "FAN, λ = 0.7 (default)": removal.FAN,
    "FAN, λ = 0.1": lambda: removal.FAN(reconstruction_weight=0.1),
    "The paper's FAN, λ = 0.5": lambda: removal.FAN(reconstruction_weight=0.5, preset="paper"),
}


def films(seed: int) -> tuple[Tensor, Tensor, Utility]:
    """NDCG@20, with a tenth of the ratings held out."""
    edges, users = movielens_1m()
    is_held = np.random.default_rng(seed).random(len(edges)) < 0.1
    model = pipelines.recommend(edges.filter(~is_held), bipartite=True, seed=seed).model
    rows = [
        {int(name): row for row, name in enumerate(ids)} for ids in (model.sources, model.targets)
    ]
    pairs = np.array([edges[:, n].replace_strict(rows[n], default=-1) for n in range(2)])
    is_known = (pairs >= 0).all(axis=0)
    seen, held = pairs[:, is_known & ~is_held], pairs[:, is_known & is_held]
    is_woman = dict(zip(users["id"].cast(int), users["group"] == "F", strict=True))

    def ndcg(z: Tensor, people: np.ndarray) -> float:
        lists = top_targets(z, model.target_vectors, 20, exclude=seen).targets
        return list_metrics(lists, held[:, people[held[0]]], len(rows[1]))["ndcg"]["value"]

    return model.source_vectors, torch.tensor([int(is_woman[each]) for each in rows[0]]), ndcg


def freebase(seed: int) -> tuple[Tensor, Tensor, Utility]:
    """TransE's MRR, on the test triples that involve one of the people."""
    found = People("fb15k-237", seed)

    def mrr(z: Tensor, people: np.ndarray) -> float:
        found.model.node_emb.weight.data[found.rows] = z
        chosen = found.rows.masked_scatter(found.rows, torch.from_numpy(people))
        triples = found.test[chosen[found.test[:, ::2]].any(dim=1)]
        return rank_triples(found.model, triples, found.graph.triples).mrr

    return found.x, found.gender, mrr


def run(x: Tensor, gender: Tensor, utility: Utility, seed: int) -> dict[str, list[float]]:
    new = np.random.default_rng(seed).random(len(x)) < 0.25
    parts = [new, *(new & (gender.numpy() == each) for each in gender.unique().tolist())]
    before = np.array([utility(x, part) for part in parts])

    def judge(z: Tensor) -> list[float]:
        audited = audit_embeddings(z[new], gender[new]).strongest_probe_auc
        kept = np.array([utility(z, part) for part in parts]) / before
        outside = outside_probes(z[new].numpy(), gender[new].numpy())
        return [max(audited, outside), kept[0], kept[1:].min()]

    fitted = {name: make().fit(x[~new], gender[~new]) for name, make in FILTERS.items()}
    return {"No filter": judge(x)} | {name: judge(f.transform(x)) for name, f in fitted.items()}


def main(seeds: str = "3") -> None:
    torch.set_num_threads(1)
    figure = Figure((8, 3.2), layout="constrained")
    data = {"FB15k-237": freebase, "MovieLens 1M": films}
    for (title, load), axes in zip(data.items(), figure.subplots(1, 2, sharey=True), strict=True):
        runs = defaultdict(list)
        for seed in range(int(seeds)):
            for name, figures in run(*load(seed), seed).items():
                runs[name].append(figures)
        rows = [[name, *map(common.spread, np.transpose(each))] for name, each in runs.items()]
        common.print_table([title, "Readable", "Utility kept", "In the worst group"], rows)
        means = {name: np.mean(each, axis=0)[1::-1] for name, each in runs.items()}
        axes.plot(*np.transpose([xy for name, xy in means.items() if name.startswith("FAN")]))
        for name, point in means.items():
            axes.plot(*point, "o", label=name)
        axes.set(title=title, xlabel="Share of the utility kept", ylabel="Strongest probe's AUC")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right", frameon=False)
    common.save_figure(figure, "new-people")


if __name__ == "__main__":
    main(*sys.argv[1:])
