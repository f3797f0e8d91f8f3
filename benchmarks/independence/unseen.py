"""A GCN on Cora's words that must serve papers which training never saw, without their topic.

Usage: python -m benchmarks.independence.unseen
"""

import numpy as np
import torch

from benchmarks import common
from benchmarks.independence.knee import Training, batches, train_in_a_loop
from benchmarks.independence.tasks import Citations

STEPS, SEEDS = 600, range(3)
# The penalty's weight, and whether it mixes the features.
WAYS = {"No penalty": (0.0, False), "The penalty": (None, False), "With `mix`": (None, True)}


def run(weight: float | None, mixes: bool, seed: int) -> list[float]:
    task = Citations("cora", seed)
    job = Training(task, "GCN", weight, mixes)
    train_in_a_loop(job, batches(task, "full batch", STEPS))
    return list(task.judge(job.model).values())


def main() -> None:
    torch.set_num_threads(1)
    runs = {name: np.array([run(*way, seed) for seed in SEEDS]) for name, way in WAYS.items()}
    rows = [[name, *map(common.spread, figures.T)] for name, figures in runs.items()]
    common.print_table(["", "Link AUC", "Probe, trained papers", "Probe, new papers"], rows)


if __name__ == "__main__":
    main()
