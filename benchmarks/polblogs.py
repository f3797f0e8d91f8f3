"""Leakage and utility of GloVe and MONET on the political blogs, at 16 dimensions.

Usage: python -m benchmarks.polblogs
"""

from collections import defaultdict

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from torch_geometric.data import Data

from benchmarks import common
from torch_geometric_fair.lightning import GloVeDataModule, GloVeModule
from torch_geometric_fair.metrics import metadata_leakage
from torch_geometric_fair.nn import GloVe
from torch_geometric_fair.transforms import RandomWalkCooccurrence

SEEDS = range(10)
FORMS = {
    "GloVe": None,
    "GloVe-meta": {"strength": 0},
    "MONET": {},
    "MONET, `keep_mean`": {"keep_mean": True},
}


def main() -> None:
    folder = common.data_folder() / "polblogs-monet"
    ids, party = np.loadtxt(folder / "memberships.txt", dtype=int).T
    pairs = common.simple_pairs(np.searchsorted(ids, np.loadtxt(folder / "graph.txt", dtype=int)))

    def within(candidates: np.ndarray) -> np.ndarray:
        return candidates[party[candidates[:, 0]] == party[candidates[:, 1]]]

    torch.set_num_threads(1)
    results = defaultdict(lambda: defaultdict(list))
    for seed in SEEDS:
        train, held = common.split_pairs(pairs, seed)
        uniform = within(common.non_edges(pairs, np.arange(len(ids)), seed))
        by_degree = within(common.non_edges(pairs, train.ravel(), seed))
        graph = Data(edge_index=torch.from_numpy(train).T, num_nodes=len(ids))
        counts = GloVeDataModule(graph, RandomWalkCooccurrence(40, 80, 10, seed=seed), seed=seed)
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        for name, options in FORMS.items():
            torch.manual_seed(seed)
            model = GloVe(len(ids), 16, None if options is None else party, **(options or {}))
            common.trainer(epochs=5).fit(GloVeModule(model), counts)
            vectors, result = model().detach(), results[name]
            result["Leakage"].append(metadata_leakage(vectors, party, relative=True))
            for title, probe in (("Linear", LogisticRegression()), ("RBF", SVC())):
                result[title].append(
                    cross_val_score(probe, scale(vectors.double()), party, cv=folds).mean()
                )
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
