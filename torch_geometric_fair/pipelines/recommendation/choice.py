"""The model, its width, its popularity bias and its blend, by NDCG on validation edges."""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.lightning import LinkPredictorDataModule as Feed
from torch_geometric_fair.lightning.links.smoothed import POPULARITY, SmoothedTable
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.metrics.links.top_targets import best_lists, dot_products
from torch_geometric_fair.pipelines.recommendation import blends
from torch_geometric_fair.pipelines.recommendation.models import (
    LAYERS,
    FreeVectors,
    Model,
    SingularVectors,
    SmoothedVectors,
    with_bias,
)
from torch_geometric_fair.settings.recommend import NARROW
from torch_geometric_fair.utils.pairs import column_lengths, row_lengths, with_loops

_VALIDATED, _LENGTH = 3000, 20
_EXTRA_POPULARITY = 0.0, 0.1, 0.2, 0.3, 0.6, 1.0
_PROMISING = 0.975  # of a table's NDCG, which it must keep when it is smoothed without training


def chosen(
    candidates: list[FreeVectors], feed: Feed, has_bias: bool, least_gain: float | None
) -> tuple[Model, Tensor, float | None]:
    """The best on the feed's validation edges, with its table and its NDCG. The table is made
    narrow unless its width multiplies the NDCG by ``least_gain``."""
    runs, is_validated = [], feed.pairs("val").nnz > 0
    start = candidates[0].start(feed)
    at_start = _ndcg(start, feed, 0) if is_validated and has_bias else 0
    for free in candidates:
        table, ndcg, has_overfitted = free.searched(start, feed, at_start)
        runs.append((ndcg, free, table))
        if not is_validated or not (free.effort.tries_all or has_overfitted):
            break
    ndcg, free, table = max(runs, key=lambda run: run[0])
    if is_validated and at_start > ndcg:
        ndcg, free, table = at_start, SingularVectors.like(free), start
    if least_gain:
        axes = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, : NARROW - has_bias]
        narrow = _ndcg(table @ axes, feed, 0) if is_validated else 0
        if not is_validated or ndcg <= least_gain * narrow:
            ndcg, table, free.width = narrow, table @ axes, axes.size(1)
    if not is_validated or not has_bias:
        return free, table, ndcg if is_validated else None
    ndcg, free.popularity = _with_best_popularity(table, feed, 0)
    with torch.no_grad():
        glimpse = SmoothedTable(table, feed.pairs("train"), LAYERS)()[:, :-1]
    if _with_best_popularity(glimpse, feed, POPULARITY)[0] >= _PROMISING * ndcg:
        other = (smoothed := SmoothedVectors(free)).started(table, feed)
        rival, smoothed.popularity = _with_best_popularity(other, feed, POPULARITY)
        if rival > ndcg:
            return smoothed, other, rival
    return free, table, ndcg


def best_blends(model: Model, table: Tensor, feed: Feed) -> list[blends.Blend]:
    """To be applied one after the other."""
    if not feed.pairs("val").nnz:
        return []
    steps: list[blends.Blend] = [blends.with_history]
    if model.name == "free" and not feed.sides.is_one_sided:  # the others are low-rank copies
        steps.append(blends.with_edges)
    tables = accumulate(steps, lambda so_far, step: step(so_far, feed), initial=table)
    return steps[: np.argmax([_ndcg(each, feed, model.popularity) for each in tables])]


def _with_best_popularity(table: Tensor, feed: Feed, least: float) -> tuple[float, float]:
    """The NDCG rises and then falls, so two steps past the best end the search."""
    found: list[tuple[float, float]] = []
    for extra in _EXTRA_POPULARITY:
        found.append((_ndcg(table, feed, least + extra), least + extra))
        if (best := max(found, key=lambda each: each[0])) not in found[-2:]:
            break
    return best


def _ndcg(table: Tensor, feed: Feed, popularity: float) -> float:
    train, held, sides = feed.pairs("train"), feed.pairs("val"), feed.sides
    rows = np.random.default_rng(0).permutation(np.flatnonzero(row_lengths(held)))[:_VALIDATED]
    sources, targets = (each.numpy() for each in sides.of(sides.by_type(table)))
    bias = popularity * np.log(column_lengths(train).clip(min=1))
    seen = with_loops(train) if sides.is_one_sided else train
    lists = best_lists(dot_products(*with_bias(sources, targets, bias)), rows, seen, _LENGTH)
    return float(source_scores(lists.targets.numpy(), held[rows])[1].mean())
