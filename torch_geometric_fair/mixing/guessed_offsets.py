"""Offsets for the lists of new people, whose groups can only be guessed from their history.

Such a list leaves out the history, which tells on its owner however clean their vector is. So each
target's score rises or falls with the guess, until the guess is the same, on average, among those
who are shown the target as among everyone.
"""

import warnings

import numpy as np
import scipy.sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.contrasts import Contrasts
from torch_geometric_fair.metrics.links.top_targets import Lists
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.lists import Candidates
from torch_geometric_fair.utils.errors import InputError, RemovalWarning
from torch_geometric_fair.utils.pairs import Pairs

_MOST_GUESSES, _ROUNDS = 16, 20
_RIDGE, _TOLERANCE, _FOLDS, _SURE = 2.0, 1e-3, 5, 3.5  # the last is in standard errors
_STEP = 0.1  # as a share of the range of the candidates' scores
_PRIOR = 10  # showings of a target, in which it is taken to favour no guess


def guesser(histories: Pairs, attributes: list[Attribute]) -> tuple[np.ndarray, np.ndarray]:
    """Weights for ``guesses_from``, and these sources' guesses by fits that left them out.

    The guesses are uncorrelated, with a variance of 1. Evening one out costs quality, so there is
    none that is no better than chance.
    """
    known = any_known(attributes)
    try:
        with warnings.catch_warnings(action="ignore", category=RemovalWarning):
            columns = Contrasts(attributes).columns(known.nonzero()[:, 0]).numpy()
    except InputError:  # these sources are too few, or all of one class
        return np.zeros((histories.shape[1] + 1, 0)), np.zeros((histories.shape[0], 0))
    x, columns = normalize(histories)[known.numpy()], geometry.orthonormal(columns)
    ridge = Ridge(_RIDGE, solver="lsqr", tol=_TOLERANCE)
    held_out = cross_val_predict(ridge, x, columns, cv=_FOLDS).reshape(columns.shape)
    variances, axes = geometry.axes(held_out)
    white, mean = axes / np.sqrt(variances), held_out.mean(axis=0)
    correlations = ((held_out - mean) @ white * (columns @ axes)).mean(axis=0)
    white = white[:, correlations > _SURE / np.sqrt(len(columns))][:, :_MOST_GUESSES]
    ridge.fit(x, columns)
    weights = np.vstack([np.atleast_2d(ridge.coef_).T, ridge.intercept_ - mean]) @ white
    guesses = guesses_from(histories, weights)
    guesses[known.numpy()] = (held_out - mean) @ white
    return weights.astype(np.float32), guesses


def guesses_from(histories: Pairs, weights: np.ndarray) -> np.ndarray:
    """``weights`` have a row for each target, and a last one that every guess gets."""
    return (normalize(histories) @ weights[:-1] + weights[-1]).astype(np.float32)


def evening_offsets(lists: Lists, guesses: np.ndarray, k: int, width: int) -> np.ndarray:
    """``[guesses, width]``: a source's scores gain its guesses times these. Early places in a
    list of ``k`` count more. The part of a target's lean that may be chance stays, since evening it
    out among these sources would make it lean among others."""
    candidates = Candidates(lists, np.linspace(1.3, 0.7, k))
    offsets, targets = np.zeros((guesses.shape[1], width), np.float32), candidates.targets
    shape, starts = (len(targets), width), k * np.arange(len(targets) + 1)
    goals = None
    for _ in range(_ROUNDS):
        gains = sum(g[:, None] * row[targets] for g, row in zip(guesses.T, offsets, strict=True))
        shown, worths = candidates.shown(np.asarray(gains))
        exposure = scipy.sparse.csr_array((worths.ravel(), shown.ravel(), starts), shape)
        leans, counts = guesses.T @ exposure, exposure.sum(axis=0)
        goals = _by_chance(leans, counts) if goals is None else goals
        offsets -= _STEP * candidates.range * (leans - goals) / (counts + _PRIOR)
    return offsets


def _by_chance(leans: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """By empirical Bayes. A lean is a sum of so many guesses, so by chance that is its variance."""
    variances = (leans**2 - counts).sum(axis=1, keepdims=True) / max((counts**2).sum(), 1)
    return leans / (1 + variances.clip(min=0) * counts)
