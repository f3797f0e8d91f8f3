from typing import Any, Literal

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.kernels.core.pages import move_to_large_pages
from torch_geometric_fair.kernels.kge.losses import LOSSES
from torch_geometric_fair.lightning.core.base_module import finished_step
from torch_geometric_fair.lightning.core.final_removal import FinalRemoval
from torch_geometric_fair.lightning.core.finishing_module import FinishingModule
from torch_geometric_fair.lightning.core.keep_best import KeepBest
from torch_geometric_fair.lightning.core.row_adagrad import RowAdagrad
from torch_geometric_fair.lightning.kge.batch import RankingBatch, TrainingBatch
from torch_geometric_fair.lightning.kge.entity_rows import EntityRows
from torch_geometric_fair.lightning.kge.kernel_step import has_kernel, has_plain_tables, kernel_step
from torch_geometric_fair.lightning.kge.objective import Objective
from torch_geometric_fair.lightning.kge.shared_softmax import SharedBatch, shared_softmax_loss
from torch_geometric_fair.lightning.kge.shared_step import shared_step
from torch_geometric_fair.metrics.kge.ranking import Ranks, rank_against
from torch_geometric_fair.mixing.people import among_entities
from torch_geometric_fair.nn import IndependencePenalty
from torch_geometric_fair.nn.kge.descriptions import Penalties, describe
from torch_geometric_fair.settings.kge import KGESettings
from torch_geometric_fair.utils.checks import (
    check_at_least,
    check_choice,
    check_non_negative,
    check_positive,
)
from torch_geometric_fair.utils.distributed import sum_over_processes
from torch_geometric_fair.utils.errors import InputError

_DIVERGED_LOSS = 1e4
_FIGURES = ("mrr", "mean_rank", "hits@1", "hits@3", "hits@10")
INITIAL_SUM = 1e-3


class KGEModule(FinishingModule):
    """Trains any ``KGEModel`` with row-wise Adagrad, on batches from a :class:`KGEDataModule`.

    Logs the mean ``train_loss`` of a triple and, with the prefixes ``val_`` and ``test_``, the
    filtered ``mrr``, ``mean_rank``, ``hits@1``, ``hits@3`` and ``hits@10``. To load a checkpoint,
    pass the model again: ``KGEModule.load_from_checkpoint(path, model=...)``. Settings left at
    ``None`` are chosen to suit the model, and ``hparams`` shows them.

    Args:
        model: The model, which is trained in place. Its own ``loss`` and ``margin`` are not used.
        loss: ``'softmax'`` is the cross-entropy of the triple among its negatives. ``'margin'``
            is the mean hinge. ``'self_adversarial'`` is the loss of Sun et al. (2019).
        lr: The learning rate.
        margin: The hinge's margin, or the distance at which the self-adversarial loss is even.
        temperature: Divides the scores in the softmax, and in the self-adversarial weights.
        weight_decay: Adds half this times the squared vectors of each triple's entities and
            relation.
        patience: Stop after this many validations without a better MRR, and end on the best
            weights. ``None`` does neither.
        fused: Use the fused kernel where it applies. See :attr:`uses_kernel`.
        independence: Ends the fit with the removal of :class:`Independence`, for the entities that
            have one of the penalty's attributes or play the same roles. Its ``weight`` is not used.
        n3: With shared negatives, the weight of the cubed moduli of a triple's three vectors. It
            takes the place of ``weight_decay``.
        relation_loss: With shared negatives, the weight of predicting the relation too.
    """

    _independence: FinalRemoval | None = None
    _penalties: Penalties | None = None

    def __init__(
        self,
        model: KGEModel,
        loss: Literal["softmax", "margin", "self_adversarial"] | None = None,
        *,
        lr: float | None = None,
        margin: float | None = None,
        temperature: float | None = None,
        weight_decay: float = KGESettings.weight_decay,
        patience: int | None = 5,
        fused: bool = True,
        independence: IndependencePenalty | None = None,
        n3: float | None = None,
        relation_loss: float | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(model, KGEModel):
            raise InputError(f"model must be a KGEModel, got {type(model).__name__}")
        given: dict[str, Any] = {
            "loss": loss,
            "lr": lr,
            "margin": margin,
            "temperature": temperature,
        }
        defaults = describe(model).defaults()
        chosen = defaults._replace(**{k: v for k, v in given.items() if v is not None})
        check_choice(LOSSES, loss=chosen.loss)
        check_positive(lr=chosen.lr, temperature=chosen.temperature)
        check_non_negative(margin=chosen.margin, weight_decay=weight_decay)
        if patience is not None:
            check_at_least(1, patience=patience)
        others = {"weight_decay": weight_decay, "patience": patience, "fused": fused}
        asked = {k: v for k, v in (("n3", n3), ("relation_loss", relation_loss)) if v is not None}
        if describe(model).shares_negatives and chosen.loss == "softmax":
            if weight_decay:
                raise InputError(f"{type(model).__name__}'s softmax takes n3, not weight_decay")
            self._penalties = describe(model).penalties()._replace(**asked)
            check_non_negative(**self._penalties._asdict())
            if self._penalties.relation_loss and describe(model).p_norm is not None:
                raise InputError(f"{type(model).__name__} has no relation_loss; leave it at 0")
            others |= self._penalties._asdict()
        elif asked:
            raise InputError(
                f"{next(iter(asked))} needs our ComplEx, DistMult or RotatE, with the softmax loss"
            )
        self.save_hyperparameters({**chosen._asdict(), **others})
        self.model = model
        self.lr = chosen.lr
        self.patience = patience
        self.fused = fused
        self._objective = Objective(chosen.loss, chosen.margin, chosen.temperature, weight_decay)
        if independence is not None:
            self._rows = EntityRows(model)
            self._independence = FinalRemoval(independence, model.num_nodes)

    @property
    def uses_kernel(self) -> bool:
        """Whether this fit runs on the fused kernel.

        That takes one of our models, not a subclass, with plain tables and ``p_norm`` 1 or 2, and
        the conditions of :attr:`GloVeModule.uses_kernel`.
        """
        return self.fused and has_kernel(self.model) and self._kernel_optimizer() is not None

    @property
    def shares_negatives(self) -> bool:
        """Whether a whole batch shares its negatives, which is the fast path of our ``ComplEx``,
        ``DistMult`` and ``RotatE``."""
        return self._penalties is not None

    def forward(self, head_index: Tensor, rel_type: Tensor, tail_index: Tensor) -> Tensor:
        """The model's score for each triple.

        Args:
            head_index: The head entities.
            rel_type: The relations.
            tail_index: The tail entities.
        """
        return self.model(head_index, rel_type, tail_index)

    def configure_optimizers(self) -> Any:
        factors = describe(self.model).relative_rates()
        groups = [
            {"params": [parameter], "lr": self.lr * factors.get(name.partition(".")[0], 1)}
            for name, parameter in self.model.named_parameters()
        ]
        optimizer = RowAdagrad(groups, lr=self.lr, initial_sum=INITIAL_SUM)
        if not self.shares_negatives:
            return optimizer
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self._decay(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _decay(self, step: int) -> float:
        """The rate falls to 0 over the second half, which averages the sampling's noise away."""
        last = self.trainer.estimated_stepping_batches if step else -1
        return min(max(2 * (1 - step / last), 0.0), 1.0) if last > 0 else 1.0

    def configure_callbacks(self) -> list[pl.Callback]:
        # Under a falling rate, the MRR stands still for long and gains most at the end.
        counts = self._is_late if self.shares_negatives else None
        return [] if self.patience is None else [KeepBest("val_mrr", self.patience, counts)]

    def _is_late(self) -> bool:
        last = self.trainer.estimated_stepping_batches
        return not 0 < last < torch.inf or self.global_step > last / 2

    def on_train_start(self) -> None:
        if self._kernel_optimizer() is not None:
            move_to_large_pages(self.parameters())

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        if not isinstance(batch, TrainingBatch | SharedBatch):
            raise InputError("a KGEModule takes its batches from a KGEDataModule")
        optimizer = self._kernel_optimizer()
        if isinstance(batch, SharedBatch):
            assert self._penalties is not None
            arguments = batch, self._objective.temperature, self._penalties
            if optimizer is not None and self.fused and has_plain_tables(self.model):
                loss = finished_step(shared_step(self.model, optimizer, *arguments))
            else:
                loss = shared_softmax_loss(self.model, *arguments)
        elif optimizer is not None and self.uses_kernel:
            loss = finished_step(kernel_step(self.model, optimizer, self._objective, batch))
        else:
            loss = self._objective(self.model, batch.draw(), self.device)
        self._record_loss(loss, batch.num_triples, _DIVERGED_LOSS)
        # DDP averages the gradients of the processes, and the loss is a sum.
        return loss * self.trainer.world_size

    @property
    def _finishes(self) -> bool:
        return self._independence is not None or self.patience is not None

    def _finish(self) -> None:
        if self._independence:
            people = self._independence.known
            if graph := getattr(getattr(self.trainer, "datamodule", None), "graph", None):
                people = among_entities(graph.train, people)
            self._rows.write(self._independence(self.trainer, self._rows.read(), people), people)

    def validation_step(self, batch: RankingBatch, batch_idx: int) -> None:
        self._log_ranks("val", batch)

    def test_step(self, batch: RankingBatch, batch_idx: int) -> None:
        self._log_ranks("test", batch)

    def _rank(self, batch: RankingBatch) -> Ranks:
        if len(batch.triples) == 0:  # another process has them all
            return Ranks(torch.empty(0), torch.empty(0))
        return rank_against(self.model, batch.triples, batch.known)

    def _log_ranks(self, stage: str, batch: RankingBatch) -> None:
        count, ranks = len(batch.triples), self._rank(batch)
        figures = ranks.to_dict() if count else dict.fromkeys(_FIGURES, 0.0)
        shares = torch.tensor([1, *figures.values()], device=self.device) * count
        total, *sums = sum_over_processes(shares)
        for name, value in zip(figures, sums, strict=True):
            self.log(
                f"{stage}_{name}",
                value / total,
                prog_bar=name == "mrr",
                batch_size=1,
                sync_dist=True,
            )
