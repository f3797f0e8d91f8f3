"""The penalty in the loss of a GCN and of a matrix factorisation, on one thread.

Usage: python -m benchmarks.independence.run [DATA ...]
"""

import sys

import torch

from benchmarks import common
from benchmarks.independence import judges
from benchmarks.independence.data import GRAPHS
from benchmarks.independence.models import Links, Ratings

SEEDS = range(3)


def run(data: str, debias: str, seed: int) -> dict[str, float]:
    task = (Ratings if data == "movielens" else Links)(GRAPHS[data](), seed)
    z = task.train(debias)
    return task.utility(z) | judges.leakage(z, task.attributes, seed)


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    for data in names:
        runs = {each: [run(data, each, seed) for seed in SEEDS] for each in ("none", "nonlinear")}
        rows = [
            [key, *(common.spread(each[key] for each in results) for results in runs.values())]
            for key in runs["none"][0]
        ]
        common.print_table([data, "No removal", "The penalty"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(GRAPHS))
