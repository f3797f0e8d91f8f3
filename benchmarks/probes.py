"""The audit's own learners beside scikit-learn's of the same size, on one thread.

Usage: python -m benchmarks.probes
"""

import time
import warnings
from functools import partial

import numpy as np
import scipy.sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks import common
from torch_geometric_fair.kernels.probes import boosting
from torch_geometric_fair.metrics.probes.all_rows import neighbour_votes
from torch_geometric_fair.metrics.probes.learners import LEARNERS, Lesson

TRAINED, SCORED, DIM = 4000, 1000, 64
SEARCHED = 100_000  # the neighbours use every known row, and the others a sample
PEERS = {
    "trees": HistGradientBoostingClassifier(
        learning_rate=boosting.RATE,
        max_iter=boosting.TREES,
        max_leaf_nodes=boosting.LEAVES,
        max_bins=boosting.BINS,
    ),
    "mlp": MLPClassifier((64,), alpha=0.1, batch_size=128, learning_rate_init=0.005, max_iter=32),
    "rbf": SVC(),
    "neighbours": KNeighborsClassifier(25),
}


def ours(name: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Scores for the first rows, from the others."""
    targets = np.eye(y.max() + 1, dtype=np.float32)[y][:, int(y.max() == 1) :]
    if name == "neighbours":  # which leave out only the row itself
        itself = scipy.sparse.eye_array(SCORED, len(x), dtype=bool, format="csr")
        return neighbour_votes(x, targets, itself)[name]
    lesson = Lesson(x[SCORED:], targets[SCORED:], np.ones(TRAINED, np.float32), True, 0)
    return LEARNERS[name](lesson, x[:SCORED])


def theirs(name: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    model = PEERS[name].fit(x[SCORED:], y[SCORED:])
    scores = model.decision_function if name == "rbf" else model.predict_proba
    return scores(x[:SCORED]).reshape(SCORED, -1)


def measured(score, y: np.ndarray) -> tuple[float, float]:
    seconds = []
    for _ in range(3):  # the first may compile
        start, scores = time.process_time(), score()
        seconds.append(time.process_time() - start)
    classes = range(y.max(), 0, -1)
    aucs = [roc_auc_score(y[:SCORED] == c, scores[:, c - y.max() - 1]) for c in classes]
    return min(seconds), float(np.mean(aucs))


def main() -> None:
    rows = []
    for classes in (2, 18):
        options = {"n_informative": 16, "n_classes": classes, "class_sep": 0.5, "random_state": 0}
        for name in PEERS:
            x, y = make_classification(
                SCORED + (SEARCHED if name == "neighbours" else TRAINED), DIM, **options
            )
            x = ((x - x.mean(axis=0)) / x.std(axis=0)).astype(np.float32)
            own, peer = (measured(partial(each, name, x, y), y) for each in (ours, theirs))
            rows.append(
                [name, classes, f"{peer[0] / own[0]:.1f}", f"{own[1]:.3f}", f"{peer[1]:.3f}"]
            )
    common.print_table(["Probe", "Classes", "Times as fast", "Our AUC", "scikit-learn's"], rows)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
