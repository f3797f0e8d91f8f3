import copy
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.lightning.core.base_module import rank_and_world_size
from torch_geometric_fair.lightning.core.both_packages import LightningDataModule
from torch_geometric_fair.lightning.core.step_stream import Steps, StepStream, no_validation
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.neighbour_sampler import NeighbourSampler


class NodeClassifierDataModule(LightningDataModule):
    """Feeds one graph to a :class:`NodeClassifierModule`, whole or in sampled mini-batches.

    Args:
        data: A graph with ``y`` and ``train_mask``, and perhaps ``val_mask`` and ``test_mask``.
        batch_size: Seed nodes in a batch, at most, for each process. ``None`` is the whole graph,
            which is the only choice for a ``HeteroData``; sample that with PyG's loaders.
        num_neighbors: How many neighbours to draw for a node at each hop; -1 takes all. Outside
            training the draw is the same every time.
        seed: The seed of the batches.
    """

    def __init__(
        self,
        data: Data | HeteroData,
        batch_size: int | None = None,
        num_neighbors: Sequence[int] | None = None,
        *,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_at_least(0, seed=seed)
        if (batch_size is None) != (num_neighbors is None):
            raise InputError("batch_size and num_neighbors go together")
        if batch_size is not None:
            check_at_least(1, batch_size=batch_size)
            for limit in num_neighbors or ():
                check_at_least(-1, num_neighbors=limit)
            if isinstance(data, HeteroData):
                raise InputError(
                    "for mini-batches of a HeteroData, pass PyG's loaders to the Trainer"
                )
        self.data = data
        self.batch_size = batch_size
        self.num_neighbors = num_neighbors
        self.seed = seed

    def train_dataloader(self) -> Steps | StepStream:
        if self.batch_size is None:
            return self._fixed("train_mask")
        nodes = self._nodes("train_mask")

        def plan_epoch(epoch: int) -> Callable[[int], Data]:
            order = np.random.default_rng([self.seed, epoch]).permutation(nodes)
            return self._plan(order, epoch + 1)

        return StepStream(self.trainer, self._num_steps(nodes), plan_epoch)

    def val_dataloader(self) -> Steps | list[Data]:
        return self._fixed("val_mask") if "val_mask" in self.data else no_validation()

    def test_dataloader(self) -> Steps:
        return self._fixed("test_mask")

    def predict_dataloader(self) -> Steps:
        """All nodes, in order within a process. Projections are calibrated on these batches."""
        return self._fixed(None)

    @cached_property
    def _sampler(self) -> NeighbourSampler:
        return NeighbourSampler(self.data, self.num_neighbors or ())

    def _fixed(self, mask: str | None) -> Steps:
        if self.batch_size is None:
            return Steps(1, lambda step: copy.copy(self.data))
        nodes = self._nodes(mask)
        return Steps(self._num_steps(nodes), self._plan(nodes, 0))

    def _nodes(self, mask: str | None) -> np.ndarray:
        if mask is None:
            return np.arange(self.data.num_nodes)
        if mask not in self.data or not self.data[mask].any():
            raise InputError(f"the graph has no {mask}, or it selects no node")
        return np.flatnonzero(self.data[mask].cpu().numpy())

    def _num_steps(self, nodes: np.ndarray) -> int:
        assert self.batch_size is not None
        return -(-len(nodes) // (self.batch_size * rank_and_world_size(self.trainer)[1]))

    def _plan(self, nodes: np.ndarray, stream: int) -> Callable[[int], Data]:
        """Steps of equal size, which the processes share with no node repeated."""
        rank, ranks = rank_and_world_size(self.trainer)
        steps = np.array_split(nodes, self._num_steps(nodes))
        return lambda step: self._sampler(
            steps[step][rank::ranks].copy(), np.random.default_rng([self.seed, stream, step, rank])
        )
