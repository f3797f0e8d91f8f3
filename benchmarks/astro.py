"""ca-AstroPh with a tenth of its edges held out, and GRAPE's runs on it."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

from benchmarks import common
from torch_geometric_fair.datasets import AstroPh

EdgesAndOthers = tuple[np.ndarray, np.ndarray]


def split(seed: int = 0) -> tuple[Data, EdgesAndOthers, EdgesAndOthers]:
    """The training graph, and the validation and test edges, each with their non-edges."""
    whole = AstroPh(common.data_folder() / "ca-astroph-lcc")[0]
    pairs, nodes = common.simple_pairs(whole.edge_index.T.numpy()), np.arange(whole.num_nodes)
    train, held = common.split_pairs(pairs, seed)
    valid, test = (
        (part, common.non_edges(pairs, nodes, 2 * seed + i))
        for i, part in enumerate(np.array_split(held, 2))
    )
    return Data(edge_index=torch.from_numpy(train).T, num_nodes=len(nodes)), valid, test


def run_grape(
    python: str, model: str, pairs: np.ndarray, rate: float, walks: int, threads: int
) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        edges, result = Path(folder, "edges.csv"), Path(folder, "result.npz")
        np.savetxt(edges, pairs, fmt="%d", delimiter=",")
        script = Path(__file__).with_name("grape_epoch.py")
        subprocess.run(
            [python, script, model, edges, result, str(rate), str(walks)],
            env={**os.environ, "RAYON_NUM_THREADS": str(threads)},
            check=True,
        )
        run = dict(np.load(result))
    return {**run, "sum": run["center"] + run["context"]}
