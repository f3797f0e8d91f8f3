import copy
from typing import Any, get_args

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import ModuleList

from torch_geometric_fair.lightning.core.finishing_module import FinishingModule
from torch_geometric_fair.lightning.core.keep_best import KeepBest
from torch_geometric_fair.lightning.fan.fan_data_module import (
    DISCRIMINATOR_STEPS,
    FANBatch,
    FANDataModule,
)
from torch_geometric_fair.lightning.fan.lookalikes import with_lookalikes
from torch_geometric_fair.lightning.fan.losses import Layout, kernel_dependence, prediction_loss
from torch_geometric_fair.metadata.encoding import Encoding
from torch_geometric_fair.metrics.probes.quick_leakage import quick_leakage
from torch_geometric_fair.mixing.geometry import units
from torch_geometric_fair.nn import FANFilter, LinearEraser
from torch_geometric_fair.nn.fairness.discriminator import Discriminator
from torch_geometric_fair.nn.fairness.fan_filter import refine, standardise
from torch_geometric_fair.settings.filter import PRESET, RECONSTRUCTION_WEIGHT, Preset
from torch_geometric_fair.utils.checks import check_at_least, check_choice, check_positive
from torch_geometric_fair.utils.distributed import sum_over_processes
from torch_geometric_fair.utils.errors import InputError

_BETAS = (0.5, 0.999)
_KERNEL_WEIGHT, _AVERAGING = 45.0, 0.99  # of the robust preset


class _Preset(tuple[Any, ...]):
    """What a module of format 1 holds, if it was saved whole."""

    def __new__(cls, *fields: Any) -> "_Preset":
        return super().__new__(cls, fields)


class FANModule(FinishingModule):
    r"""Trains a :class:`FANFilter` against a discriminator, on a :class:`FANDataModule`.

    The filter minimises :math:`\lambda \|F(x) - x\|^2 / d`, on standardised vectors, minus the
    discriminator's loss. After each epoch fresh probes attack the validation rows. It logs the
    strongest one's ``val_probe_auc``, and ``val_score``: minus the sum of ``val_leakage``, in nats,
    and λ times ``val_distortion``. To load a checkpoint, pass a filter again:
    ``FANModule.load_from_checkpoint(path, filter=FANFilter(channels))``.

    Args:
        filter: The filter, which is trained in place and left frozen.
        reconstruction_weight: :math:`\lambda`. A smaller one removes more, and keeps less.
        preset: ``'paper'`` is the objective above. ``'robust'`` is for people whom the filter never
            saw. It trains on many made-up people, labelled by a probe, and adds LEACE before the
            filter, an MMD penalty and a running average of the weights.
        lr: Adam's learning rate, for both sides.
        patience: With ``'paper'``, stop after this many epochs without a better score, and end on
            the best. ``None`` keeps the last epoch, as ``'robust'`` always does.
    """

    def __init__(
        self,
        filter: FANFilter,
        reconstruction_weight: float = RECONSTRUCTION_WEIGHT,
        *,
        preset: Preset = PRESET,
        lr: float = 1e-3,
        patience: int | None = 5,
    ) -> None:
        super().__init__()
        check_positive(reconstruction_weight=reconstruction_weight, lr=lr)
        check_choice(get_args(Preset), preset=preset)
        if patience is not None:
            check_at_least(1, patience=patience)
        self.save_hyperparameters(ignore="filter")
        self.reconstruction_weight = reconstruction_weight
        self.lr = lr
        self.patience = patience
        self._is_robust = preset == "robust"
        self._trainee = copy.deepcopy(filter).requires_grad_()
        self.filter = filter.requires_grad_(False)
        # Frozen between their own steps, so that Lightning and DDP see the filter alone.
        self.discriminators = ModuleList()
        self._opposing: list[torch.optim.Optimizer] = []
        self._opposing_states: list[dict[str, Any]] = []
        self._crowd: tuple[Tensor, Tensor] | None = None  # standardised rows, and their columns

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_preset" in state:
            state |= {"_is_robust": state.pop("_preset")[1], "_crowd": None}
        super().__setstate__(state)

    def forward(self, x: Tensor) -> Tensor:
        """The filtered vectors.

        Args:
            x: The vectors, with the channels in the last dimension.
        """
        return self.filter(x)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        data = self._data
        if data.embeddings.size(1) != self.filter.channels:
            raise InputError(
                f"the embeddings have {data.embeddings.size(1)} channels, "
                f"but the filter has {self.filter.channels}"
            )
        encoding = Encoding.fit(data.metadata_of(data.train_mask))
        sizes, is_class = encoding.attribute.bincount().tolist(), encoding.is_class
        ends = torch.tensor(sizes).cumsum(0).tolist()
        self._layout: Layout = [
            (slice(end - size, end), bool(is_class[end - 1]))
            for size, end in zip(sizes, ends, strict=True)
        ]
        if stage == "fit" or not self.discriminators:
            self._start_unless_continuing(self._input_layer(data), ends[-1])
        if stage == "fit" and self._is_robust:
            x, columns = data.fitted_rows()
            x = standardise(self.filter, x.to(self.filter.mean.device)).cpu()
            self._crowd = with_lookalikes(x, columns, self._layout, data.seed)

    def teardown(self, stage: str) -> None:
        self._crowd = None

    def _start_unless_continuing(self, layer: dict[str, Tensor], outputs: int) -> None:
        """A second fit goes on from the first only if it has the same data."""
        if self.discriminators:
            own, last = self.filter.state_dict(), list(self.discriminators.parameters())[-1]
            if len(last) == outputs and _unscaled(own).allclose(_unscaled(layer), 1e-3, 1e-4):
                return
            self.discriminators, self._opposing_states = ModuleList(), []
            self._trainee.reset_parameters()
            self.filter.load_state_dict(self._trainee.state_dict())
        self._add_discriminators(outputs)
        for each in (self.filter, self._trainee):
            each.load_state_dict(layer, strict=False)

    def _add_discriminators(self, outputs: int, count: int = 1) -> None:
        for _ in range(count):
            self.discriminators.append(Discriminator(self.filter.channels, outputs))
        self.discriminators.requires_grad_(False).to(self.filter.mean)

    def _input_layer(self, data: FANDataModule) -> dict[str, Tensor]:
        x = data.embeddings[data.train_mask]
        std, mean = torch.std_mean(x.to(torch.promote_types(x.dtype, torch.float32)), dim=0)
        std, eraser = std.where(std > 0, 1.0), torch.eye(x.size(1))
        if self._is_robust:
            std = units(x.to(std))  # a dot product cares more for a channel that varies more
            leace = LinearEraser().fit((x - mean) / std, data.metadata_of(data.train_mask))
            eraser = leace(eraser) - leace(torch.zeros(x.size(1)))
        return {"mean": mean, "std": std, "eraser": eraser}

    @property
    def _data(self) -> FANDataModule:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, FANDataModule):
            raise InputError("a FANModule takes its batches from a FANDataModule")
        return data

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self._trainee.parameters(), self.lr, _BETAS)

    def configure_callbacks(self) -> list[pl.Callback]:
        # So few rows cannot see a leak shrink, and would choose an epoch for its low distortion.
        if self.patience is None or self._is_robust:
            return []
        return [KeepBest("val_score", self.patience)]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["discriminator_optimizers"] = [each.state_dict() for each in self._opposing]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._opposing_states = checkpoint["discriminator_optimizers"]
        weights = checkpoint["state_dict"].items()
        biases = [
            v for k, v in weights if k.startswith("discriminators.") and k.endswith(".2.bias")
        ]
        if len(self.discriminators) != len(biases):
            self.discriminators = ModuleList()
            self._add_discriminators(len(biases[0]), len(biases))

    def on_train_start(self) -> None:
        self._opposing = [
            torch.optim.Adam(d.parameters(), self.lr, _BETAS) for d in self.discriminators
        ]
        for optimizer, state in zip(self._opposing, self._opposing_states, strict=False):
            optimizer.load_state_dict(state)

    def on_train_batch_start(self, batch: FANBatch, batch_idx: int) -> None:
        """Trains the discriminators."""
        x, all_columns = self._rows(batch)
        rows = len(batch.any_x)
        with torch.no_grad():
            filtered = self._as_seen(self._filtered(x[: DISCRIMINATOR_STEPS * rows]))
        parameters = list(self.discriminators.requires_grad_().parameters())
        for z, columns in zip(filtered.split(rows), all_columns.split(rows), strict=False):
            gradients = torch.autograd.grad(self._opposing_loss(z, columns), parameters)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = sum_over_processes(gradient)
            for optimizer in self._opposing:
                optimizer.step()
        self.discriminators.requires_grad_(False).zero_grad()

    def training_step(self, batch: FANBatch, batch_idx: int) -> Tensor:
        last = slice(-(3 if self._is_robust else 2) * len(batch.any_x), None)
        x, columns = (each[last] for each in self._rows(batch))
        z = self._filtered(x)
        distortion = (
            (z - x).square().mean() if self._crowd else _distortion(self._trainee, batch.any_x)
        )
        z = self._as_seen(z)
        loss = self.reconstruction_weight * distortion - self._opposing_loss(z, columns)
        if self._is_robust:
            loss = loss + _KERNEL_WEIGHT * kernel_dependence(z, columns, self._layout)
        self._record_loss(loss, 1)
        return loss

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        for average, latest in zip(
            self.filter.parameters(), self._trainee.parameters(), strict=True
        ):
            average.lerp_(latest.detach(), 1 - _AVERAGING * self._is_robust)

    def validation_step(self, x: Tensor, batch_idx: int) -> None:
        data, distortion = self._data, float(_distortion(self.filter, x))
        found = quick_leakage(self.filter(x).cpu(), data.metadata_of(data.val_mask), data.seed)
        leakage = found.get("leakage")
        # With too few rows to probe, the latest epoch is the best guess.
        score = (
            self.global_step
            if leakage is None
            else -leakage - self.reconstruction_weight * distortion
        )
        figures = {"val_distortion": distortion, "val_score": float(score)}
        figures |= {f"val_{name}": value for name, value in found.items()}
        self.log_dict(figures, batch_size=1, sync_dist=True)

    def _rows(self, batch: FANBatch) -> tuple[Tensor, Tensor]:
        """Standardised, and with their columns."""
        if self._crowd is None:
            return standardise(self._trainee, batch.x), batch.columns
        generator = torch.Generator().manual_seed(batch.seed)
        rows = torch.randint(len(self._crowd[0]), (len(batch.x),), generator=generator)
        return self._crowd[0][rows].to(self.filter.mean), self._crowd[1][rows].to(batch.columns)

    def _filtered(self, x: Tensor) -> Tensor:
        return refine(self._trainee, x @ self._trainee.eraser)

    def _as_seen(self, z: Tensor) -> Tensor:
        """A probe would scale a faint channel back up, so shrinking one must not pay."""
        return (z - z.mean(dim=0)) / (z.var(dim=0) + 1e-8).sqrt() if self._is_robust else z

    def _opposing_loss(self, z: Tensor, columns: Tensor) -> Tensor:
        return torch.stack(
            [prediction_loss(d(z), columns, self._layout) for d in self.discriminators]
        ).mean()


def _unscaled(layer: dict[str, Tensor]) -> Tensor:
    """The mean and the eraser, which do not depend on how a release scales the channels."""
    mean, std, eraser = (layer[name].cpu().double() for name in ("mean", "std", "eraser"))
    return torch.vstack([mean, eraser * std / std[:, None]])


def _distortion(fan: FANFilter, x: Tensor) -> Tensor:
    z = standardise(fan, x)
    return (refine(fan, z @ fan.eraser) - z).square().mean()
