"""A probe that reads a source's group from its list."""

from collections import defaultdict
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
_PRIOR = 10  # showings of a target, in which it is taken to favour no group


def list_leakage(lists: Any, groups: Any, *, seed: int = 0) -> dict[str, float]:
    """The AUC at which a probe reads a source's group from its list: a ``value``, and the ``low``
    and ``high`` end of a 95% interval. With more than two groups it is their mean.

    A score below 0.5 counts as its mirror image. Lists leave out what a source has seen, which
    alone tells on it, so even most-popular lists score over 0.5.

    The probe is the best of three kernel ridge classifiers in five folds, on up to 2,500 sources.
    One is linear in which targets a list holds, one in their places, and one compares whole lists.
    With more sources, a fourth counts how often each group is shown each target, in all lists.

    Args:
        lists: ``[num_sources, k]`` targets, as :func:`top_targets` gives them.
        groups: Each source's group, as numbers or words. Unknown ones are left out, and so are
            groups of fewer than 10 or beyond the 30 largest.
        seed: The seed of the sample and the folds.
    """
    targets = as_lists(lists)
    found = read_by_group(targets, as_groups(groups, "groups", len(targets)).codes, seed).get(None)
    if found is None:
        raise InputError(f"the probe needs two groups of at least {FEWEST_MEMBERS} people")
    return vars(found)


def read_by_group(targets: np.ndarray, codes: np.ndarray, seed: int) -> dict[int | None, Estimate]:
    """The mean under ``None``, and of three groups or more, each against the rest."""
    known = np.random.default_rng(seed).permutation(np.flatnonzero(codes >= 0))
    sizes = np.bincount(codes[known[:_MOST_ROWS]])
    probed = np.argsort(-sizes, kind="stable")[: min((sizes >= FEWEST_MEMBERS).sum(), _MOST_GROUPS)]
    if len(probed) < 2:
        return {}
    known = known[np.isin(codes[known], probed)]
    rows = known[: sizes[probed].sum()]
    everyone = codes[known, None] == probed[: 1 if len(probed) == 2 else None]
    members, folds = everyone[: len(rows)], list(StratifiedKFold(_FOLDS).split(rows, codes[rows]))
    readings = [
        (_held_out_scores(each, members, folds), members) for each in _kernels(targets[rows])
    ]
    if len(known) > len(rows):  # in a large catalogue, a sample's lists hardly overlap
        readings.append((_votes_of_all(targets[known], everyone), everyone))
    estimates: dict[int | None, list[Estimate]] = defaultdict(list)
    rate = (1 - CONFIDENCE) / len(readings)
    for scores, truth in readings:
        aucs, influences = zip(*map(auc_with_influence, scores.T, truth.T), strict=True)
        mean = float(np.mean(aucs)), np.mean(influences, axis=0)
        estimates[None].append(_folded(*mean, sizes[probed].min(), rate))
        for code, *each in zip(probed, aucs, influences, strict=True) if len(probed) > 2 else ():
            estimates[code].append(_folded(each[0], each[1], sizes[code], rate / len(probed)))
    return {code: max(found, key=lambda each: each.value) for code, found in estimates.items()}


def _votes_of_all(targets: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each target of a list votes for the groups that the other folds are shown it in."""
    rows, places = np.nonzero(targets >= 0)
    shape = len(targets), targets.max() + 2
    x = scipy.sparse.csr_array((np.ones(len(rows)), (rows, targets[rows, places])), shape)
    scores, folds = np.empty(members.shape), np.arange(len(targets)) % _FOLDS
    for is_held in (folds == fold for fold in range(_FOLDS)):
        taught, own = x[~is_held], members[~is_held]
        votes = taught.T @ (own - own.mean(axis=0)) / (taught.sum(axis=0)[:, None] + _PRIOR)
        scores[is_held] = x[is_held] @ votes
    return scores


def _folded(auc: float, influence: np.ndarray, smallest: int, error_rate: float) -> Estimate:
    # Doubled, since cross-validation uses each row for learning and for scoring.
    variance = 2 * np.square(influence).sum()
    return share_interval(0.5 + abs(auc - 0.5), variance, int(smallest), z_score(error_rate))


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
