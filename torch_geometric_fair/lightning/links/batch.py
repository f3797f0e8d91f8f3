"""Some sources with all their training edges, and the targets that those compete with."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.utils.pairs import Pairs, column_lengths, contains, row_lengths
from torch_geometric_fair.utils.systematic_sampler import SystematicSampler

NUM_NEGATIVES = 2048


class LinkBatch(NamedTuple):
    graph: Any
    sources: Tensor
    pointer: Tensor  # where each source's edges start
    targets: Tensor  # of the edges
    weights: Tensor  # likewise
    # Shared by the batch's sources, or else one for each edge, where -1 is none.
    negatives: Tensor
    log_chances: Tensor  # of each shared negative being drawn
    clashes: Tensor  # [2, *]: a source's place, and that of a shared negative that is none to it
    # Each node's weight decay for one edge, before the module's factor.
    source_decays: Tensor
    target_decays: Tensor

    @property
    def owners(self) -> Tensor:
        """The place of each edge's source."""
        return torch.repeat_interleave(self.pointer.diff())


class BatchMaker:
    """The entries of ``train`` are the edges' weights in the loss."""

    def __init__(self, train: Pairs, is_one_sided: bool, num_negatives: int) -> None:
        self._train, self._is_one_sided = train, is_one_sided
        degrees = row_lengths(train), column_lengths(train)
        # An epoch then decays a node by the root of its degree. A one-sided edge comes twice.
        self._decays = [
            (np.sqrt(each + 1) / each.clip(min=1) / (1 + is_one_sided)).astype(np.float32)
            for each in degrees
        ]
        self._negatives = SystematicSampler(degrees[1], num_negatives)

    def __call__(
        self, graph: Any, sources: np.ndarray, shares: bool, generator: np.random.Generator
    ) -> LinkBatch:
        edges = self._train[sources]
        owners = np.repeat(np.arange(len(sources)), row_lengths(edges))
        if shares:
            negatives, log_chances = self._negatives(generator)
            clashes = self._clashes(sources, owners, edges.indices, negatives)
        else:
            negatives = generator.integers(edges.shape[1], size=edges.nnz)
            is_own = self._is_one_sided & (negatives == sources[owners])
            negatives[contains(edges, owners, negatives) | is_own] = -1
            log_chances, clashes = np.zeros(0, np.float32), np.zeros((2, 0), np.int64)
        indices = (each.astype(np.int64) for each in (sources, edges.indptr, edges.indices))
        decays = self._decays[0][sources], self._decays[1][edges.indices]
        parts = *indices, edges.data, negatives, log_chances, clashes, *decays
        return LinkBatch(graph, *map(torch.from_numpy, parts))

    def _clashes(
        self, sources: np.ndarray, owners: np.ndarray, targets: np.ndarray, negatives: np.ndarray
    ) -> np.ndarray:
        if self._is_one_sided:
            owners = np.concatenate([owners, np.arange(len(sources))])
            targets = np.concatenate([targets, sources])
        places = np.full(self._train.shape[1], -1, np.int32)
        places[negatives] = np.arange(len(negatives))
        found = places[targets]
        return np.stack([owners[found >= 0], found[found >= 0]]).astype(np.int64)
