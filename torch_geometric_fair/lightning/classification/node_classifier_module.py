from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.lightning.classification.methods.fair_method import (
    FairMethod,
    Output,
    Step,
    check_classes,
)
from torch_geometric_fair.lightning.classification.methods.gap_penalty import Criterion, GapPenalty
from torch_geometric_fair.lightning.classification.methods.hidden_independence import (
    HiddenIndependence,
)
from torch_geometric_fair.lightning.classification.node_classifier_data_module import (
    NodeClassifierDataModule,
)
from torch_geometric_fair.lightning.core.finishing_module import FinishingModule
from torch_geometric_fair.lightning.core.penalty_watch import PenaltyWatch, with_mixed_features
from torch_geometric_fair.metrics.decisions.scores import ClassificationScores
from torch_geometric_fair.nn import IndependencePenalty, MONETProjection, calibrate, node_context
from torch_geometric_fair.utils.batches import batch_nodes, call_on_batch
from torch_geometric_fair.utils.checks import check_choice, check_non_negative, check_positive
from torch_geometric_fair.utils.errors import InputError


class NodeClassifierModule(FinishingModule):
    """Trains a node classifier with Adam, and calibrates the projections inside it.

    Logs ``train_loss``, without the penalty, and, with the prefixes ``val_`` and ``test_``,
    ``loss``, ``accuracy``, ``auc`` and the three gaps of :func:`group_gaps`. ``Trainer.predict``
    gives the logits of each batch's seed nodes. Checkpoints hold no attribute of any node, so pass
    the model again: ``NodeClassifierModule.load_from_checkpoint(path, model=...)``.

    Args:
        model: Returns a logit for each class, or a single one for two classes.
        sensitive: The node attribute with the groups, numbered from 0; negative is unknown.
            ``None`` logs no gaps.
        lr: The learning rate.
        weight_decay: Adam's weight decay.
        penalty: A gap to add to the loss, as :class:`GapPenalty` does.
        penalty_weight: The gap's weight.
        node_type: The type to classify, in a ``HeteroData``.
        forward: ``forward(model, batch)`` runs the model. The default is that of :func:`calibrate`.
        calibration_loader: Batches in which every node is a seed node. A
            :class:`NodeClassifierDataModule` brings its own; otherwise the default is the
            loader that is about to be used.
        independence: A penalty to add to the loss, over the seed nodes. It needs ``encoder``.
            The module logs ``independence_weight``, ``independence_dependence`` and, for validation
            nodes that it keeps from the penalty, ``val_probe_auc``. Checkpoints hold its state, so
            pass it again with the model.
        encoder: The part of ``model`` whose output that penalty or the method sees, or ``model``
            itself for the logits. For a method, that is the default.
        method: A :class:`FairMethod`, such as :class:`FairGNN`. Checkpoints hold its weights, so
            pass it again with the model.
        balanced: Whether each class counts the same in the loss, however rare it is.
    """

    _encoder = ""  # its name in the model, so that it is no second child
    _needs_full_precision = False
    balanced = False

    def __init__(
        self,
        model: Module,
        sensitive: str | None = "sensitive",
        *,
        lr: float = 0.01,
        weight_decay: float = 0.0,
        penalty: Criterion | None = None,
        penalty_weight: float = 1.0,
        node_type: str | None = None,
        forward: Callable[[Module, Any], Any] | None = None,
        calibration_loader: Iterable[Any] | None = None,
        independence: IndependencePenalty | None = None,
        encoder: Module | None = None,
        method: FairMethod | None = None,
        balanced: bool = False,
    ) -> None:
        super().__init__()
        check_positive(lr=lr)
        check_non_negative(weight_decay=weight_decay, penalty_weight=penalty_weight)
        check_choice((None, "statistical_parity", "equal_opportunity"), penalty=penalty)
        if penalty is not None and sensitive is None:
            raise InputError("a penalty needs sensitive, the name of the attribute with the groups")
        self.save_hyperparameters(
            ignore=["model", "forward", "calibration_loader", "independence", "encoder", "method"]
        )
        self.model = model
        self.sensitive = sensitive
        self.lr = lr
        self.weight_decay = weight_decay
        self.penalty = penalty
        self.penalty_weight = penalty_weight
        self.node_type = node_type
        self._call = forward or call_on_batch
        self._calibration_loader = calibration_loader
        self._scores = ClassificationScores()
        self.balanced = balanced
        if not isinstance(method, FairMethod | None):
            raise InputError(f"method must be a FairMethod, such as FairGNN(), got {method!r:.40}")
        if method is not None:
            self.method = method
        if independence is not None:
            if encoder is None:
                raise InputError(
                    "independence needs encoder=, the part of the model whose embeddings it should "
                    "clean. Pass encoder=model to clean only the logits"
                )
            self._independence = HiddenIndependence(independence)
            self._watch = PenaltyWatch(independence)
            self._held_out: list[tuple[Tensor, Tensor]] = []
        if encoder is not None:
            names = {part: name for name, part in model.named_modules()}
            if encoder not in names:
                raise InputError("encoder must be a module inside the model")
            if independence is None and method is None:
                raise InputError("encoder needs independence or a method, which see its output")
            self._encoder = names[encoder]

    def forward(self, batch: Data | HeteroData) -> Tensor:
        """The model's output for the batch's seed nodes.

        Args:
            batch: A whole graph, or a sampled one whose first ``batch_size`` nodes are the seeds.
        """
        count = self._store(batch).get("batch_size")
        with node_context(**batch_nodes(batch)):
            return self._of_type(self._call(self.model, self._cast(batch)))[:count]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.lr, weight_decay=self.weight_decay)

    def on_fit_start(self) -> None:
        # Lightning keeps the mode that it finds, and in eval mode a projection is frozen.
        if not self.model.training:
            self.model.train()

    def training_step(self, batch: Data | HeteroData, batch_idx: int) -> Tensor:
        if hasattr(self, "_independence"):
            batch = with_mixed_features(batch, self._independence.independence)
            self._watch.log_step(self)
        store, labels = self._store(batch), self._labels(batch, "train_mask")
        step = Step(batch, store, self._output, *labels, self.balanced, self.current_epoch)
        method = getattr(self, "method", None) or FairMethod()
        loss, count = method.task_loss(step), int((step.targets >= 0).sum())
        self._record_loss(loss * count, count)
        loss = loss + method.penalty(step)
        if self.penalty is not None:
            loss = loss + GapPenalty(self.penalty, self.penalty_weight).penalty(step)
        if hasattr(self, "_independence"):
            loss = loss + self._independence.penalty(step)
        return loss

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        if hasattr(self, "method"):
            self.method.constrain(self.model.get_submodule(self._encoder))

    def _of_type(self, out: Any) -> Tensor:
        return out[self.node_type] if isinstance(out, dict) else out

    def _output(self, batch: Data | HeteroData) -> Output:
        outputs: list[Any] = []
        with ExitStack() as hooks:
            if self._encoder:
                encoder = self.model.get_submodule(self._encoder)
                hooks.enter_context(
                    encoder.register_forward_hook(lambda *call: outputs.append(call[2]))
                )
            logits = _as_logits(self(batch))
        if self._encoder and not outputs:
            raise InputError(
                "the model did not call its encoder, so there is no output to penalise"
            )
        return Output(self._of_type(outputs[-1]) if outputs else logits, logits)

    def validation_step(self, batch: Data | HeteroData, batch_idx: int) -> None:
        self._evaluate(batch, "val")

    def test_step(self, batch: Data | HeteroData, batch_idx: int) -> None:
        self._evaluate(batch, "test")

    def _evaluate(self, batch: Data | HeteroData, stage: str) -> None:
        (hidden, logits), (targets, groups) = (
            self._output(batch),
            self._labels(batch, f"{stage}_mask"),
        )
        check_classes(targets, logits)
        rows = targets >= 0
        self._scores.update(logits[rows], targets[rows], None if groups is None else groups[rows])
        if stage == "val" and hasattr(self, "_independence"):
            nodes, is_held = self._independence.held_out(self._store(batch), rows)
            self._held_out.append((hidden[: len(rows)][is_held], nodes[is_held]))

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")
        if hasattr(self, "_independence"):
            self._watch.log_probe(self, *map(torch.cat, zip(*self._held_out, strict=True)))
            self._held_out.clear()

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def _log_scores(self, stage: str) -> None:
        scores = self._scores.compute()
        self._scores.reset()
        # All processes hold the same figures already; syncing only quiets Lightning.
        self.log_dict({f"{stage}_{name}": value for name, value in scores.items()}, sync_dist=True)

    # After the callbacks' hooks of this name, in which weight averaging swaps the weights.
    def on_validation_epoch_start(self) -> None:
        self._calibrate(self.trainer.val_dataloaders)

    def on_test_epoch_start(self) -> None:
        self._calibrate(self.trainer.test_dataloaders)

    def on_predict_epoch_start(self) -> None:
        self._calibrate(self.trainer.predict_dataloaders)

    @property
    def _finishes(self) -> bool:
        return any(isinstance(each, MONETProjection) for each in self.model.modules())

    def _finish(self) -> None:
        self._calibrate(self.trainer.train_dataloader)

    def _calibrate(self, current_loader: Any) -> None:
        projections = [m for m in self.model.modules() if isinstance(m, MONETProjection)]
        if all(projection.is_calibrated for projection in projections):
            return
        loader, data = self._calibration_loader, getattr(self.trainer, "datamodule", None)
        if loader is None:
            # PyG's LightningNodeData predicts all nodes too, unless it is told which.
            has_all = isinstance(data, NodeClassifierDataModule) or hasattr(
                data, "input_pred_nodes"
            )
            loader = data.predict_dataloader() if data and has_all else current_loader
        with self.trainer.precision_plugin.forward_context():
            calibrate(self.model, loader, lambda batch: self._call(self.model, self._cast(batch)))

    def _store(self, batch: Data | HeteroData) -> Any:
        if not isinstance(batch, Data | HeteroData):
            raise InputError(f"a batch must be a Data or HeteroData, got {type(batch).__name__}")
        if isinstance(batch, Data):
            return batch.node_stores[0]
        if self.node_type not in batch.node_types:
            raise InputError(f"node_type must be one of {batch.node_types}, got {self.node_type!r}")
        return batch[self.node_type]

    def _labels(self, batch: Data | HeteroData, mask: str) -> tuple[Tensor, Tensor | None]:
        """The seed nodes' classes, with -1 outside the mask, and their groups."""
        store = self._store(batch)
        count = store.get("batch_size", len(store.get("y", ())))

        def classes(name: str, hint: str = "") -> Tensor:
            if name not in store:
                raise InputError(f"the graph has no node attribute {name!r}{hint}")
            values = store[name][:count]
            values = values.nan_to_num(-1) if values.is_floating_point() else values
            if values.numel() != count or (values != values.long()).any():
                raise InputError(f"{name!r} must hold one whole number for each node")
            return values.flatten().long()

        # A loader that was given its input nodes needs no mask.
        selected = classes(mask) > 0 if mask in store or "batch_size" not in store else True
        targets = classes("y")
        targets = torch.where((targets >= 0) & selected, targets, -1)
        groups = None if self.sensitive is None else classes(self.sensitive, "; set sensitive=")
        return targets, groups


def _as_logits(out: Tensor) -> Tensor:
    logits = out[:, None] if out.dim() == 1 else out
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return F.pad(logits, (1, 0)) if logits.size(1) == 1 else logits
