"""DeepWalk on ca-AstroPh against gensim and GRAPE: time and held-out edge AUC, on the same threads.

Usage: python -m benchmarks.skip_gram_speed PYTHON_WITH_ENSMALLEN
"""

import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from gensim.models import Word2Vec
from torch_geometric.data import Data
from torch_geometric.utils import to_scipy_sparse_matrix, to_undirected

from benchmarks import astro, common
from torch_geometric_fair.lightning import SkipGramDataModule, SkipGramModule
from torch_geometric_fair.nn import SkipGram
from torch_geometric_fair.transforms import RandomWalkCooccurrence

RATES = {"Ours": (0.1, 0.2, 0.4), "gensim": (0.025, 0.05, 0.1), "GRAPE": (0.005, 0.01, 0.04)}
SETTINGS = ((1, 2), (3, 2), (10, 2), (3, 1))  # walks for each node, and threads


def run_ours(graph: Data, rate: float, walks: int, threads: int) -> dict:
    torch.set_num_threads(threads)
    start, model = time.perf_counter(), SkipGram(graph.num_nodes, 128)
    feed = SkipGramDataModule(graph, RandomWalkCooccurrence(40, walks, 10))
    common.trainer(epochs=1).fit(SkipGramModule(model, rate), feed)
    return {"sum": model(), "center": model.center, "seconds": time.perf_counter() - start}


def run_gensim(graph: Data, rate: float, walks: int, threads: int) -> dict:
    """From a file, which is its fastest way. Its walks are made for it, off the clock."""
    matrix = to_scipy_sparse_matrix(to_undirected(graph.edge_index)).tocsr()
    generator = np.random.default_rng(0)
    steps = [generator.permutation(np.tile(np.arange(graph.num_nodes), walks))]
    for _ in range(40):
        edges = generator.integers(matrix.indptr[steps[-1]], matrix.indptr[steps[-1] + 1])
        steps.append(matrix.indices[edges])
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(corpus := Path(folder, "walks.txt"), np.stack(steps, axis=1), "%d")
        start = time.perf_counter()
        model = Word2Vec(
            corpus_file=str(corpus),
            vector_size=128,
            sg=1,
            window=10,
            negative=5,
            min_count=1,
            epochs=1,
            alpha=rate,
            workers=threads,
        )
        seconds = time.perf_counter() - start
    rows = [model.wv.key_to_index[str(node)] for node in range(graph.num_nodes)]
    center = model.wv.vectors[rows]
    return {"center": center, "sum": center + model.syn1neg[rows], "seconds": seconds}


def main(python: str) -> None:
    graph, valid, test = astro.split()
    runners = {
        "Ours": partial(run_ours, graph),
        "gensim": partial(run_gensim, graph),
        "GRAPE": partial(astro.run_grape, python, "skip-gram", graph.edge_index.T.numpy()),
    }
    run_ours(graph, 0.2, 1, 1)  # compiles

    def row(walks: int, threads: int) -> list[str]:
        """Each gets its best rate, table and score on the validation edges, and its best time."""
        cells, times = [], {}
        for name, run in runners.items():
            runs = [run(rate, walks, threads) for rate in RATES[name]]
            choices = [
                (each[table], cosine)
                for each, table, cosine in product(runs, ("center", "sum"), (True, False))
                if torch.as_tensor(each[table]).isfinite().all()
            ]
            vectors, cosine = max(choices, key=lambda c: common.edge_auc(c[0], *valid, c[1]))
            times[name] = min(float(each["seconds"]) for each in runs)
            ratio = f" ({times[name] / times['Ours']:.1f}×)" * (name != "Ours")
            cells += [
                f"{times[name]:.1f} s{ratio}",
                f"{common.edge_auc(vectors, *test, cosine):.4f}",
            ]
        return [str(walks), str(threads), *cells]

    header = ["Walks", "Threads", *(title for name in runners for title in (name, "AUC"))]
    common.print_table(header, (row(*setting) for setting in SETTINGS))


if __name__ == "__main__":
    main(sys.argv[1])
