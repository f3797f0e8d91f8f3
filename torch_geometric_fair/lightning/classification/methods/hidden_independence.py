from typing import Any

import torch
from torch import Tensor

from torch_geometric_fair.lightning.classification.methods.fair_method import FairMethod, Step
from torch_geometric_fair.lightning.core.penalty_watch import may_be_held_out
from torch_geometric_fair.metadata.attributes import check_length
from torch_geometric_fair.nn import IndependencePenalty


class HiddenIndependence(FairMethod):
    """The independence penalty on the encoder's output, over a batch's seed nodes. Some of the
    validation nodes are left out, so that they can stand for new people."""

    def __init__(self, independence: IndependencePenalty) -> None:
        super().__init__()
        self.independence = independence
        self._spared = may_be_held_out(independence, 0.4, 4000)

    def penalty(self, step: Step) -> Tensor:
        hidden, store = step.output.hidden, step.store
        if "batch_size" in store or "val_mask" not in store:
            n_id = store.get("n_id")
            return self.independence(hidden, None if n_id is None else n_id[: len(hidden)])
        nodes, is_held = self.held_out(store, (store.val_mask.flatten() > 0) & (step.targets < 0))
        return self.independence(hidden[~is_held], nodes[~is_held])

    def held_out(self, store: Any, is_validated: Tensor) -> tuple[Tensor, Tensor]:
        """The seed nodes, and which of them the penalty never sees."""
        size, device = len(is_validated), is_validated.device
        if "n_id" not in store:
            check_length(self.independence.attributes, store.num_nodes, "the graph")
        nodes = store.get("n_id", torch.arange(size, device=device))[:size]
        if "batch_size" in store:  # a sampler's training batches have other seeds
            return nodes, is_validated
        return nodes, is_validated & self._spared.to(device)[nodes]
