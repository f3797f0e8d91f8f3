from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import get_args

import numpy as np
from torch import Tensor

from torch_geometric_fair.datasets.knowledge_graph import KnowledgeGraph
from torch_geometric_fair.kernels.kge.known_answers import KnownAnswers
from torch_geometric_fair.kernels.kge.negatives import NegativeSampler
from torch_geometric_fair.lightning.core.base_module import rank_and_world_size
from torch_geometric_fair.lightning.core.both_packages import LightningDataModule
from torch_geometric_fair.lightning.core.step_stream import Steps, StepStream, no_validation
from torch_geometric_fair.lightning.kge.batch import RankingBatch, TrainingBatch
from torch_geometric_fair.lightning.kge.kge_module import KGEModule
from torch_geometric_fair.lightning.kge.shared_softmax import SharedSampler
from torch_geometric_fair.settings.kge import VALID_TRIPLES, KGESettings, Sampling
from torch_geometric_fair.utils.checks import check_at_least, check_choice
from torch_geometric_fair.utils.errors import InputError

_KERNEL_TRIPLES_PER_STEP = 65536
_FEWEST_STEPS = 32  # of autograd in an epoch, so that a small graph gets enough updates


class KGEDataModule(LightningDataModule):
    """Feeds a knowledge graph's triples, with negatives, to a :class:`KGEModule`.

    In an epoch each triple has its head or its tail replaced. A negative that makes a training
    triple does not count.

    Args:
        graph: The triples. :meth:`KnowledgeGraph.split` makes validation and test sets.
        num_negatives: Negatives for each triple.
        sampling: ``'uniform'`` tosses a fair coin for the side. ``'bernoulli'`` favours the side
            with fewer true answers (Wang et al., 2014). ``'typed'`` draws only entities that
            training shows on that side of the relation.
        group_size: How many triples of one relation share their negatives. 1 gives each its own,
            and is slower.
        batch_size: Triples in an autograd step, about, for each process; fewer on a small graph.
            The kernel updates group by group.
        max_valid_triples: Validation during training ranks a fixed sample of this size.
        shared_negatives: For our ``ComplEx``, ``DistMult`` and ``RotatE`` with the softmax loss, a
            whole batch shares this many negatives, and the first three settings do not apply.
        seed: The seed of the order and of the negatives.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        num_negatives: int = KGESettings.negatives,
        sampling: Sampling = KGESettings.sampling,
        *,
        group_size: int = 4,
        batch_size: int = 1024,
        max_valid_triples: int = VALID_TRIPLES,
        shared_negatives: int = 512,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(graph, KnowledgeGraph):
            raise InputError(
                f"graph must be a KnowledgeGraph, got {type(graph).__name__}; "
                "use KnowledgeGraph.from_pyg or KnowledgeGraph.from_files"
            )
        check_at_least(
            1,
            num_negatives=num_negatives,
            group_size=group_size,
            batch_size=batch_size,
            max_valid_triples=max_valid_triples,
            shared_negatives=shared_negatives,
        )
        check_at_least(0, seed=seed)
        check_choice(get_args(Sampling), sampling=sampling)
        self.graph = replace(graph)  # checks the indices again, since the kernel does not
        self.num_negatives = num_negatives
        self.sampling = sampling
        self.group_size = group_size
        self.batch_size = batch_size
        self.max_valid_triples = max_valid_triples
        self.shared_negatives = shared_negatives
        self.seed = seed

    def setup(self, stage: str) -> None:
        module, graph = self._module, self.graph
        if module is None:
            return
        sizes = module.model.num_nodes, module.model.num_relations
        if sizes != (graph.num_nodes, graph.num_relations):
            raise InputError(
                f"the model has {sizes[0]} entities and {sizes[1]} relations, but the graph has "
                f"{graph.num_nodes} and {graph.num_relations}"
            )

    def train_dataloader(self) -> StepStream:
        count, (rank, ranks) = len(self.graph.train), rank_and_world_size(self.trainer)
        steps = max(
            -(-count // (self.batch_size * ranks)), min(_FEWEST_STEPS, count // self.group_size)
        )
        if self._module is not None and self._module.uses_kernel:
            steps = -(-count // _KERNEL_TRIPLES_PER_STEP)

        if self._module is not None and self._module.shares_negatives:
            sizes = self.graph.num_nodes, self.graph.num_relations, self.shared_negatives
            shared, share = (
                SharedSampler(self.graph.train.numpy(), *sizes),
                slice(rank, None, ranks),
            )
            plan = partial(shared.plan, self.seed, steps=steps, share=share)
            return StepStream(self.trainer, steps, plan)

        def plan_epoch(number: int) -> Callable[[int], TrainingBatch]:
            epoch = self._sampler.plan(self.seed, number)
            parts = np.array_split(np.arange(len(epoch.starts)), steps)
            return lambda step: TrainingBatch(self._sampler, epoch, parts[step][rank::ranks].copy())

        return StepStream(self.trainer, steps, plan_epoch)

    def val_dataloader(self) -> Steps | list[RankingBatch]:
        valid = self.graph.valid
        if self.trainer is not None and self.trainer.state.fn == "fit":
            valid = valid[
                np.random.default_rng(self.seed).permutation(len(valid))[: self.max_valid_triples]
            ]
        return self._ranking(valid) if len(valid) else no_validation()

    def test_dataloader(self) -> Steps:
        if len(self.graph.test) == 0:
            raise InputError("the graph has no test triples; KnowledgeGraph.split makes some")
        return self._ranking(self.graph.test)

    def _ranking(self, triples: Tensor) -> Steps:
        rank, ranks = rank_and_world_size(self.trainer)
        return Steps(1, lambda step: RankingBatch(triples[rank::ranks], self._known))

    @property
    def _module(self) -> KGEModule | None:
        module = self.trainer.lightning_module if self.trainer else None
        return module if isinstance(module, KGEModule) else None

    @cached_property
    def _sampler(self) -> NegativeSampler:
        train, num_nodes = self.graph.train.numpy(), self.graph.num_nodes
        return NegativeSampler(train, num_nodes, self.sampling, self.num_negatives, self.group_size)

    @cached_property
    def _known(self) -> KnownAnswers:
        return KnownAnswers(self.graph.triples.numpy(), self.graph.num_nodes)
