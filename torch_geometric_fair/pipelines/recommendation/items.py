"""Vectors for targets that nobody has rated, and a least exposure for groups of targets."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from torch_geometric_fair.audit.lists.study import ListAuditor
from torch_geometric_fair.inputs.items import Floor
from torch_geometric_fair.metrics.links.list_metrics import exposure
from torch_geometric_fair.metrics.links.offsets import lists_with
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.reporting.report import Report

_MOST_FITTED, _ROUNDS, _HALVINGS, _MARGIN, _PAST_THE_TIE = 20_000, 8, 20, 0.001, 1.001


def with_cold_targets(
    targets: np.ndarray, features: np.ndarray | None, is_liked: np.ndarray, is_cold: np.ndarray
) -> np.ndarray:
    """Fills in, in place, what a ridge regression on the features expects. Marks the targets that
    then have a vector."""
    if features is None:
        return is_liked
    is_described = np.isfinite(features).all(axis=1)
    known, wanted = np.flatnonzero(is_liked & is_described), is_cold & is_described
    if len(known) < 2 or not wanted.any():
        return is_liked
    known = np.random.default_rng(0).permutation(known)[:_MOST_FITTED]
    ridge = RidgeCV(np.logspace(-1, 4, 6)).fit(features[known], targets[known])
    targets[wanted] = ridge.predict(features[wanted]).reshape(-1, targets.shape[1])
    return is_liked | wanted


def bonuses(vectors: Vectors, floors: list[Floor], auditor: ListAuditor) -> np.ndarray:
    """About the least to add to each target's scores for which all lists together meet the floors.
    Lifting one group lowers the others, so it takes turns."""
    total = np.zeros(len(vectors.targets), np.float32)
    for turn in range(_ROUNDS if floors else 0):
        found = shares(lifted(vectors, total), floors, auditor)
        short = [each for each, share in zip(floors, found, strict=True) if share < each.share]
        if not short:
            break
        for floor in short:
            aim = floor.share + _MARGIN * 2**turn
            total += floor.members * _bonus(lifted(vectors, total), floor, aim, auditor)
    return total


def lifted(vectors: Vectors, bonuses: np.ndarray) -> Vectors:
    if not bonuses.any():
        return vectors
    targets = vectors.targets.copy()
    targets[:, -1] += bonuses * vectors.suggestible
    return replace(vectors, targets=targets)


def shares(vectors: Vectors, floors: list[Floor], auditor: ListAuditor) -> list[float]:
    lists = vectors.ranker.lists(np.arange(len(vectors.sources)), auditor.seen, auditor.k)
    return [_share(lists, floor) for floor in floors]


def with_floors(
    report: Report, floors: list[Floor], found: list[list[float]], ndcgs: list[float] | None
) -> Report:
    """``found`` has the shares, and ``ndcgs`` the quality, without the floors and with them."""
    rows: list[Any] = [
        {"group": floor.name, "least": floor.share, "before": before, "after": after}
        for floor, before, after in zip(floors, *found, strict=True)
    ]
    sentences = [
        "Items with {group} get {after:.1%} of the exposure, up from {before:.1%}".format(**row)
        + (
            ", which misses the {least:.1%} asked for.".format(**row)
            if row["after"] < row["least"]
            else "."
        )
        if row["before"] < row["least"] or row["after"] < row["least"]
        else "Items with {group} get {after:.1%} of the exposure without help.".format(**row)
        for row in rows
    ]
    costs = ["The least shares take NDCG from {:.3f} to {:.3f}.".format(*ndcgs)] if ndcgs else []
    cost = dict(zip(("before", "after"), ndcgs, strict=True)) if ndcgs else None
    figures = {"min_exposure": {"groups": rows, "ndcg": cost}}
    return report.extended(sentences=sentences, costs=costs, figures=figures)


def _share(lists: np.ndarray, floor: Floor) -> float:
    return exposure(lists, {"own": floor.members, "all": floor.counted})["own"]["share"]


def _bonus(vectors: Vectors, floor: Floor, aim: float, auditor: ListAuditor) -> float:
    """A list with any bonus is a merge of the best members and the best others."""
    seen = auditor.seen if vectors.withheld is None else auditor.seen + vectors.withheld
    arguments = vectors.offsets, vectors.ranker.tiles, np.arange(len(vectors.sources)), seen
    parts = [
        lists_with(*arguments, auditor.k, vectors.suggestible & mask)
        for mask in (floor.members, ~floor.members)
    ]
    targets, scores = (np.hstack([part[i].numpy() for part in parts]) for i in (0, 1))
    is_member = np.arange(2 * auditor.k) < auditor.k
    low, high = 0.0, float(np.ptp(scores[targets >= 0])) * 1.01 if (targets >= 0).any() else 0.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        order = np.argsort(-(scores + middle * is_member), axis=1, kind="stable")[:, : auditor.k]
        is_enough = _share(np.take_along_axis(targets, order, 1), floor) >= aim
        low, high = (low, middle) if is_enough else (middle, high)
    return high * _PAST_THE_TIE  # right at it, rounding would decide which target is written
