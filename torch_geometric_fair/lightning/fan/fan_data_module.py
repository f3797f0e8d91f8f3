from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.lightning.core.base_module import rank_and_world_size
from torch_geometric_fair.lightning.core.both_packages import LightningDataModule
from torch_geometric_fair.lightning.core.step_stream import Steps, StepStream, no_validation
from torch_geometric_fair.metadata.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    check_some_vary,
    stack_values,
)
from torch_geometric_fair.metadata.encoding import Encoding, covered_rows
from torch_geometric_fair.settings.filter import STEPS_PER_EPOCH, UNSEEN_SHARE
from torch_geometric_fair.utils.checks import as_embeddings, check_at_least, check_fraction

DISCRIMINATOR_STEPS = 3
_MAX_VALID_ROWS = 2000


class FANBatch(NamedTuple):
    """``x`` has a part for each of the discriminators' steps, and then two for the filter's."""

    x: Tensor  # labelled rows, balanced by class
    columns: Tensor  # their one-hots and standardised numbers; NaN where unknown
    any_x: Tensor  # rows to reconstruct
    seed: int


class FANDataModule(LightningDataModule):
    """Feeds embeddings to a :class:`FANModule`, in epochs of 100 steps that are balanced by class.

    The labelled rows are split within each class into ``train_mask``, ``val_mask`` and
    ``test_mask``. Rows without a label are only reconstructed.

    Args:
        embeddings: ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them, with a row for each node.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        valid: The share of labelled rows on which fresh probes choose the epoch; at most 2,000.
        test: The share that neither training nor that choice sees, for an audit.
        batch_size: Rows in a step of the discriminators, for each process.
        seed: The seed of the split and the batches.
    """

    def __init__(
        self,
        embeddings: Tensor,
        metadata: Metadata,
        *,
        kind: Kinds = None,
        valid: float = 0.12,
        test: float = UNSEEN_SHARE,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_fraction(**{"valid": valid, "test": test, "valid + test": valid + test})
        check_at_least(2, batch_size=batch_size)
        check_at_least(0, seed=seed)
        self.batch_size = batch_size
        self.seed = seed
        self._x, self._attributes = as_embeddings(embeddings), as_attributes(metadata, kind)
        check_length(self._attributes, len(self._x), "the embedding matrix")
        check_some_vary(self._attributes)
        self._values = stack_values(self._attributes)
        self.train_mask, self.val_mask, self.test_mask = self._split(valid, test)
        training = self.metadata_of(self.train_mask)
        check_some_vary(training)
        self._encoding = Encoding.fit(training)

    @property
    def embeddings(self) -> Tensor:
        """The matrix, on the CPU."""
        return self._x

    def metadata_of(self, mask: Tensor) -> list[Attribute]:
        """The attributes of some rows, in a form that any ``metadata`` argument takes.

        Args:
            mask: The rows, such as ``test_mask``.
        """
        return [attribute.select(mask) for attribute in self._attributes]

    def train_dataloader(self) -> StepStream:
        rank = rank_and_world_size(self.trainer)[0]
        labelled, unlabelled = (
            np.flatnonzero(self.train_mask),
            np.flatnonzero(~covered_rows(self._values)),
        )
        thresholds = np.sum(
            [*map(_balancing_weights, self.metadata_of(self.train_mask))], 0
        ).cumsum()
        size = self.batch_size

        def batch_at(epoch: int, step: int) -> FANBatch:
            generator = np.random.default_rng([self.seed, epoch, step, rank])
            draws = generator.random((DISCRIMINATOR_STEPS + 2) * size) * thresholds[-1]
            rows = labelled[np.searchsorted(thresholds, draws)]
            any_rows = generator.choice(labelled, size)
            if len(unlabelled):
                count = round(size * min(0.5, len(unlabelled) / len(self._x)))
                any_rows[:count] = generator.choice(unlabelled, count)
            seed = int(generator.integers(2**62))
            return FANBatch(self._x[rows], self._columns(rows), self._x[any_rows], seed)

        def plan_epoch(epoch: int) -> Callable[[int], FANBatch]:
            return lambda step: batch_at(epoch, step)

        return StepStream(self.trainer, STEPS_PER_EPOCH, plan_epoch)

    def _columns(self, rows: Any) -> Tensor:
        values, encoding = self._values[rows], self._encoding
        columns = encoding.raw(values).where(encoding.is_class, encoding.standardised(values))
        return columns.masked_fill(values[:, encoding.attribute].isnan(), torch.nan).float()

    def fitted_rows(self) -> tuple[Tensor, Tensor]:
        """The vectors that are not held out, and their one-hots and standardised numbers."""
        rows = ~(self.val_mask | self.test_mask)
        return self._x[rows], self._columns(rows)

    def val_dataloader(self) -> Steps | list[Tensor]:
        """Every process gets all the rows, so all choose the same epoch."""
        return (
            Steps(1, lambda step: self._x[self.val_mask])
            if self.val_mask.any()
            else no_validation()
        )

    def _split(self, valid: float, test: float) -> list[Tensor]:
        rows = np.random.default_rng(self.seed).permutation(
            np.flatnonzero(covered_rows(self._values))
        )
        valid = min(valid, _MAX_VALID_ROWS / len(rows))
        is_class = [attribute.categorical for attribute in self._attributes]
        strata = self._values[rows][:, is_class].nan_to_num(-1).numpy()
        rows = rows[np.lexsort([np.zeros(len(rows)), *strata.T])]
        # The golden ratio's multiples cover [0, 1) evenly within any run of rows.
        places = (np.arange(len(rows)) * 0.6180339887 + 0.9) % 1
        parts = torch.full((len(self._x),), -1)
        parts[rows] = torch.from_numpy(np.searchsorted([valid, valid + test], places, "right"))
        return [parts == 2, parts == 0, parts == 1]


def _balancing_weights(attribute: Attribute) -> np.ndarray:
    weights, known = np.zeros(len(attribute.values)), attribute.known.numpy()
    keys = attribute.values.numpy()[known] * attribute.categorical
    _, classes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    weights[known] = 1 / (sizes[classes] * len(sizes))
    return weights
