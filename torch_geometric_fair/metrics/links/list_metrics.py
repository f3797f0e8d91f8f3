"""How good lists are, for whom, and whom they show."""

from typing import Any

import numpy as np

from torch_geometric_fair.metadata.groups import Groups, as_groups
from torch_geometric_fair.metrics.intervals import mean_interval
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, checked_index, contains, row_lengths


def list_metrics(
    lists: Any, edge_index: Any, num_targets: int, groups: Any = None, target_groups: Any = None
) -> dict[str, Any]:
    """Measures lists against held-out edges, overall and for each group.

    ``recall`` and ``ndcg`` are means over the ``sources`` that have a held-out edge, each with a
    ``value`` and the ``low`` and ``high`` end of a 95% interval. ``groups`` has the same three for
    each group. ``coverage`` is the share of the targets that some list holds.

    With ``target_groups``, ``exposure`` has each group's ``share`` of the attention, where place
    :math:`r` gets :math:`1 / \\log_2(r + 1)`, beside its ``neutral`` share of the targets. With
    both kinds of groups, ``same_group`` has the ``share`` of suggestions from the source's own
    group, beside the ``neutral`` one that random lists would have.

    Args:
        lists: ``[num_sources, k]`` targets, best first, as :func:`top_targets` gives them.
        edge_index: The held-out edges, from source to target. For an undirected graph give both
            directions.
        num_targets: How many targets there are.
        groups: Each source's group, as numbers or words. Negative, NaN and ``None`` are unknown.
        target_groups: Each target's group, likewise. On a one-sided graph, ``groups`` again.
    """
    targets = as_lists(lists, num_targets)
    shape = len(targets), num_targets
    held = as_pairs(checked_index("edge_index", edge_index, shape), shape)
    if held.nnz == 0:
        raise InputError("edge_index is empty, so there is nothing to measure the lists against")
    own = None if groups is None else as_groups(groups, "groups", len(targets))
    shown = None if target_groups is None else as_groups(target_groups, "target_groups", shape[1])
    recall, ndcg = source_scores(targets, held)
    found = mean_scores(recall, ndcg) | {"coverage": coverage(targets, num_targets)}
    if own is not None:
        found["groups"] = scores_by_group(recall, ndcg, own)
    if shown is not None:
        found["exposure"] = exposure(targets, dict(shown.members()))
    if own is not None and shown is not None and own.labels and shown.labels:
        found["same_group"] = same_group(targets, own, shown)
    return found


def as_lists(lists: Any, num_targets: int | None = None) -> np.ndarray:
    lists = getattr(lists, "targets", lists)
    targets = np.asarray(lists.cpu() if hasattr(lists, "cpu") else lists)
    if targets.ndim != 2 or targets.size == 0 or targets.dtype.kind not in "iu":
        raise InputError("lists must be a matrix of whole numbers, with a row for each source")
    if targets.min() < -1 or (num_targets is not None and targets.max() >= num_targets):
        raise InputError(f"lists must hold targets from 0 to below num_targets ({num_targets})")
    ordered = np.sort(targets, axis=1)
    if ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
        raise InputError("a list holds the same target twice")
    return targets.astype(np.int64)


def source_scores(targets: np.ndarray, held: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """Each row's recall and NDCG, or NaN if it has no held-out edge."""
    hits, wanted = contains(held, np.arange(len(targets))[:, None], targets), row_lengths(held)
    gains = _attention(targets.shape[1])
    ideal = np.append(np.nan, gains.cumsum())[wanted.clip(max=len(gains))]
    return hits.sum(axis=1) / np.where(wanted > 0, wanted, np.nan), hits @ gains / ideal


def mean_scores(recall: np.ndarray, ndcg: np.ndarray) -> dict[str, Any]:
    counted = ~np.isnan(ndcg)
    return {
        "sources": int(counted.sum()),
        "recall": vars(mean_interval(recall[counted])),
        "ndcg": vars(mean_interval(ndcg[counted])),
    }


def scores_by_group(recall: np.ndarray, ndcg: np.ndarray, groups: Groups) -> dict[Any, Any]:
    members = ((label, rows & ~np.isnan(ndcg)) for label, rows in groups.members())
    return {label: mean_scores(recall[rows], ndcg[rows]) for label, rows in members if rows.any()}


def coverage(targets: np.ndarray, num_targets: int) -> float:
    return len(np.unique(targets[targets >= 0])) / num_targets


def top_share(targets: np.ndarray, num_targets: int) -> float:
    """The share of the attention that goes to the tenth of the targets that gets most."""
    totals = np.sort(_attention_by_target(targets, num_targets))
    return float(totals[-max(num_targets // 10, 1) :].sum() / (totals.sum() or 1))


def exposure(targets: np.ndarray, groups: dict[Any, np.ndarray]) -> dict[Any, dict[str, float]]:
    """Each group is a mask of the targets. Shares are of what goes to the members of any."""
    is_member = np.any(list(groups.values()), axis=0)
    totals = _attention_by_target(targets, is_member.size)
    whole = totals[is_member].sum() or 1
    return {
        label: {
            "share": float(totals[mask].sum() / whole),
            "neutral": float(mask.sum() / is_member.sum()),
        }
        for label, mask in groups.items()
    }


def same_group(targets: np.ndarray, own: Groups, shown: Groups) -> dict[str, float] | None:
    """Over the suggestions where both ends' groups are known; ``None`` if there are none."""
    places = {label: number for number, label in enumerate(shown.labels)}
    absent = len(shown.labels)
    wanted = np.array([places.get(label, absent) for label in own.labels])[own.codes]
    counted = (targets >= 0) & (shown.codes[targets] >= 0) & (own.codes >= 0)[:, None]
    if not counted.any():
        return None
    neutral = np.append(shown.sizes / shown.sizes.sum(), 0)[wanted]
    return {
        "share": float((shown.codes[targets] == wanted[:, None])[counted].mean()),
        "neutral": float(np.average(neutral, weights=counted.sum(axis=1))),
    }


def _attention_by_target(targets: np.ndarray, num_targets: int) -> np.ndarray:
    attention = np.broadcast_to(_attention(targets.shape[1]), targets.shape)[targets >= 0]
    return np.bincount(targets[targets >= 0], attention, num_targets)


def _attention(length: int) -> np.ndarray:
    return 1 / np.log2(np.arange(length) + 2)
