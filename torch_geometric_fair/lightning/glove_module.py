import torch
from torch import Tensor

from torch_geometric_fair.lightning.base_module import BaseModule, finished_step
from torch_geometric_fair.lightning.glove_kernel_step import GloVeKernelStep, Round
from torch_geometric_fair.lightning.row_adagrad import RowAdagrad
from torch_geometric_fair.nn import GloVe
from torch_geometric_fair.utils.checks import check_positive

# An error of 100 in a log count. Adagrad's bounded steps keep a lost run finite for a long time.
_DIVERGED_LOSS = 1e4


class GloVeModule(BaseModule):
    """Trains a :class:`GloVe` with row-wise Adagrad, and logs the mean ``train_loss`` of a pair.

    Checkpoints hold no metadata, so pass the model again:
    ``GloVeModule.load_from_checkpoint(path, model=GloVe(...))``.

    Args:
        model: The model, which is trained in place.
        lr: The learning rate.
        fused: Use the fused kernel where it applies. See :attr:`uses_kernel`.
    """

    def __init__(self, model: GloVe, lr: float = 0.1, fused: bool = True) -> None:
        super().__init__()
        check_positive(lr=lr)
        self.save_hyperparameters(ignore="model")
        self.model = model
        self.lr = lr
        self.fused = fused
        self._kernel_step: GloVeKernelStep | None = None

    @property
    def uses_kernel(self) -> bool:
        """Whether this fit runs on the fused kernel.

        That takes one CPU process, float32, a :class:`GloVe` that is not a subclass, the default
        optimiser, and no frozen parameter, gradient clipping or accumulation.
        """
        optimizer = self._kernel_optimizer()
        has_one_rate = optimizer is not None and len(optimizer.param_groups) == 1
        return self.fused and type(self.model) is GloVe and has_one_rate

    def forward(self, index: Tensor | None = None) -> Tensor:
        return self.model(index)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return RowAdagrad(self.parameters(), lr=self.lr, initial_sum=1.0)

    def on_train_start(self) -> None:
        optimizer = self._kernel_optimizer()
        self._kernel_step = None if optimizer is None else GloVeKernelStep(self.model, optimizer)

    def training_step(self, batch: Round | tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        if isinstance(batch, Round):
            assert self._kernel_step is not None
            total, pairs = self._kernel_step(batch)
            loss = finished_step(total)
        else:
            loss, pairs = self.model.loss(*batch), len(batch[1])
        self._record_loss(loss, pairs, _DIVERGED_LOSS)
        # DDP averages the gradients of the processes, and the loss is a sum.
        return loss * self.trainer.world_size
