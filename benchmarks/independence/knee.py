"""The penalty's default weight beside fixed ones, on one thread. Finished runs are kept.

Usage: python -m benchmarks.independence.knee [SEED ...]
"""

import json
import sys
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pytorch_lightning as pl
import torch
from torch_geometric.data import Data

from benchmarks import common
from benchmarks.independence.tasks import ENCODERS, TASKS, Model, Task
from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.utils.neighbour_sampler import NeighbourSampler

STEPS, FIXED, FOLDER = 200, (0.5, 2.0, 8.0), common.OUT / "knee"
CELLS = list(product(TASKS, ENCODERS, ("full batch", "mini-batches")))


class Training(pl.LightningModule):
    def __init__(self, task: Task, kind: str, weight: float | None, mixes: bool = True) -> None:
        super().__init__()
        torch.manual_seed(task.seed)
        self.task, self.model = task, Model(kind, task.train.num_features)
        self.mixes = mixes and weight != 0
        self.penalty = IndependencePenalty(task.train.sensitive, weight, seed=task.seed)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)

    def training_step(self, batch: Data, number: int = 0) -> torch.Tensor:
        x, n_id, seeds = batch.x, batch.get("n_id"), slice(batch.get("batch_size"))
        if self.mixes:
            x = self.penalty.mix(x, batch.edge_index, n_id)
        z = self.model.encoder(x, self.model.edges(batch))
        loss = self.task.loss(self.model, z, batch)
        if not self.penalty.weight:
            return loss
        return loss + self.penalty(z[seeds], None if n_id is None else n_id[seeds])


def batches(task: Task, mode: str, steps: int) -> Iterator[Data]:
    whole, sampler = task.whole_batch(), NeighbourSampler(task.train, [10, 10])
    generator, size = np.random.default_rng(task.seed), task.train.num_nodes
    for _ in range(steps):
        seeds = generator.choice(size, min(512, size // 2), replace=False)
        yield whole if mode == "full batch" else sampler(seeds, generator)


def train_in_a_loop(job: Training, feed: Iterator[Data]) -> None:
    optimizer = job.configure_optimizers()
    for batch in feed:
        optimizer.zero_grad()
        job.training_step(batch).backward()
        optimizer.step()


def run(name: str, kind: str, mode: str, weight: float | str, seed: int) -> dict[str, float]:
    """``weight`` is a number, or how the default is trained: "loop", "Trainer" or "long"."""
    path = FOLDER / f"{name}-{kind}-{mode}-{weight}-{seed}.json"
    if not path.exists():
        task = TASKS[name](name, seed)
        job = Training(task, kind, None if isinstance(weight, str) else weight)
        feed = batches(task, mode, STEPS * (10 if weight == "long" else 1))
        if weight == "Trainer":
            common.trainer(1).fit(job, feed)
        else:
            train_in_a_loop(job, feed)
        path.write_text(json.dumps(task.judge(job.model)))
    return json.loads(path.read_text())


def main(seeds: list[int]) -> None:
    def mean(cell: tuple[str, str, str], weight: float | str) -> np.ndarray:
        return np.mean([list(run(*cell, weight, s).values()) for s in seeds], axis=0)

    def shown(figures: np.ndarray) -> str:
        return ", ".join(f"{each:.3f}".lstrip("0") for each in figures)

    rows = []
    for cell in CELLS:
        fixed = {weight: mean(cell, weight) for weight in FIXED}
        best = max(fixed, key=lambda weight: fixed[weight][0] - fixed[weight][1:].mean())
        found = mean(cell, 0.0), mean(cell, "loop"), fixed[best]
        rows.append([", ".join(cell), *map(shown, found), f"{best:g}"])
    common.print_table(["AUC, trained, new", "No penalty", "Default", "Best fixed", "Weight"], rows)
    ways = ("loop", "Trainer", "long")
    cells = [(name, "GraphSAGE", "mini-batches") for name in TASKS]
    rows = [[cell[0], *(shown(mean(cell, way)) for way in ways)] for cell in cells]
    common.print_table(["GraphSAGE in mini-batches", *ways], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    FOLDER.mkdir(parents=True, exist_ok=True)
    main([int(each) for each in sys.argv[1:]] or [0, 1, 2])
