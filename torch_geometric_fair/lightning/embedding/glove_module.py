from torch import Tensor

from torch_geometric_fair.kernels.core.threads import thread_map
from torch_geometric_fair.kernels.glove.tiles import Tiles
from torch_geometric_fair.kernels.glove.training import train_tile
from torch_geometric_fair.lightning.core.base_module import finished_step
from torch_geometric_fair.lightning.embedding.tables_module import TablesModule
from torch_geometric_fair.nn import GloVe, IndependencePenalty
from torch_geometric_fair.settings.embed import GLOVE_LR


class Round:
    """Tiles that share no block: block ``i`` of the centres with ``context_blocks[i]``.

    Not a dataclass, whose fields Lightning would search for tensors at every step.
    """

    def __init__(self, tiles: Tiles, context_blocks: list[int]) -> None:
        self.tiles = tiles
        self.context_blocks = context_blocks


class GloVeModule(TablesModule):
    """Trains a :class:`GloVe` with row-wise Adagrad, and logs the mean ``train_loss`` of a pair.

    Checkpoints hold no metadata, so pass the model again:
    ``GloVeModule.load_from_checkpoint(path, model=GloVe(...))``.

    Args:
        model: The model, which is trained in place.
        lr: The learning rate.
        fused: Use the fused kernel where it applies. See :attr:`uses_kernel`.
        independence: Ends the fit with the removal of :class:`Independence`, for the penalty's
            attributes. Its ``weight`` is not used, and the result is not projected again.
    """

    _kernel_model = GloVe
    model: GloVe

    def __init__(
        self,
        model: GloVe,
        lr: float = GLOVE_LR,
        fused: bool = True,
        *,
        independence: IndependencePenalty | None = None,
    ) -> None:
        super().__init__(model, lr, fused, independence)

    def training_step(self, batch: Round | tuple[Tensor, Tensor], batch_idx: int) -> Tensor:
        return self._logged(*self._loss_and_pairs(batch))

    def _loss_and_pairs(self, batch: Round | tuple[Tensor, Tensor]) -> tuple[Tensor, int]:
        if not isinstance(batch, Round):
            return self.model.loss(*batch), len(batch[1])
        x_max, alpha = self.model.x_max, self.model.alpha
        with self._kernel_sides() as (sides, lr):
            results = thread_map(
                lambda blocks: train_tile(batch.tiles, blocks, sides, lr, x_max, alpha),
                enumerate(batch.context_blocks),
            )
        return finished_step(sum(loss for loss, _ in results)), sum(n for _, n in results)
