"""MovieLens 1M without a tenth of its users, who then come as newcomers and in an update.

Usage: python -m benchmarks.links.serving [none|nonlinear]
"""

import sys
import time
import timeit
import warnings

import numpy as np
import polars as pl
import torch

from benchmarks import common
from benchmarks.removal.data import movielens_1m
from torch_geometric_fair import pipelines
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metrics import list_leakage, list_metrics
from torch_geometric_fair.nn import Recommender


def as_matrix(lists: pl.DataFrame) -> np.ndarray:
    source, target, rank = (lists[name].cast(int).to_numpy() for name in lists.columns[:3])
    matrix = np.full((10_000, 20), -1)
    matrix[source, rank - 1] = target
    return matrix


def ndcg(lists: pl.DataFrame, test: pl.DataFrame) -> float:
    return list_metrics(as_matrix(lists), test.to_numpy().T, 10_000)["ndcg"]["value"]


def milliseconds(model: Recommender, count: int = 50_000) -> float:
    """For one newcomer, with the model's targets repeated."""
    rows = torch.arange(count) % len(model.targets)
    parts = model.source_vectors, model.target_vectors[rows], model.newcomer, None, rows >= 0
    kept = {name: getattr(model, name) for name in ("fold_in", "filter", "recipe")}
    if model.blur is not None:
        kept |= {"blur": model.blur, "blur_keys": model.blur_keys[rows]}
    if model.guess_offsets is not None:
        kept["guess"] = model.guess[[*rows.tolist(), -1]]
        kept["guess_offsets"] = model.guess_offsets[:, rows]
    large = Recommender(model.sources, list(map(str, range(count))), *parts, **kept)
    return 1000 * np.median(
        timeit.repeat(lambda: large.recommend_for(range(50)), number=1, repeat=200)
    )


def main(debias: str = "none") -> None:
    edges, users = movielens_1m()
    edges, generator = edges.cast(int), np.random.default_rng(0)
    user, film = edges.columns
    is_held = generator.random(len(edges)) < 0.2
    train, test = edges.filter(~is_held), edges.filter(is_held)
    is_new = pl.col(user).is_in(generator.permutation(edges[user].unique().sort())[::10])
    options = {"bipartite": True, "holdout": 0}
    options |= {} if debias == "none" else {"nodes": users, "sensitive": "group", "debias": debias}

    def run(ratings: pl.DataFrame, **more):
        start = time.process_time()
        return pipelines.recommend(ratings, **options, **more), time.process_time() - start

    first, _ = run(train.filter(~is_new))
    (fresh, slow), (update, quick) = run(train), run(train, from_=first)
    histories = dict(train.filter(is_new).group_by(user).agg(film).sort(user).rows())
    lists = pl.concat(
        first.model.recommend_for(films).select(pl.lit(name, pl.Int64), pl.all())
        for name, films in histories.items()
    )
    vectors = torch.stack([first.model.vector_for(films) for films in histories.values()])
    is_woman = dict(zip(users["id"].cast(int), users["group"] == "F", strict=True))
    gender = torch.tensor([int(is_woman[name]) for name in histories])
    newcomers, moved = test.filter(is_new), update.report.figures["update"]
    figures = {
        "Newcomers' NDCG, of a fresh run's": ndcg(lists, newcomers)
        / ndcg(fresh.recommendations, newcomers),
        "Their gender, AUC": audit_embeddings(vectors, gender).strongest_probe_auc,
        "The same from their lists": list_leakage(as_matrix(lists)[[*histories]], gender)["value"],
        "Milliseconds for 50,000 items": milliseconds(first.model),
        "The update's NDCG, of a fresh run's": ndcg(update.recommendations, test)
        / ndcg(fresh.recommendations, test),
        "Its time, of a fresh run's": quick / slow,
        "Old users' median cosine": moved["median_cosine"],
    }
    common.print_table(["", debias], [[name, f"{x:.3f}"] for name, x in figures.items()])
    print(update.report.verdict)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
