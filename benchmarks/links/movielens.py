"""MovieLens: ``recommend`` beside implicit's ALS and EASE, both tuned on validation. One thread.

Usage: python -m benchmarks.links.movielens [SEEDS]
"""

import sys
from collections import defaultdict
from itertools import product

import numpy as np
import scipy.sparse
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks import common
from benchmarks.links.job import recommend
from benchmarks.removal.data import movielens_1m, movielens_100k
from torch_geometric_fair.metrics import list_metrics, top_targets


def numbered(edges) -> np.ndarray:
    return np.stack([np.unique(edges[:, n], return_inverse=True)[1] for n in range(2)])


def split(edges: np.ndarray, share: float, seed: int):
    held = np.random.default_rng(seed).random(edges.shape[1]) < share
    return edges[:, ~held], edges[:, held]


def als(matrix, factors: int, regularization: float, alpha: float):
    model = AlternatingLeastSquares(factors, regularization, alpha, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)
    return model.user_factors, model.item_factors


def ease(matrix, ridge: float):
    """Steck, 2019."""
    inverse = np.linalg.inv(
        (matrix.T @ matrix).toarray() + ridge * np.eye(matrix.shape[1], dtype="f")
    )
    return matrix.toarray(), (np.eye(len(inverse), dtype="f") - inverse / inverse.diagonal()).T


PEERS = {
    "implicit's ALS": (als, list(product((32, 64, 128), (10, 25, 60), (1, 2)))),
    "EASE": (ease, [(ridge,) for ridge in (150, 300, 600, 1200)]),
}


def ndcg(fit, settings, shape, train, test) -> float:
    matrix = scipy.sparse.csr_matrix((np.ones(train.shape[1], "f"), train), shape)
    lists = top_targets(*fit(matrix, *settings), exclude=train)
    return list_metrics(lists, test, shape[1])["ndcg"]["value"]


def main(seeds: str = "3") -> None:
    rows = defaultdict(list)
    for load in (movielens_100k, movielens_1m):
        edges = numbered(load()[0])
        shape, splits = (
            tuple(edges.max(axis=1) + 1),
            [split(edges, 0.2, s) for s in range(int(seeds))],
        )
        own = [recommend(*each, None, shape, s, "--bipartite")[0] for s, each in enumerate(splits)]
        rows["recommend"].append(common.spread([each["test"]["ndcg@20"] for each in own]))
        for name in own[0]["baselines"]:
            rows[name].append(common.spread([r["baselines"][name]["test"]["ndcg@20"] for r in own]))
        for name, (fit, grid) in PEERS.items():
            validation = split(splits[0][0], 0.1, 99)
            _, best = max((ndcg(fit, each, shape, *validation), each) for each in grid)
            print(name, best, flush=True)
            rows[name].append(common.spread([ndcg(fit, best, shape, *each) for each in splits]))
    common.print_table(["NDCG@20", "100k", "1M"], [[name, *row] for name, row in rows.items()])


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
