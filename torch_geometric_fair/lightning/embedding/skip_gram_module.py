import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.threads import spans, thread_map
from torch_geometric_fair.kernels.skip_gram.training import train_walks
from torch_geometric_fair.kernels.skip_gram.walk_pairs import Corpus, list_pairs
from torch_geometric_fair.lightning.core.base_module import finished_step
from torch_geometric_fair.lightning.embedding.tables_module import TablesModule
from torch_geometric_fair.nn import IndependencePenalty, SkipGram
from torch_geometric_fair.settings.embed import SKIP_GRAM_LR


class WalkBatch:
    """Not a dataclass, whose fields Lightning would search for tensors at every step."""

    def __init__(self, corpus: Corpus, walks: np.ndarray, key: np.uint64) -> None:
        self.corpus = corpus
        self.walks = walks
        self.key = key  # of the windows and the negatives


class SkipGramModule(TablesModule):
    """Trains a :class:`SkipGram` with row-wise Adagrad, on a :class:`SkipGramDataModule`.

    Logs ``train_loss``, for one pair with its negatives. Checkpoints hold no metadata, so pass the
    model again: ``SkipGramModule.load_from_checkpoint(path, model=SkipGram(...))``.

    Args:
        model: The model, which is trained in place.
        lr: The learning rate.
        fused: Use the fused kernel where it applies. See :attr:`uses_kernel`.
        independence: Ends the fit with the removal of :class:`Independence`, for the penalty's
            attributes. Its ``weight`` is not used, and the result is not projected again.
    """

    _kernel_model = SkipGram
    model: SkipGram

    def __init__(
        self,
        model: SkipGram,
        lr: float = SKIP_GRAM_LR,
        fused: bool = True,
        *,
        independence: IndependencePenalty | None = None,
    ) -> None:
        super().__init__(model, lr, fused, independence)

    def training_step(self, batch: WalkBatch, batch_idx: int) -> Tensor:
        if self.uses_kernel:
            with self._kernel_sides() as (sides, lr):
                results = thread_map(
                    lambda span: train_walks(batch.corpus, batch.walks[span], batch.key, sides, lr),
                    spans(len(batch.walks)),
                )
            loss, pairs = finished_step(sum(r[0] for r in results)), sum(r[1] for r in results)
        else:
            listed = list_pairs(batch.corpus, batch.walks, batch.key)
            index, weight = (torch.from_numpy(part).to(self.device) for part in listed)
            loss, pairs = self.model.loss(index.long(), weight), int((weight > 0).sum())
        return self._logged(loss, pairs)
