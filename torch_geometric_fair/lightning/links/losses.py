"""The losses of a batch, summed over its edges. They define what the fused step must do."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import scatter

from torch_geometric_fair.lightning.links.batch import LinkBatch


def negative_logits(own: Tensor, negatives: Tensor, batch: LinkBatch) -> Tensor:
    """With the log-Q correction, so that a sample's exponentials add up to those of all targets."""
    logits = (own @ negatives.T).float() - batch.log_chances
    return logits.index_put_(tuple(batch.clashes), logits.new_tensor(-1e30))


def softmax_loss(own: Tensor, targets: Tensor, batch: LinkBatch) -> Tensor:
    """Each edge against all its source's edges and the shared negatives."""
    owners, scores = batch.owners, _edge_scores(own, targets, batch.targets, batch.owners)
    highest = scatter(scores.detach(), owners, dim_size=len(own), reduce="max")
    linked = scatter((scores - highest[owners]).exp(), owners, dim_size=len(own)).log() + highest
    others = negative_logits(own, targets[batch.negatives], batch).logsumexp(dim=1)
    return ((torch.logaddexp(linked, others)[owners] - scores) * batch.weights).sum()


def bpr_loss(own: Tensor, targets: Tensor, batch: LinkBatch) -> Tensor:
    """Each edge against one unlinked target."""
    linked, other = (
        _edge_scores(own, targets, ends.clamp(min=0), batch.owners)
        for ends in (batch.targets, batch.negatives)
    )
    return (F.softplus(other - linked) * batch.weights * (batch.negatives >= 0)).sum()


def squared_norms(own: Tensor, targets: Tensor, batch: LinkBatch) -> Tensor:
    of_sources = own.square().sum(dim=1) * batch.source_decays * batch.pointer.diff()
    of_targets = targets.square().sum(dim=1).index_select(0, batch.targets) * batch.target_decays
    return of_sources.sum() + of_targets.sum()


def _edge_scores(own: Tensor, targets: Tensor, ends: Tensor, owners: Tensor) -> Tensor:
    return (own.index_select(0, owners) * targets.index_select(0, ends)).sum(dim=1).float()


LOSSES = {"softmax": softmax_loss, "bpr": bpr_loss}
