"""AUC and group gaps of plain, MONET and LEACE classifiers on German credit and NBA.

Usage: python -m benchmarks.node_classification
"""

import copy
from collections import defaultdict

import numpy as np
import pytorch_lightning as pl
import torch
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GraphSAGE
from torch_geometric.transforms import ToSparseTensor

from benchmarks import common
from torch_geometric_fair.datasets import NBA, German
from torch_geometric_fair.lightning import NodeClassifierDataModule, NodeClassifierModule
from torch_geometric_fair.metrics import group_gaps
from torch_geometric_fair.nn import LinearEraser, MONETProjection

SEEDS = range(10)
EPOCHS, HIDDEN, DEPTHS = 200, 16, (1, 2)
PUBLISHED_SPLIT = 20
STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0)
ENCODERS = {
    "GCN": lambda channels, depth: GCN(channels, HIDDEN, depth, dropout=0.5, cached=True),
    "GraphSAGE": lambda channels, depth: GraphSAGE(channels, HIDDEN, depth, dropout=0.5),
}


class Classifier(torch.nn.Module):
    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, torch.nn.Linear(HIDDEN, 1)

    def forward(self, x: torch.Tensor, adj_t: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(x, adj_t))


class BestSoFar(pl.Callback):
    """The model with the best validation AUC, over all the fits that it watches."""

    auc = -np.inf

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.callback_metrics["val_auc"] > self.auc:
            self.auc, self.model = trainer.callback_metrics["val_auc"], module.model
            self.weights = copy.deepcopy(module.model.state_dict())


def fit(data: Data, kind: str, seed: int, strength: float, **options: object) -> Classifier:
    best = BestSoFar()
    for depth in DEPTHS:
        torch.manual_seed(seed)
        encoder = ENCODERS[kind](data.num_features, depth)
        if strength:
            encoder = MONETProjection(encoder, data.sensitive, strength=strength, keep_mean=True)
        module = NodeClassifierModule(Classifier(encoder), weight_decay=5e-4, **options)
        trainer = common.trainer(
            EPOCHS, callbacks=best, check_val_every_n_epoch=10, num_sanity_val_steps=0
        )
        trainer.fit(module, NodeClassifierDataModule(data))
    best.model.load_state_dict(best.weights)
    return best.model.eval().requires_grad_(False)


def load(name: str, split: int) -> Data:
    dataset = {"german": German, "nba": NBA}[name]
    data = dataset(
        common.data_folder() / name, ToSparseTensor(layout=torch.sparse_csr), seed=split
    )[0]
    data.x = torch.from_numpy(scale(data.x.double())).float()
    return data


def measure(data: Data, logits: torch.Tensor) -> dict[str, float]:
    decisions, test = (logits[:, 0] > 0).long(), data.test_mask
    on_all = group_gaps(decisions, data.y, data.sensitive)
    on_test = group_gaps(decisions[test], data.y[test], data.sensitive[test])
    return {
        "Test AUC": 100 * roc_auc_score(data.y[test], logits[test, 0]),
        "Test accuracy": 100 * float((decisions == data.y)[test].float().mean()),
        "Parity, all nodes": 100 * on_all["statistical_parity"],
        "Parity, test": 100 * on_test["statistical_parity"],
        "Opportunity, test": 100 * on_test["equal_opportunity"],
    }


def run(name: str, kind: str, split: int | None = None) -> dict[object, list[dict[str, float]]]:
    """Without ``split``, each seed draws its own, and the strength is swept."""
    results, strengths = defaultdict(list), STRENGTHS if split is None else (0, 1)
    for seed in SEEDS:
        data = load(name, seed if split is None else split)
        inputs = data.x, data.adj_t
        models = {strength: fit(data, kind, seed, strength) for strength in strengths}
        hidden, head = models[0].encoder(*inputs), models[0].head
        logits = {
            "plain": models[0](*inputs),
            "MONET": models[1](*inputs),
            "LEACE": head(LinearEraser().fit(hidden, data.sensitive)(hidden)),
            "MONET and penalty": fit(data, kind, seed, 1, penalty="statistical_parity")(*inputs),
        }
        for strength, model in models.items():
            layer = MONETProjection(metadata=data.sensitive, strength=strength, keep_mean=True)
            logits["in training", strength] = model(*inputs)
            logits["once, after training", strength] = head(layer(hidden))
        for method, values in logits.items():
            results[method].append(measure(data, values))
    return results


def plot(results: dict[tuple[str, str], dict]) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    panels = figure.subplots(2, len(results), sharex=True, sharey="row")
    for column, (title, runs) in zip(panels.T, results.items(), strict=True):
        for axes, key in zip(column, ("Parity, all nodes", "Test AUC"), strict=True):
            for when, colour in (("in training", "#0072b2"), ("once, after training", "#e69f00")):
                values = np.array([[seed[key] for seed in runs[when, s]] for s in STRENGTHS])
                mean, spread = values.mean(axis=1), values.std(axis=1, ddof=1)
                axes.plot(STRENGTHS, mean, "o-", color=colour, label=f"Projected {when}")
                axes.fill_between(STRENGTHS, mean - spread, mean + spread, color=colour, alpha=0.15)
        column[0].set_title(", ".join(title))
        column[1].set_xlabel("strength")
    panels[0, 0].set_ylabel("Parity gap, all nodes")
    panels[1, 0].set_ylabel("Test AUC (%)")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    common.OUT.mkdir(parents=True, exist_ok=True)
    figure.savefig(common.OUT / "strength.png", dpi=90)


def main() -> None:
    torch.set_num_threads(1)
    results = {(name, kind): run(name, kind) for name in ("german", "nba") for kind in ENCODERS}
    plot(results)
    for kind in ENCODERS:
        results["german, published split", kind] = run("german", kind, PUBLISHED_SPLIT)
    rows = []
    for title, runs in results.items():
        for method, seeds in runs.items():
            if isinstance(method, str):
                figures = [common.spread((seed[key] for seed in seeds), 1) for key in seeds[0]]
                rows.append([", ".join(title), method, *figures])
    common.print_table(["", "Method", *seeds[0]], rows)


if __name__ == "__main__":
    main()
