"""The training loss of any ``KGEModel``, for autograd."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_geometric_fair.kernels.kge.negatives import Groups
from torch_geometric_fair.nn.kge.descriptions import describe


@dataclass(frozen=True)
class Objective:
    loss: str
    margin: float
    temperature: float
    weight_decay: float

    def __call__(self, model: Any, groups: Groups, device: torch.device) -> Tensor:
        """The sum over the groups' triples."""
        pointer, relations, at_head, negatives, anchors, answers, is_true = (
            torch.from_numpy(array).to(device) for array in groups
        )
        group = torch.repeat_interleave(pointer.diff())
        relation, anchors, answers = relations[group], anchors.long(), answers.long()
        candidates = torch.cat([answers[:, None], negatives[group]], dim=1)
        description = describe(model)
        scores = description.candidate_scores(
            anchors[:, None], relation[:, None], candidates, at_head[group, None]
        )
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        total = self._ranking_loss(scores[:, 0], scores[:, 1:], is_true).sum()
        if self.weight_decay:
            for names, index in (
                (description.entity_tables, torch.cat([anchors, answers])),
                (description.relation_tables, relation),
            ):
                for table in description.tables(names):
                    total = total + self.weight_decay / 2 * table(index).square().sum()
        return total

    def _ranking_loss(self, own: Tensor, others: Tensor, is_true: Tensor) -> Tensor:
        if self.loss == "margin":
            return (F.relu(self.margin - own[:, None] + others) * ~is_true).mean(dim=1)
        logits = (others / self.temperature).masked_fill(is_true, -torch.inf)
        if self.loss == "softmax":
            return -torch.cat([own[:, None] / self.temperature, logits], dim=1).log_softmax(1)[:, 0]
        weights = logits.detach().softmax(dim=1).masked_fill(is_true, 0)
        return F.softplus(-own - self.margin) + (weights * F.softplus(others + self.margin)).sum(1)
