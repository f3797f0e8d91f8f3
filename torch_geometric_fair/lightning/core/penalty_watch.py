"""What a module that trains with an independence penalty shows of it."""

import copy
import math
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.metadata.attributes import any_known
from torch_geometric_fair.metrics.probes.quick_leakage import quick_leakage
from torch_geometric_fair.nn import IndependencePenalty

_STEPS_BETWEEN_PROBES = 25  # a probe costs as much as several steps
_FEWEST_NODES = 1000


class PenaltyWatch:
    def __init__(self, penalty: IndependencePenalty, suffix: str = "") -> None:
        self._penalty, self._suffix = penalty, suffix
        self._auc, self._probed_at = math.nan, -math.inf

    def log_step(self, module: pl.LightningModule) -> None:
        penalty = self._penalty
        figures = {"weight": penalty.weight, "dependence": penalty.dependence}
        named = {f"independence_{name}{self._suffix}": each for name, each in figures.items()}
        module.log_dict(named, batch_size=1)

    def log_probe(self, module: pl.LightningModule, z: Tensor, nodes: Tensor) -> None:
        """``z`` has a row for each of ``nodes``, which the penalty never saw."""
        trainer, step = module.trainer, module.global_step
        is_last = trainer.state.fn != "fit" or module.current_epoch + 1 == trainer.max_epochs
        if is_last or not 0 <= step - self._probed_at < _STEPS_BETWEEN_PROBES:
            attributes = [each.select(nodes.cpu()) for each in self._penalty.attributes]
            found = quick_leakage(z.detach().flatten(1).cpu(), attributes, self._penalty.seed)
            self._auc, self._probed_at = found.get("probe_auc", math.nan), step
        module.log(f"val_probe_auc{self._suffix}", self._auc, batch_size=1, sync_dist=True)


def may_be_held_out(penalty: IndependencePenalty, share: float, most: int) -> Tensor:
    """A mask of known nodes. A small graph can spare none, and too few would say nothing."""
    known = any_known(penalty.attributes)
    count = min(int(share * known.sum()), most) if known.sum() >= _FEWEST_NODES else 0
    drawn = np.random.default_rng(penalty.seed).permutation(np.flatnonzero(known))[:count]
    return torch.zeros_like(known).index_fill(0, torch.from_numpy(drawn), True)


def with_mixed_features(graph: Any, penalty: IndependencePenalty) -> Any:
    """Only a ``Data`` with features and edges changes."""
    edges = graph.get("edge_index", graph.get("adj_t")) if isinstance(graph, Data) else None
    if edges is None or graph.x is None:
        return graph
    graph = copy.copy(graph)
    graph.x = penalty.mix(graph.x, edges, graph.get("n_id"))
    return graph
