"""MONET's first experiment: the party of political blogs."""

from collections import defaultdict

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.svm import SVC
from torch import Tensor
from torch_geometric.data import Data

from benchmarks import common
from benchmarks.papers import training
from torch_geometric_fair.datasets import PoliticalBlogs
from torch_geometric_fair.lightning import AdversarialGloVeModule, GloVeDataModule
from torch_geometric_fair.nn import GloVe
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS, SHARES = range(10), np.arange(1, 10) / 10
DIM, EPOCHS = 16, 5


def embed_all(blogs: Data, seed: int) -> tuple[dict[str, Tensor], dict[str, GloVe]]:
    walks, party = RandomWalkCooccurrence(40, 80, 10, seed=seed), blogs.sensitive
    counts = GloVeDataModule(blogs, walks, seed=seed)
    forms = {
        "GloVe-meta": {"strength": 0},
        "MONET": {"against": "learned"},
    }
    models = {
        name: training.glove(counts, DIM, EPOCHS, party, metadata_dim=2, **options)
        for name, options in forms.items()
    }
    opposed = GloVe(blogs.num_nodes, DIM)
    common.trainer(EPOCHS).fit(AdversarialGloVeModule(opposed, party), counts)
    embeddings = {
        "GloVe": training.glove(counts, DIM, EPOCHS)(),
        "Adversary": opposed().detach(),
        "DeepWalk": training.deepwalk(blogs, walks, DIM, EPOCHS),
        "GloVe-meta": models["GloVe-meta"](),
        "Random": torch.randn(blogs.num_nodes, DIM),
        "MONET": models["MONET"](),
    }
    return embeddings, models


def scaled(matrix: Tensor) -> Tensor:
    return matrix.double() / matrix.double().std(dim=0, correction=0)


def papers_leakage(vectors: Tensor, columns: Tensor) -> float:
    """The paper's table shows the norm, unsquared, of columns that are scaled but not centred."""
    return float((scaled(columns).T @ scaled(vectors)).norm())


def svm_accuracies(vectors: Tensor, party: Tensor, kernel: str, seed: int) -> list[float]:
    splits = (StratifiedShuffleSplit(3, train_size=share, random_state=seed) for share in SHARES)
    x = scaled(vectors - vectors.mean(dim=0))
    return [cross_val_score(SVC(kernel=kernel), x, party, cv=cv).mean() for cv in splits]


def main() -> None:
    torch.set_num_threads(1)
    blogs = PoliticalBlogs(common.data_folder() / "polblogs-monet")[0]
    party, pairs = blogs.sensitive, common.simple_pairs(blogs.edge_index.T.numpy())
    others = common.non_edges(pairs, np.arange(len(party)), 0)
    within = [each[(party[each[:, 0]] == party[each[:, 1]]).numpy()] for each in (pairs, others)]
    results, importance = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for seed in SEEDS:
        embeddings, models = embed_all(blogs, seed)
        for name, vectors in embeddings.items():
            columns = models[name].metadata_embedding() if name in models else F.one_hot(party)
            results[name]["leakage"].append(papers_leakage(vectors, columns))
            results[name]["auc"].append(common.edge_auc(vectors, *within))
            for kernel in ("linear", "rbf"):
                results[name][kernel].append(svm_accuracies(vectors, party, kernel, seed))
        for name, model in models.items():
            importance[name].append(model.metadata_importance().flatten().tolist())

    def row(name: str, result: dict) -> list[str]:
        leakage = common.spread(result["leakage"], 0 if min(result["leakage"]) > 1 else 6)
        halves = (common.spread(run[4] for run in result[key]) for key in ("linear", "rbf"))
        return [name, leakage, *halves, common.spread(result["auc"])]

    header = ["", "Leakage", "Linear SVM", "RBF SVM", "AUC of edges within a party"]
    common.print_table(header, (row(*item) for item in results.items()))
    common.print_table(
        ["Metadata importance", "0, 0", "0, 1", "1, 0", "1, 1"],
        ([name, *map(common.spread, np.transpose(runs))] for name, runs in importance.items()),
    )
    draw(results, embeddings, party)


def draw(results: dict, embeddings: dict[str, Tensor], party: Tensor) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    for axes, kernel in zip(figure.subplots(1, 2, sharey=True), ("linear", "rbf"), strict=True):
        for name, result in results.items():
            common.plot_band(axes, SHARES, result[kernel], name)
        title = "Linear SVM" if kernel == "linear" else "RBF SVM"
        axes.set(title=title, xlabel="Training share", ylabel="Accuracy for the party")
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right center")
    common.save_figure(figure, "blogs-accuracy")

    figure = Figure(figsize=(9, 5), layout="constrained")
    colours = np.array(["#0072b2", "#d55e00"])[party]
    for axes, (name, vectors) in zip(figure.subplots(2, 3).flat, embeddings.items(), strict=True):
        axes.scatter(*PCA(2).fit_transform(vectors).T, s=4, c=colours, alpha=0.6, linewidths=0)
        axes.set(title=name, xticks=[], yticks=[])
    common.save_figure(figure, "blogs-pca")


if __name__ == "__main__":
    main()
