"""The leakage that a few fresh probes find, to watch during a training."""

import numpy as np
from scipy.stats import norm
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.probes.cross_validation import held_out_scores
from torch_geometric_fair.metrics.probes.targets import FOLDS, ClassTarget, NumberTarget, Target
from torch_geometric_fair.metrics.probes.views import raw_view

_PROBES, _FEWEST_ROWS, _MAX_CLASSES = ("linear", "rbf", "trees"), 30, 10
_MOST_ROWS = 2000


def quick_leakage(embeddings: Tensor, attributes: list[Attribute], seed: int) -> dict[str, float]:
    """``probe_auc`` is the best probe's, folded round 0.5. ``leakage`` is, summed over attributes,
    the nats that Gaussian data with the best probe's score would hold. Either may be missing."""
    found, aucs = [], []
    for attribute in attributes:
        known = np.random.default_rng(seed).permutation(np.flatnonzero(attribute.known))[
            :_MOST_ROWS
        ]
        x, y = embeddings[known].double().numpy(), attribute.values.numpy()[known]
        if attribute.categorical:
            classes, sizes = np.unique(y, return_counts=True)
            largest = np.argsort(-sizes)[:_MAX_CLASSES]
            rows = np.isin(y, classes[largest[sizes[largest] >= FOLDS]])
            x, y = x[rows], np.unique(y[rows], return_inverse=True)[1]
        if len(y) < _FEWEST_ROWS or y.min() == y.max():
            continue
        strata = np.zeros(len(y), int)
        if attribute.categorical:
            labels = list(map(str, range(y.max() + 1)))
            auc = _best_score(x, ClassTarget(y, labels, strata, 0.05, seed), seed)
            aucs.append(auc)
            found.append(np.log1p(norm.ppf(np.clip(auc, 0.5, 0.9999)) ** 2 / 2) / 2)
        else:
            r2 = _best_score(x, NumberTarget(y, strata, 0.05, seed), seed)
            found.append(-np.log1p(-np.clip(r2, 0, 0.9999)) / 2)
    figures = {"leakage": float(sum(found))} if found else {}
    return figures | ({"probe_auc": max(aucs)} if aucs else {})


def _best_score(x: np.ndarray, target: Target, seed: int) -> float:
    views = {"raw": raw_view(x)}
    scores = (target.score(p, held_out_scores(p, views, target, seed)) for p in _PROBES)
    return max(score.reading.value for score in scores)
