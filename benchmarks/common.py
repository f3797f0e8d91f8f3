"""What the benchmarks share: the data folder, quiet training, timing and tables."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

OUT = Path("out/benchmarks")

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", module="pytorch_lightning")


def data_folder() -> Path:
    if "PYG_FAIR_DATA" not in os.environ:
        raise SystemExit("Set PYG_FAIR_DATA to the data folder; docs/benchmarks.md describes it.")
    return Path(os.environ["PYG_FAIR_DATA"])


def trainer(epochs: int, **options: Any) -> pl.Trainer:
    return pl.Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        **options,
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def spread(values: Iterable[float], digits: int = 3) -> str:
    array = np.array(list(values))
    deviation = f" ± {array.std(ddof=1):.{digits}f}" if len(array) > 1 else ""
    return f"{array.mean():.{digits}f}{deviation}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def save_figure(figure: Figure, name: str) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    OUT.mkdir(parents=True, exist_ok=True)
    figure.savefig(OUT / f"{name}.png", dpi=110)
    print(f"\nFigure: {OUT / name}.png")


def plot_band(axes: Axes, x: Sequence[float], runs: Any, label: str) -> None:
    """The mean over the runs, which are the rows, with one standard deviation on each side."""
    mean, deviation = np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1)
    (line,) = axes.plot(x, mean, "o-", markersize=3, label=label)
    axes.fill_between(x, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.15)


def simple_pairs(edges: np.ndarray) -> np.ndarray:
    """Distinct undirected pairs without self-loops, one a row."""
    return np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1), axis=0)


def split_pairs(pairs: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Holds out a tenth of the pairs, leaving every node a neighbour."""
    pairs = np.random.default_rng(seed).permutation(pairs)
    needed = np.unique(pairs.ravel(), return_index=True)[1] // 2
    held = np.delete(np.arange(len(pairs)), needed)[-(len(pairs) // 10) :]
    return np.delete(pairs, held, axis=0), pairs[held]


def non_edges(pairs: np.ndarray, nodes: np.ndarray, seed: int, count: int = 100_000) -> np.ndarray:
    """Unlinked pairs with both ends drawn from ``nodes``."""
    drawn, size = np.sort(np.random.default_rng(seed).choice(nodes, (count, 2))), pairs.max() + 1
    linked = np.isin(drawn @ [size, 1], pairs @ [size, 1])
    return drawn[~linked & (drawn[:, 0] != drawn[:, 1])]


def edge_auc(vectors: Any, edges: np.ndarray, others: np.ndarray, cosine: bool = True) -> float:
    table = torch.as_tensor(vectors).detach()
    table = torch.nn.functional.normalize(table) if cosine else table
    first, second = torch.from_numpy(np.concatenate([edges, others])).T
    scores = (table[first] * table[second]).sum(dim=1)
    return float(roc_auc_score(np.arange(len(scores)) < len(edges), scores))
