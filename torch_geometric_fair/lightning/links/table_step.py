"""One step of the softmax loss on a table of free vectors, which touches only the rows in use."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.row_updates import apply_gradients, take_slots
from torch_geometric_fair.kernels.links import softmax
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.links.batch import LinkBatch
from torch_geometric_fair.lightning.links.losses import negative_logits
from torch_geometric_fair.lightning.links.sides import Sides


@torch.no_grad()
def table_step(
    weight: Tensor, optimizer: RowAdagrad, sides: Sides, batch: LinkBatch, decay: float
) -> float:
    """Updates the table and the optimiser's sums. Returns the loss, without the decay."""
    table, pointer, degrees = weight.detach().numpy(), batch.pointer.numpy(), batch.pointer.diff()
    sources, negatives = sides.sources[batch.sources], sides.targets[batch.negatives]
    ends = sides.targets[batch.targets].numpy()
    own, others = weight.index_select(0, sources), weight.index_select(0, negatives)
    scores, linked = map(torch.from_numpy, softmax.score_edges(table, own.numpy(), pointer, ends))

    logits = negative_logits(own, others, batch)
    highest = torch.maximum(logits.amax(dim=1), linked)
    # The floor keeps denormal numbers, which are slow, out of the products.
    odds = logits.sub_(highest[:, None]).clamp_(min=-50).exp_()
    total = odds.sum(dim=1) + (linked - highest).exp()
    log_chances = scores - (total.log() + highest).repeat_interleave(degrees)
    masses = torch.zeros(len(own)).index_add_(0, batch.owners, batch.weights)
    slopes = masses.repeat_interleave(degrees) * log_chances.exp() - batch.weights

    slots = np.full(len(table), -1, np.int32)
    rows = take_slots(np.concatenate([sources, negatives, ends]), slots)
    gradients, scale = torch.zeros(len(rows), weight.size(1)), (masses / total)[:, None]
    gradients.index_add_(0, torch.from_numpy(slots[negatives.numpy()]), odds.T @ (scale * own))
    own_gradients = scale * (odds @ others)
    softmax.add_edge_gradients(
        table, own.numpy(), pointer, ends, slopes.numpy(), slots, gradients.numpy(),
        own_gradients.numpy(),
    )  # fmt: skip
    gradients[: len(own)] += own_gradients

    decays = np.bincount(slots[ends], batch.target_decays.numpy(), len(rows))
    decays[: len(own)] += (batch.source_decays * degrees).numpy()
    sums, rate = optimizer.sums(weight).numpy(), optimizer.rate(weight)
    apply_gradients(table, sums, rate, rows, gradients.numpy(), decay * decays)
    return -float(log_chances @ batch.weights)
