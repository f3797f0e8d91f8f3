"""One number for the leakage that fresh probes find, to choose between checkpoints."""

import numpy as np
from scipy.stats import norm
from torch import Tensor

from torch_geometric_fair.metrics.probes import FOLDS, probe_classes, probe_number
from torch_geometric_fair.utils.attributes import Attribute

_PROBES, _FEWEST_ROWS, _MAX_CLASSES = ("linear", "rbf", "trees"), 30, 10


def quick_leakage(embeddings: Tensor, attributes: list[Attribute], seed: int) -> float | None:
    """Summed over attributes, the nats that Gaussian data with the best probe's score would hold.

    ``None`` if no attribute has enough rows.
    """
    found = []
    for attribute in attributes:
        x, y = (
            embeddings[attribute.known].double().numpy(),
            attribute.values[attribute.known].numpy(),
        )
        if attribute.categorical:
            classes, sizes = np.unique(y, return_counts=True)
            largest = np.argsort(-sizes)[:_MAX_CLASSES]
            rows = np.isin(y, classes[largest[sizes[largest] >= FOLDS]])
            x, y = x[rows], np.unique(y[rows], return_inverse=True)[1]
        if len(y) < _FEWEST_ROWS or y.min() == y.max():
            continue
        if attribute.categorical:
            labels = list(map(str, range(y.max() + 1)))
            auc = max(probe_classes(p, x, y, labels, 0.05, seed)[0].headline.value for p in _PROBES)
            found.append(np.log1p(norm.ppf(np.clip(auc, 0.5, 0.9999)) ** 2 / 2) / 2)
        else:
            r2 = max(probe_number(p, x, y, 0.05, seed).headline.value for p in _PROBES)
            found.append(-np.log1p(-np.clip(r2, 0, 0.9999)) / 2)
    return float(sum(found)) if found else None
