"""A probe that reads a source's group from its list."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.model_selection import StratifiedKFold

from torch_geometric_fair.metadata.groups import as_groups
from torch_geometric_fair.metrics.intervals import (
    CONFIDENCE,
    Estimate,
    auc_with_influence,
    share_interval,
    z_score,
)
from torch_geometric_fair.metrics.links.list_metrics import as_lists
from torch_geometric_fair.utils.errors import InputError

FEWEST_MEMBERS = 10
_FOLDS, _MOST_ROWS, _MOST_GROUPS = 5, 2500, 30
_ERROR_RATE = (1 - CONFIDENCE) / 3  # for each of the kernels


def list_leakage(lists: Any, groups: Any, *, seed: int = 0) -> dict[str, float]:
    """The AUC at which a probe reads a source's group from its list: a ``value``, and the ``low``
    and ``high`` end of a 95% interval. With more than two groups it is their mean.

    A score below 0.5 counts as its mirror image. Lists leave out what a source has seen, which
    alone tells on it, so even most-popular lists score over 0.5.

    The probe is the best of three kernel ridge classifiers in five folds, on up to 2,500 sources.
    One is linear in which targets a list holds, one in their places, and one compares whole lists.

    Args:
        lists: ``[num_sources, k]`` targets, as :func:`top_targets` gives them.
        groups: Each source's group, as numbers or words. Unknown ones are left out, and so are
            groups of fewer than 10 or beyond the 30 largest.
        seed: The seed of the sample and the folds.
    """
    targets = as_lists(lists)
    found = read_from_lists(targets, as_groups(groups, "groups", len(targets)).codes, seed)
    if found is None:
        raise InputError(f"the probe needs two groups of at least {FEWEST_MEMBERS} sources")
    return vars(found)


def read_from_lists(targets: np.ndarray, codes: np.ndarray, seed: int) -> Estimate | None:
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))[:_MOST_ROWS]
    sizes = np.bincount(codes[rows])
    probed = np.argsort(-sizes, kind="stable")[: min((sizes >= FEWEST_MEMBERS).sum(), _MOST_GROUPS)]
    if len(probed) < 2:
        return None
    rows = rows[np.isin(codes[rows], probed)]
    members = codes[rows, None] == probed[: 1 if len(probed) == 2 else None]
    folds = list(StratifiedKFold(_FOLDS).split(rows, codes[rows]))
    estimates = []
    for kernel in _kernels(targets[rows]):
        scores = _held_out_scores(kernel, members, folds)
        aucs, influences = zip(*map(auc_with_influence, scores.T, members.T), strict=True)
        # Doubled, since cross-validation uses each row for learning and for scoring.
        variance = 2 * np.square(np.mean(influences, axis=0)).sum()
        smallest = int(sizes[probed].min())
        folded = 0.5 + abs(float(np.mean(aucs)) - 0.5)
        estimates.append(share_interval(folded, variance, smallest, z_score(_ERROR_RATE)))
    return max(estimates, key=lambda each: each.value)


def _kernels(targets: np.ndarray) -> list[np.ndarray]:
    rows, places = np.nonzero(targets >= 0)
    shape, length = (len(targets), targets.max() + 2), targets.shape[1]

    def overlap(weights: np.ndarray) -> np.ndarray:
        values = (weights / np.linalg.norm(weights))[places].astype(np.float32)
        x = scipy.sparse.csr_array((values, (rows, targets[rows, places])), shape)
        return (x @ x.T).toarray()

    shared = overlap(np.ones(length))
    return [shared, overlap(length - np.arange(length)), np.exp(3 * (shared - 1))]


def _held_out_scores(kernel: np.ndarray, members: np.ndarray, folds: list[Any]) -> np.ndarray:
    scores = np.empty(members.shape)
    for train, test in folds:
        ridged = kernel[np.ix_(train, train)] + np.eye(len(train), dtype=np.float32)
        centred = (members[train] - members[train].mean(axis=0)).astype(np.float32)
        weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(ridged), centred)
        scores[test] = kernel[np.ix_(test, train)] @ weights
    return scores
