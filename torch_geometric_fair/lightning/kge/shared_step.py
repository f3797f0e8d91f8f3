"""One step of the softmax with shared negatives, by hand, on only the rows in use."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.row_updates import apply_gradients, take_slots
from torch_geometric_fair.kernels.kge import products
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.kge.shared_softmax import SharedBatch, relation_table
from torch_geometric_fair.nn.kge.descriptions import Penalties, describe

_LOWEST_LOGIT = -40  # below the highest. It keeps denormal numbers, which are slow, away.


def shared_step(
    model: Any, optimizer: RowAdagrad, batch: SharedBatch, temperature: float, penalties: Penalties
) -> float:
    """Updates the tables and the optimiser's sums. Returns the summed loss."""
    description, weight, is_complex = (
        describe(model),
        model.node_emb.weight.detach(),
        model.is_complex,
    )
    # The relations are few, so autograd does their part.
    raw = relation_table(model)
    factors = description.factors(raw)
    cubes = (
        penalties.n3
        * batch.tasks.bincount(minlength=len(raw)).float()
        @ description.cubed_relations(raw)
    )
    table, tasks = factors.detach(), batch.tasks.numpy()

    parts = batch.anchors, batch.answers, batch.negatives
    anchors, answers, negatives = (weight.index_select(0, each) for each in parts)
    queries = torch.from_numpy(
        products.products(anchors.numpy(), table.numpy(), tasks, 1, is_complex)
    )
    loss, by_query, by_answer, by_negative = _softmax(
        model, queries, answers, negatives, batch, temperature, description.p_norm is not None
    )
    by_pair, by_relation = table[:0], torch.zeros_like(table)
    if penalties.relation_loss:
        own = np.arange(len(anchors))
        pairs = torch.from_numpy(
            products.products(answers.numpy(), anchors.numpy(), own, -1, is_complex)
        )
        logits = (pairs @ table.T).log_softmax(dim=1)
        loss -= penalties.relation_loss * float(logits[own, tasks].sum())
        slopes = logits.clamp_(min=_LOWEST_LOGIT).exp_()
        slopes[own, tasks] -= 1
        slopes *= penalties.relation_loss
        by_pair, by_relation = slopes @ table, slopes.T @ pairs

    slots = np.full(len(weight), -1, np.int32)
    rows = take_slots(torch.cat(parts[::-1]).numpy(), slots)
    gradients = torch.cat(
        [by_negative, weight.new_zeros(len(rows) - len(negatives), weight.size(1))]
    )
    loss += products.add_gradients(
        (anchors.numpy(), table.numpy(), answers.numpy()),
        (by_query.numpy(), by_answer.numpy(), by_pair.numpy()),
        np.stack([slots[batch.anchors.numpy()], tasks, slots[batch.answers.numpy()]], axis=1),
        gradients.numpy(),
        by_relation.numpy(),
        float(penalties.n3),
        is_complex,
    )
    relations = [model.rel_emb.weight, model.rel_inverse.weight]
    found = torch.autograd.grad((factors * by_relation).sum() + cubes, relations)
    with torch.no_grad():
        for each, gradient in zip(relations, found, strict=True):
            optimizer.update(each, gradient, optimizer.rate(each))
    sums, rate = (
        optimizer.sums(model.node_emb.weight).numpy(),
        optimizer.rate(model.node_emb.weight),
    )
    apply_gradients(weight.numpy(), sums, rate, rows, gradients.numpy(), np.zeros(len(rows)))
    return loss + float(cubes.detach())


def _softmax(
    model: Any,
    queries: Tensor,
    answers: Tensor,
    negatives: Tensor,
    batch: SharedBatch,
    temperature: float,
    by_distance: bool,
) -> tuple[float, Tensor, Tensor, Tensor]:
    """The loss, and its slopes by the queries, the answers and the negatives."""
    scores, own_scores = model.match_all(queries, negatives), model.match(queries, answers)
    odds, own = (
        torch.add(-batch.log_chances, scores, alpha=1 / temperature),
        own_scores / temperature,
    )
    odds[batch.clashes] = -torch.inf
    highest = torch.maximum(odds.amax(dim=1), own)
    odds.sub_(highest[:, None]).clamp_(min=_LOWEST_LOGIT).exp_()
    others, own_odds = odds.sum(dim=1), (own - highest).exp()
    loss = float(((others + own_odds).log() + highest - own).sum())
    scale = 1 / (temperature * (others + own_odds))
    slopes, own_slopes = odds.mul_(scale[:, None]), -others * scale
    if not by_distance:
        by_query = (slopes @ negatives).addcmul_(own_slopes[:, None], answers)
        return loss, by_query, own_slopes[:, None] * queries, slopes.T @ queries
    slopes.div_(scores).neg_()
    by_answer = (queries - answers).mul_((own_slopes / -own_scores.clamp(max=-1e-12))[:, None])
    by_query = (slopes @ negatives).addcmul_(slopes.sum(dim=1)[:, None], queries, value=-1)
    by_negative = (slopes.T @ queries).addcmul_(slopes.sum(dim=0)[:, None], negatives, value=-1)
    return loss, by_query.sub_(by_answer), by_answer, by_negative
