import copy
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.lightning.core.base_module import rank_and_world_size
from torch_geometric_fair.lightning.core.both_packages import LightningDataModule
from torch_geometric_fair.lightning.core.step_stream import Steps, StepStream, no_validation
from torch_geometric_fair.lightning.links.batch import NUM_NEGATIVES, BatchMaker, LinkBatch
from torch_geometric_fair.lightning.links.sides import EdgeType, Sides, edge_stores
from torch_geometric_fair.lightning.links.split import hold_out, without_pairs
from torch_geometric_fair.utils.checks import check_at_least, check_choice, check_fraction
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.lazy import lazy_property
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, latest_of_each, row_lengths

Split = Literal["train", "val", "test"]

_STEPS, _SMALLEST_BATCH, _LARGEST_BATCH = 64, 128, 1024


class LinkPredictorDataModule(LightningDataModule):
    """Splits a graph's links, and feeds them to a :class:`LinkPredictorModule`.

    A repeated link counts once. Links within one set of nodes have no direction, and no loops.
    The encoder always gets the graph without the held-out pairs, in both directions and under
    every edge type between the two sides, so they never pass messages.

    Args:
        data: The graph, with all its edges.
        edge_type: The links to predict, in a ``HeteroData`` that has several kinds.
        target_mask: For a ``Data`` with two sides, the boolean node attribute that marks the
            targets. Each side is then numbered from 0, in the order of the nodes.
        num_val: The share of the links that is held out for validation.
        num_test: Likewise, for the test.
        time_attr: An edge attribute. The test then gets the latest links, and validation those
            before. Otherwise the split is random, and leaves each node a training link.
        weight_attr: An edge attribute above 0, such as a count or a rating. A link counts in the
            loss in proportion to log(1 + its weight / the median weight).
        transform: Applied anew in each epoch to the graph that passes messages in training, as
            :class:`FairDrop` needs.
        batch_size: Sources in a step, for each process. Each brings all its training links. The
            default is 128, and up to 1,024 on a large graph.
        num_negatives: Targets that a step's sources share, for the softmax loss.
        seed: The seed of the split and the batches.
    """

    _confidence: Pairs | None = None

    def __init__(
        self,
        data: Data | HeteroData,
        edge_type: EdgeType | None = None,
        *,
        target_mask: str | None = None,
        num_val: float = 0.1,
        num_test: float = 0.1,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        batch_size: int | None = None,
        num_negatives: int = NUM_NEGATIVES,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_fraction(num_val=num_val, num_test=num_test)
        check_at_least(1, batch_size=1 if batch_size is None else batch_size)
        check_at_least(1, num_negatives=num_negatives)
        check_at_least(0, seed=seed)
        if num_val + num_test >= 1:
            raise InputError("num_val and num_test leave no link to train on")
        self.data, self.transform, self.seed = data, transform, seed
        self.sides = sides = Sides(data, edge_type, target_mask)
        usual = min(max(sides.shape[0] // _STEPS, _SMALLEST_BATCH), _LARGEST_BATCH)
        self.batch_size = batch_size or usual

        index, times, places = self._links(time_attr)
        if weight_attr is not None:
            self._confidence = self._confidence_in(weight_attr, index, places)
        generator, self._index = np.random.default_rng(seed), {}
        for split, share in (("test", num_test), ("val", num_val / (1 - num_test))):
            held = hold_out(index, share, generator, sides.is_one_sided, times)
            self._index[split], index = index[:, held], index[:, ~held] if share else index
            times = None if times is None else times[~held]
        self._num_negatives = num_negatives
        self._use(self._index | {"train": index})

    def _use(self, index: dict[str, np.ndarray]) -> None:
        sides, self._index = self.sides, index
        self._pairs = {k: as_pairs(v, sides.shape, sides.is_one_sided) for k, v in index.items()}
        train = self._pairs["train"]
        self.weighted_train = train if self._confidence is None else train * self._confidence
        self._make_batch = BatchMaker(
            self.weighted_train, self.excludes_itself, self._num_negatives
        )

    @property
    def excludes_itself(self) -> bool:
        """Whether source i and target i are one node, which is then no negative to itself."""
        return self.sides.is_one_sided

    def rebatch(self, batch_size: int, num_negatives: int) -> None:
        """Changes the steps of later fits, and keeps the split.

        Args:
            batch_size: Sources in a step.
            num_negatives: Targets that they share.
        """
        check_at_least(1, batch_size=batch_size, num_negatives=num_negatives)
        self.batch_size, self._num_negatives = batch_size, num_negatives
        self._use(self._index)

    def edges(self, split: Split) -> Tensor:
        """A split's links, from source to target. Those within one side come in both directions.

        Args:
            split: ``'train'``, ``'val'`` or ``'test'``.
        """
        return torch.from_numpy(np.stack(self.pairs(split).tocoo().coords)).long()

    def pairs(self, split: Split) -> Pairs:
        """The same as :meth:`edges`, as a SciPy matrix with a row for each source.

        Args:
            split: ``'train'``, ``'val'`` or ``'test'``.
        """
        check_choice(self._pairs, split=split)
        return self._pairs[split]

    @lazy_property
    def graph(self) -> Data | HeteroData:
        """What the encoder sees: ``data`` without the held-out pairs."""
        return without_pairs(self.data, self.sides, self._pairs["val"] + self._pairs["test"])

    def train_dataloader(self) -> StepStream:
        sources = np.flatnonzero(row_lengths(self._pairs["train"]))
        rank, ranks = rank_and_world_size(self.trainer)
        num_steps = -(-len(sources) // (self.batch_size * ranks))
        shares = getattr(self._module, "loss", "softmax") == "softmax"

        def plan_epoch(epoch: int) -> Callable[[int], LinkBatch]:
            order = np.random.default_rng([self.seed, epoch]).permutation(sources)
            steps, graph = np.array_split(order, num_steps), self._graph_for_module()
            if self.transform is not None and graph is not None:
                with torch.random.fork_rng([]):  # so that a run resumes, and processes agree
                    torch.default_generator.manual_seed(self.seed * 2**20 + epoch)
                    graph = self.transform(graph)

            def batch_at(step: int) -> LinkBatch:
                generator = np.random.default_rng([self.seed, epoch, step, rank])
                own = steps[step][rank::ranks]
                return self._make_batch(copy.copy(graph), own, shares, generator)

            return batch_at

        return StepStream(self.trainer, num_steps, plan_epoch)

    def val_dataloader(self) -> Steps | list[Any]:
        return self._whole() if self._pairs["val"].nnz else no_validation()

    def test_dataloader(self) -> Steps:
        if self._pairs["test"].nnz == 0:
            raise InputError("no link is held out for the test; raise num_test")
        return self._whole()

    def predict_dataloader(self) -> Steps:
        return self._whole()

    @property
    def _module(self) -> Any:
        return self.trainer and self.trainer.lightning_module

    def _graph_for_module(self) -> Data | HeteroData | None:
        return copy.copy(self.graph) if getattr(self._module, "reads_graph", True) else None

    def _whole(self) -> Steps:
        return Steps(1, lambda step: {"graph": self._graph_for_module()})

    def _edge_numbers(self, name: str) -> np.ndarray:
        store = edge_stores(self.data)[self.sides.edge_type]
        values = torch.as_tensor(store.get(name, ())).detach().cpu().numpy()
        if values.shape != store.edge_index.shape[1:] or not np.isfinite(values).all():
            raise InputError(f"the graph has no {name!r} with a number for each edge")
        return values

    def _confidence_in(self, name: str, index: np.ndarray, places: np.ndarray) -> Pairs:
        weights = self._edge_numbers(name).astype(float)
        if weights.min() <= 0:
            raise InputError(f"{name!r} must be above 0; leave out the edges that mean dislike")
        logs = np.log(weights[places])
        logs = np.logaddexp(0, logs - np.median(logs)).clip(min=1e-6)
        found = Pairs(((logs / logs.mean()).astype(np.float32), tuple(index)), self.sides.shape)
        return found + found.T if self.sides.is_one_sided else found

    def _links(self, time_attr: str | None) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """The distinct links, each with the time and the place at which it first appeared."""
        sides = self.sides
        store = edge_stores(self.data)[sides.edge_type]
        index, times = sides.pairs_in(store, sides.edge_type, backwards=False), None
        if sides.is_one_sided:
            index = np.where(index[0] == index[1], -1, np.sort(index, axis=0))
        elif sides.edge_type is None:
            index = np.where(index.min(axis=0) >= 0, index, sides.pairs_in(store, None, True))
        if time_attr is not None:
            times = np.unique(self._edge_numbers(time_attr), return_inverse=True)[1]
        kept = np.flatnonzero(index.min(axis=0) >= 0)
        if len(kept) == 0:
            raise InputError("the graph has no link between a source and another target")
        order = None if times is None else -times[kept]
        kept = kept[latest_of_each(index[:, kept], sides.shape[1], order)]
        return index[:, kept], None if times is None else times[kept], kept
