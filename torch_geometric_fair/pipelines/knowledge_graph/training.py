"""The fits of one job, which share their settings."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.lightning.core.fitter import Fitter, ValidateEvery
from torch_geometric_fair.lightning.core.row_adagrad import STILL
from torch_geometric_fair.nn.kge.descriptions import describe, description_of
from torch_geometric_fair.settings import kge as usual
from torch_geometric_fair.settings.kge import KGESettings
from torch_geometric_fair.settings.kge_models import model_class
from torch_geometric_fair.utils.memory import check_memory

# Validation is noisy, and on a small graph an epoch changes little.
_TRIPLES_PER_VALIDATION = 500_000
# Past the cache, fetching a negative costs more than scoring it, so more triples share each.
_MANY_ENTITIES, _GROUP, _LARGE_GROUP = 200_000, 4, 16

Held = dict[str, Tensor]  # masks of the rows that must not move, for "node_" and "rel_"


class _Curves(pl.Callback):
    def __init__(self, epochs: list[dict[str, float]]) -> None:
        self._epochs = epochs

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        self._mrr = {"valid_mrr": float(trainer.callback_metrics["val_mrr"])}

    def on_train_epoch_start(self, trainer: pl.Trainer, module: Any) -> None:
        self._mrr = {}

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        loss = float(trainer.callback_metrics["train_loss"])
        self._epochs.append({"epoch": len(self._epochs) + 1, "loss": loss, **self._mrr})

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": list(self._epochs)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._epochs[:] = state["epochs"]


class _Sums(pl.Callback):
    """Hands the optimiser's sums from fit to fit, and holds some rows still."""

    def __init__(self, sums: dict[str, Tensor], held: Held) -> None:
        self._sums, self._held = sums, held

    def on_train_start(self, trainer: Any, module: Any) -> None:
        for name, parameter in module.model.named_parameters():
            sums = trainer.optimizers[0].sums(parameter)
            first = self._sums.setdefault(name, sums.clone())
            if trainer.global_step == 0:  # or else a checkpoint has brought its own
                sums.copy_(first)
            for prefix, rows in self._held.items():
                if name.startswith(prefix):
                    sums[rows] = STILL

    def on_train_end(self, trainer: Any, module: Any) -> None:
        for name, parameter in module.model.named_parameters():
            sums = trainer.optimizers[0].sums(parameter)
            self._sums[name] = sums.where(sums < STILL, self._sums[name].to(sums))

    def state_dict(self) -> dict[str, Any]:
        return dict(self._sums)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._sums.update(state)


@dataclass
class Training:
    model: Any
    graph: KnowledgeGraph
    settings: KGESettings
    fitter: Fitter
    curves: list[dict[str, float]] = field(default_factory=list)
    _sums: dict[str, Tensor] = field(default_factory=dict)
    _fits: int = 0

    @property
    def interval(self) -> int:
        """The epochs between two validations."""
        low, high = usual.FEWEST_EPOCHS_PER_VALIDATION, usual.MOST_EPOCHS_PER_VALIDATION
        if epochs := describe(self.model).usual_epochs:
            low, high = (each // usual.VALIDATIONS for each in epochs)
        return min(max(_TRIPLES_PER_VALIDATION // len(self.graph.train), low), high)

    @property
    def epochs(self) -> int:
        return self.settings.epochs or usual.VALIDATIONS * self.interval

    @property
    def used(self) -> dict[str, Any]:
        """The settings that the model chose, if they were left open."""
        chosen = self._module().hparams
        names = ("lr", "loss", "margin", "weight_decay", "n3")
        return {name: chosen.get(name) for name in names} | {"epochs": self.epochs}

    def run(
        self, label: str, graph: KnowledgeGraph | None = None, held: Held | None = None
    ) -> None:
        """Until validation stops it. An epoch on a part of the graph is short, so it waits more."""
        interval = self.interval if graph is None else max(self.interval, self.epochs // 3)
        callbacks = [_Curves(self.curves), ValidateEvery(interval)]
        self._fit(label, self.epochs, 1.0, graph, held, callbacks)

    def carry_on(
        self,
        label: str,
        share: float,
        rate: float,
        held: Held | None = None,
        graph: KnowledgeGraph | None = None,
    ) -> None:
        """For a share of the epochs, at a share of the learning rate, and without validation."""
        epochs = max(round(share * self.epochs), 1)
        self._fit(label, epochs, rate, graph, held, [], limit_val_batches=0)

    def fork(self) -> "Training":
        return replace(self, model=copy.deepcopy(self.model), _sums=dict(self._sums), curves=[])

    def _fit(
        self,
        label: str,
        epochs: int,
        rate: float,
        graph: KnowledgeGraph | None,
        held: Held | None,
        callbacks: list[pl.Callback],
        **options: Any,
    ) -> None:
        settings, most, module = self.settings, self.settings.max_ranked or 0, self._module()
        feed = KGEDataModule(
            graph or self.graph,
            settings.negatives,
            settings.sampling,
            group_size=_LARGE_GROUP if self.graph.num_nodes >= _MANY_ENTITIES else _GROUP,
            max_valid_triples=min(usual.VALID_TRIPLES, max(most // 5, usual.FEWEST_RANKED)),
            seed=settings.seed + self._fits,
        )
        self._fits += 1
        module.lr *= rate
        callbacks = [*callbacks, _Sums(self._sums, held or {})]
        self.fitter.fit(module, feed, epochs, label, callbacks, **options)

    def _module(self) -> KGEModule:
        given = {
            name: getattr(self.settings, name) for name in ("lr", "margin", "weight_decay", "n3")
        }
        loss: Any = self.settings.loss and self.settings.loss.replace("-", "_")
        return KGEModule(self.model, loss, **given)


def new_model(graph: KnowledgeGraph, settings: KGESettings) -> Any:
    kind = model_class(settings.model or usual.MODEL)
    dim = settings.dim or description_of(kind).usual_dim or usual.DIM
    check_fits(graph, kind.__name__.lower(), dim, "--dim")
    return kind(graph.num_nodes, graph.num_relations, dim)


def check_fits(graph: KnowledgeGraph, model: str, dim: int, setting: str, copies: int = 6) -> None:
    """There are ``copies`` of the model at the peak, as ``benchmarks.scale.stages`` measures."""
    with torch.device("meta"):
        built = model_class(model)(graph.num_nodes, graph.num_relations, dim)
    weights = sum(parameter.nbytes for parameter in built.parameters())
    check_memory("this job", copies * weights + 200 * len(graph.train), f"lower {setting}")
