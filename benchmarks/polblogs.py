"""Leakage and utility of GloVe and MONET on the political blogs, at 16 dimensions.

Usage: python -m benchmarks.polblogs
"""

import warnings
from collections import defaultdict

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from torch_geometric.data import Data

from benchmarks import common
from torch_geometric_fair.datasets import PoliticalBlogs
from torch_geometric_fair.lightning import GloVeDataModule, GloVeModule
from torch_geometric_fair.metrics import metadata_leakage
from torch_geometric_fair.nn import GloVe, match_groups
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS = range(10)
PROBES = (
    LogisticRegression(),
    SVC(),
    MLPClassifier((64,), alpha=0.1, learning_rate_init=0.01, max_iter=100, random_state=0),
    HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=16),
    KNeighborsClassifier(25),
)
FORMS = {
    "GloVe": None,
    "GloVe-meta": {"strength": 0},
    "MONET": {},
    "MONET, `keep_mean`": {"keep_mean": True},
}


def main() -> None:
    blogs = PoliticalBlogs(common.data_folder() / "polblogs-monet")[0]
    party, pairs = blogs.sensitive.numpy(), common.simple_pairs(blogs.edge_index.T.numpy())

    def within(candidates: np.ndarray) -> np.ndarray:
        return candidates[party[candidates[:, 0]] == party[candidates[:, 1]]]

    torch.set_num_threads(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = defaultdict(lambda: defaultdict(list))
    for seed in SEEDS:
        train, held = common.split_pairs(pairs, seed)
        uniform = within(common.non_edges(pairs, np.arange(len(party)), seed))
        by_degree = within(common.non_edges(pairs, train.ravel(), seed))
        graph = Data(edge_index=torch.from_numpy(train).T, num_nodes=len(party))
        counts = GloVeDataModule(graph, RandomWalkCooccurrence(40, 80, 10, seed=seed), seed=seed)
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        embeddings = {}
        for name, options in FORMS.items():
            torch.manual_seed(seed)
            model = GloVe(len(party), 16, None if options is None else party, **(options or {}))
            common.trainer(epochs=5).fit(GloVeModule(model), counts)
            embeddings[name] = model().detach()
        for name in ("MONET", "MONET, `keep_mean`"):
            embeddings[f"{name}, matched"] = match_groups(embeddings[name], party, seed=seed)
        for name, vectors in embeddings.items():
            result, x = results[name], scale(vectors.double())
            result["Leakage"].append(metadata_leakage(vectors, party, relative=True))
            accuracies = [cross_val_score(probe, x, party, cv=folds).mean() for probe in PROBES]
            result["Linear"].append(accuracies[0])
            result["Strongest"].append(max(accuracies))
            result["Training edges"].append(common.edge_auc(vectors, within(train), uniform))
            result["Held-out edges"].append(common.edge_auc(vectors, within(held), uniform))
            result["Held-out, degree-matched"].append(
                common.edge_auc(vectors, within(held), by_degree)
            )

    rows = [
        [name, f"{max(result.pop('Leakage')):.1g}", *map(common.spread, result.values())]
        for name, result in results.items()
    ]
    common.print_table(["", "Leakage", *results["GloVe"]], rows)


if __name__ == "__main__":
    main()
