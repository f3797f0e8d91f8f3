"""Fair classifiers on German credit, NBA and Bail, with the publishers' 100 training labels.

Usage: python -m benchmarks.decisions [german] [nba] [bail] [published]
"""

import copy
import sys
from functools import partial

import numpy as np
import torch
from torch_geometric.nn import GCN, SAGEConv

from benchmarks import common
from torch_geometric_fair.audit import compare_methods
from torch_geometric_fair.datasets import NBA, Bail, German
from torch_geometric_fair.lightning import NIFTY, FairGB, FairGNN
from torch_geometric_fair.metadata.features import number_feature

DATASETS = {"german": German, "nba": NBA, "bail": Bail}
METHODS = ["penalty", "fairgnn", "nifty", "fairgb", "equalize"]
PUBLISHED_SPLIT = 20


def load(name: str, split: int):
    """Scaled as ``classify`` scales, and without the attribute among the features."""
    data = copy.copy(DATASETS[name](common.data_folder() / name, seed=split)[0])
    columns = [x for x in data.x.double().numpy().T if not np.array_equal(x, data.sensitive)]
    scaled = [feature.scaled(x) for x in columns if (feature := number_feature("", x))]
    data.x = torch.from_numpy(np.hstack(scaled)).float()
    return data


def compare(name: str) -> None:
    splits = compare_methods(partial(load, name), methods=METHODS, seeds=10)
    common.save_figure(splits.plot(), f"decisions-{name}")
    published = compare_methods(
        load(name, PUBLISHED_SPLIT), methods=[*METHODS, "independence"], seeds=3
    )
    for title, comparison in (("ten splits", splits), ("the published split", published)):
        tests = [run["auto"]["test"] for run in comparison.runs]
        within = [
            t["statistical_parity"] <= t["chance"]["statistical_parity"]["high"] for t in tests
        ]
        picked = [run["auto"]["method"] for run in comparison.runs]
        print(
            f"\n{name}, {title}\n{comparison}\nWithin chance: {sum(within)}. Picked: {picked}",
            flush=True,
        )


class NormalisedSAGE(torch.nn.Module):
    """The encoder that FairGB's figures rest on."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (SAGEConv(n, 16, normalize=True) for n in (channels, 16))
        self.between = torch.nn.Sequential(
            torch.nn.ReLU(), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.5)
        )

    def forward(self, x, edge_index):
        return self.second(self.between(self.first(x, edge_index)), edge_index)


def published() -> None:
    """German as the papers have it: their encoders, unscaled features, the attribute among them."""
    data = German(common.data_folder() / "german", seed=PUBLISHED_SPLIT)[0]
    on_gcn = {"nifty": NIFTY(sensitive_column=0), "fairgnn": FairGNN(4, 0.01)}
    runs = [
        (GCN(data.num_features, 16, 1), on_gcn, {"lr": 1e-3, "epochs": 1000, "weight_decay": 1e-5}),
        (
            NormalisedSAGE(data.num_features),
            {"fairgb": FairGB(0.7)},
            {"epochs": 1500, "weight_decay": 0},
        ),
    ]
    for encoder, methods, options in runs:
        comparison = compare_methods(data, encoder, methods, seeds=3, **options)
        print(f"\n{type(encoder).__name__}\n{comparison}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or [*DATASETS, "published"]:
        compare(part) if part in DATASETS else published()
