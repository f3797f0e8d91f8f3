"""What the training of GloVe and of skip-gram share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.kernels.core.pages import move_to_large_pages
from torch_geometric_fair.kernels.core.side import Side
from torch_geometric_fair.lightning.core.final_removal import FinalRemoval
from torch_geometric_fair.lightning.core.finishing_module import FinishingModule
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.embedding.metadata_ties import MetadataTies
from torch_geometric_fair.mixing.people import among_nodes
from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.nn.embedding.paired_tables import PairedTables
from torch_geometric_fair.utils.checks import check_positive
from torch_geometric_fair.utils.errors import InputError

# An error of 100 in a log count. Adagrad's bounded steps keep a lost run finite for a long time.
_DIVERGED_LOSS = 1e4


class TablesModule(FinishingModule):
    _kernel_model: ClassVar[type[PairedTables]]

    _independence: FinalRemoval | None = None

    def __init__(
        self, model: PairedTables, lr: float, fused: bool, independence: IndependencePenalty | None
    ) -> None:
        super().__init__()
        check_positive(lr=lr)
        # No attribute goes into a checkpoint.
        self.save_hyperparameters(ignore=["model", "classes", "independence"])
        self.model = model
        self.lr = lr
        self.fused = fused
        if independence is not None:
            self._independence = FinalRemoval(independence, model.num_nodes)

    @property
    def uses_kernel(self) -> bool:
        """Whether this fit runs on the fused kernel.

        That takes one CPU process, contiguous float32, a model that is not a subclass, the default
        optimiser, and no frozen parameter, gradient clipping or accumulation.
        """
        optimizer = self._kernel_optimizer()
        has_one_rate = optimizer is not None and len(optimizer.param_groups) == 1
        return self.fused and type(self.model) is self._kernel_model and has_one_rate

    def forward(self, index: Tensor | None = None) -> Tensor:
        """The model's embeddings.

        Args:
            index: The nodes; by default, all.
        """
        return self.model(index)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return RowAdagrad(self.parameters(), lr=self.lr, initial_sum=1.0)

    def on_train_start(self) -> None:
        self.model.mark_finished(False)
        if self.uses_kernel:
            move_to_large_pages(self.parameters())
            self._ties = MetadataTies(self.model)

    @property
    def _finishes(self) -> bool:
        return self._independence is not None

    def _finish(self) -> None:
        if not self._independence:
            return
        data = getattr(getattr(self.trainer, "datamodule", None), "data", None)
        edges, people = getattr(data, "edge_index", None), None
        if edges is not None:
            people = among_nodes(edges.cpu().numpy(), self._independence.known)
        self.model.finish_with(self._independence(self.trainer, self.model(), people))

    @contextmanager
    def _kernel_sides(self) -> Iterator[tuple[tuple[Side, Side], float]]:
        """The parameters as arrays, which a kernel may update row by row, and the rate."""
        optimizer = self._kernel_optimizer()
        assert optimizer is not None
        sides = self._side("center", optimizer), self._side("context", optimizer)
        with self._ties.kept(sides):
            yield sides, optimizer.param_groups[0]["lr"]

    def _side(self, name: str, optimizer: RowAdagrad) -> Side:
        table, bias = getattr(self.model, name), getattr(self.model, f"{name}_bias", None)
        metadata = np.zeros((len(table), self.model.metadata_dim), np.float32)
        biases = [torch.zeros(0)] * 2 if bias is None else [bias.detach(), optimizer.sums(bias)]
        sums = optimizer.sums(table).numpy()
        return Side(table.detach().numpy(), metadata, biases[0].numpy(), sums, biases[1].numpy())

    def _logged(self, loss: Tensor, pairs: int) -> Tensor:
        self._record_loss(loss, pairs, _DIVERGED_LOSS)
        # DDP averages the gradients of the processes, and the loss is a sum.
        return loss * self.trainer.world_size


def takes_kernel(trainer: pl.Trainer | None, data: Data) -> bool:
    """Also refuses a model of another size, since the kernels do not check bounds."""
    module = trainer.lightning_module if trainer else None
    if not isinstance(module, TablesModule):
        return False
    if module.model.num_nodes != data.num_nodes:
        raise InputError(
            f"the model has {module.model.num_nodes} nodes, but the graph has {data.num_nodes}"
        )
    return module.uses_kernel


def check_some_met(num_pairs: int) -> None:
    if num_pairs == 0:
        raise InputError("no two counted nodes met on a walk, so there is nothing to train on")
