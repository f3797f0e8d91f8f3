"""MONET's leakage theorem: a metadata term alone leaks more as the graph grows."""

import numpy as np
import torch
from matplotlib.figure import Figure
from torch_geometric.data import Data

from benchmarks import common
from benchmarks.papers import training
from torch_geometric_fair.lightning import GloVeDataModule
from torch_geometric_fair.metrics import metadata_leakage
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS, SIZES = range(5), (250, 500, 1000, 2000, 4000, 8000, 16_000)
FORMS = {"GloVe-meta": 0.0, "MONET": 1.0}


def two_groups(size: int, seed: int) -> Data:
    """Each node makes 8 links, of which 80% stay in its group."""
    generator, source = np.random.default_rng(seed), np.arange(size).repeat(8)
    group = (source + (generator.random(len(source)) > 0.8)) % 2
    target = 2 * generator.integers(size // 2, size=len(source)) + group
    return Data(edge_index=torch.from_numpy(np.stack([source, target])), num_nodes=size)


def leakages(size: int, seed: int) -> list[float]:
    """‖ZᵀW‖² against the learned Z, as in the theorem."""
    walks = RandomWalkCooccurrence(seed=seed)
    counts, group = (
        GloVeDataModule(two_groups(size, seed), walks, seed=seed),
        torch.arange(size) % 2,
    )
    models = (
        training.glove(counts, 16, 5, group, strength=strength, metadata_dim=2, against="learned")
        for strength in FORMS.values()
    )
    return [metadata_leakage(model(), model.metadata_embedding()) for model in models]


def main() -> None:
    torch.set_num_threads(1)
    logs = np.log10([[leakages(size, seed) for size in SIZES] for seed in SEEDS])
    rows = [
        [name, *map(common.spread, runs.T, [1] * len(SIZES)), common.spread(slopes(runs), 2)]
        for name, runs in zip(FORMS, logs.transpose(2, 0, 1), strict=True)
    ]
    common.print_table(["log₁₀ leakage", *(f"{size:,}" for size in SIZES), "Exponent"], rows)
    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.subplots()
    for number, name in enumerate(FORMS):
        common.plot_band(axes, SIZES, logs[..., number], name)
    axes.set(xscale="log", xlabel="Nodes", ylabel="log₁₀ ‖ZᵀW‖²")
    axes.legend(frameon=False)
    common.save_figure(figure, "theorem")


def slopes(runs: np.ndarray) -> np.ndarray:
    return np.polyfit(np.log10(SIZES), runs.T, 1)[0]


if __name__ == "__main__":
    main()
