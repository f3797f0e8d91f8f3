"""Gowalla's standard split, from files to lists, with default settings. All users are tested."""

import gzip
import subprocess
import sys
import time

import numpy as np
import polars as pl

from benchmarks import common
from torch_geometric_fair.metrics import list_metrics

FOLDER = common.OUT / "gowalla"


def pairs(split: str) -> np.ndarray:
    with gzip.open(common.data_folder() / "gowalla" / f"{split}.txt.gz", "rt") as file:
        return np.array([(user, i) for user, *items in map(str.split, file) for i in items], int)


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    train, test = pairs("train"), pairs("test")
    pl.DataFrame(train, ["user", "item"]).write_csv(FOLDER / "train.csv")
    flags = [FOLDER / "train.csv", "--bipartite", "--holdout", "0", "--out", FOLDER / "out"]
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "torch_geometric_fair", "recommend", *flags], check=True)
    seconds = time.perf_counter() - start
    table = pl.read_csv(FOLDER / "out" / "recommendations.csv").sort("source", "rank")
    lists = table["target"].to_numpy().reshape(-1, 20).copy()
    found = list_metrics(lists, test.T, int(train[:, 1].max()) + 1)
    row = [*(f"{found[name]['value']:.4f}" for name in ("recall", "ndcg")), f"{seconds:.0f}"]
    common.print_table(["Recall@20", "NDCG@20", "Seconds"], [row])


if __name__ == "__main__":
    main()
