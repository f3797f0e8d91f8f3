"""Columns that the embeddings are meant to hold, so that the audit asks what they reveal beyond."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from torch_geometric_fair.metadata.attributes import Attribute, Metadata, as_attributes
from torch_geometric_fair.utils.errors import InputError

_MAX_FEATURES = 64
# What a number tells within a bin counts as a leak, so bins are as narrow as comparing allows.
_ROWS_IN_A_BIN = 6


def as_given(given: Metadata, num_nodes: int) -> list[Attribute]:
    if given is None:
        return []
    named = given if isinstance(given, Mapping) else {"given": given}
    columns = [replace(a, name=name) for name, item in named.items() for a in as_attributes(item)]
    for column in columns:
        if len(column.values) != num_nodes:
            raise InputError(f"given has {len(column.values)} rows for {num_nodes} embeddings")
    return columns


def strata_and_features(
    given: list[Attribute], rows: np.ndarray, sampled: int
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the sets of ``rows`` that agree in all columns, and encodes those for the probes.

    Numbers agree within bins that hold a few of the first ``sampled`` rows. Unknown is a value
    here, so that no row escapes the audit.
    """
    classes = [np.nan_to_num(a.values.numpy()[rows], nan=-1) for a in given if a.categorical]
    numbers = [a.values.numpy()[rows] for a in given if not a.categorical]
    shares = [rankdata(np.nan_to_num(each, nan=np.inf)) / (len(rows) + 1) for each in numbers]
    strata = _combinations(classes, len(rows))
    if numbers:
        sizes = np.bincount(strata[:sampled], minlength=strata.max() + 1)[strata]
        bins = np.ceil((sizes / _ROWS_IN_A_BIN) ** (1 / len(numbers)))
        binned = [
            np.where(np.isnan(n), -1, bins * s // 1) for n, s in zip(numbers, shares, strict=True)
        ]
        strata = _combinations([strata, *binned], len(rows))

    marks = [column == value for column in classes for value in _commonest(column)]
    marks = sorted(marks, key=np.var, reverse=True)[:_MAX_FEATURES]
    features = [*(mark - mark.mean() for mark in marks), *(12**0.5 * (s - 0.5) for s in shares)]
    return strata, np.array(features, dtype=np.float32).reshape(-1, len(rows)).T


def _combinations(columns: list[np.ndarray], num_rows: int) -> np.ndarray:
    table = np.stack([np.zeros(num_rows), *columns], axis=1)
    return np.unique(table, axis=0, return_inverse=True)[1].ravel()


def _commonest(column: np.ndarray) -> np.ndarray:
    values, sizes = np.unique(column, return_counts=True)
    return values[np.argsort(-sizes, kind="stable")[: 1 if len(values) == 2 else _MAX_FEATURES]]
