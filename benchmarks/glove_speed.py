"""Walks, counting and one epoch of GloVe on ca-AstroPh, against GRAPE on the same threads.

Usage: python -m benchmarks.glove_speed PYTHON_WITH_ENSMALLEN
"""

import sys
import time
from collections import defaultdict

import numpy as np
import torch
from torch_geometric.data import Data

from benchmarks import astro, common
from torch_geometric_fair.lightning import GloVeDataModule, GloVeModule
from torch_geometric_fair.nn import GloVe
from torch_geometric_fair.transforms import RandomWalkCooccurrence

GRAPE_RATES = (0.01, 0.05, 0.15)  # it diverges from 0.3 on
GRAPE_REPEATS, REPEATS = 3, 7
WALKS = RandomWalkCooccurrence(walk_length=40, walks_per_node=10, window_size=10)


def fit(counts: GloVeDataModule, metadata: torch.Tensor | None = None) -> GloVe:
    model = GloVe(counts.data.num_nodes, 128, metadata)
    common.trainer(epochs=1).fit(GloVeModule(model), counts)
    return model


def time_ours(graph: Data) -> tuple[dict[tuple[str, int], list[float]], torch.Tensor]:
    attribute = torch.randint(2, (graph.num_nodes,))
    times = defaultdict(list)
    fit(GloVeDataModule(graph, WALKS), attribute)  # compiles
    for _ in range(REPEATS):
        for threads in (1, 2):
            torch.set_num_threads(threads)
            start = time.perf_counter()
            counts = GloVeDataModule(graph, WALKS)
            vectors = fit(counts)()
            times["all", threads].append(time.perf_counter() - start)
            for name, metadata in (("GloVe", None), ("MONET", attribute)):
                start = time.perf_counter()
                fit(counts, metadata)
                times[name, threads].append(time.perf_counter() - start)
            del counts
    return times, vectors


def main(python: str) -> None:
    graph, valid, test = astro.split()
    train = graph.edge_index.T.numpy()

    # GRAPE gets its best rate, table and score on validation edges. We run on our defaults.
    choices = {}
    for rate in GRAPE_RATES:
        run = astro.run_grape(python, "glove", train, rate, 10, threads=2)
        for table in ("center", "sum"):
            for cosine in (True, False):
                choices[rate, table, cosine] = common.edge_auc(run[table], *valid, cosine)
    rate, table, cosine = max(choices, key=choices.__getitem__)
    print(f"GRAPE: rate {rate}, table {table!r}, {'cosine' if cosine else 'dot product'}")

    times, vectors = time_ours(graph)
    for threads in (1, 2):
        runs = [
            astro.run_grape(python, "glove", train, rate, 10, threads) for _ in range(GRAPE_REPEATS)
        ]
        times["GRAPE", threads] = [float(run["seconds"]) for run in runs]

    rows = []
    for summary in (np.median, np.min):
        t = {key: summary(values) for key, values in times.items()}
        rows += [
            [
                f"{threads}, {summary.__name__}",
                f"{t['GRAPE', threads]:.2f} s",
                f"{t['all', threads]:.2f} s",
                f"{t['GRAPE', threads] / t['all', threads]:.1f}",
                f"{t['GloVe', threads]:.2f} s",
                f"{t['MONET', threads] / t['GloVe', threads]:.2f}",
            ]
            for threads in (1, 2)
        ]
        gains = ", ".join(f"{k} {t[k, 1] / t[k, 2]:.2f}" for k in ("all", "GloVe", "GRAPE"))
        print(f"Two threads over one ({summary.__name__}): {gains}")
    common.print_table(["Threads", "GRAPE", "Ours", "Ratio", "Epoch", "MONET / GloVe"], rows)
    print(f"\nTest AUC: ours {common.edge_auc(vectors, *test):.3f} (cosine), ", end="")
    print(f"GRAPE {common.edge_auc(runs[-1][table], *test, cosine):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
