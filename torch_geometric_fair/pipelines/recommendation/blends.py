"""Averages of a trained table and a simpler model, which have less noise than either."""

from collections.abc import Callable

import torch
from torch import Tensor

from torch_geometric_fair.lightning import LinkPredictorDataModule as Feed
from torch_geometric_fair.nn.embedding.fold_in import fitted_map, summaries

Blend = Callable[[Tensor, Feed], Tensor]


def with_history(table: Tensor, feed: Feed) -> Tensor:
    """Each source halfway to where its targets alone would put it."""
    sources, targets = (each.numpy() for each in feed.sides.of(feed.sides.by_type(table)))
    inputs = summaries(feed.weighted_train, targets)
    halfway = (sources + inputs @ fitted_map(inputs, sources)) / 2
    return table.index_put((feed.sides.sources,), torch.from_numpy(halfway).to(table))


def with_edges(table: Tensor, feed: Feed) -> Tensor:
    """On two sides, the scores also gain a low-rank copy of the edges, at the same width."""
    sources, targets = feed.sides.of(feed.sides.by_type(table))
    edges, width = feed.weighted_train, table.size(1)
    basis = torch.linalg.qr(torch.from_numpy(edges.T @ (edges @ targets.numpy())).float()).Q
    sides = (sources, torch.from_numpy(edges @ basis.numpy()).float()), (targets, basis)
    left, right = (torch.linalg.qr(torch.hstack(each)) for each in sides)
    u, values, v = torch.linalg.svd(left.R @ right.R.T, full_matrices=False)
    kept = (torch.cat([left.Q @ u, right.Q @ v.T]) * values.sqrt())[:, :width]
    return torch.nn.functional.pad(kept, (0, width - kept.size(1)))
