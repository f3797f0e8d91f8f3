from dataclasses import dataclass, field
from typing import ClassVar, Self

import torch
from torch import Tensor

from torch_geometric_fair.lightning import FANDataModule, FANModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.nn.fairness.fan_filter import FANFilter, filter_from
from torch_geometric_fair.removal.remover import ROWS_AT_ONCE, Remover
from torch_geometric_fair.removal.state import State
from torch_geometric_fair.settings.filter import EPOCHS, PRESET, RECONSTRUCTION_WEIGHT, Preset
from torch_geometric_fair.utils.checks import check_at_least


@dataclass(kw_only=True, eq=False)
class FAN(Remover):
    r"""Trains a :class:`FANFilter`, as :class:`FANModule` describes. It removes part of
    the non-linear leakage, and needs no attribute once it is fitted. Nothing is proved.

    Args:
        reconstruction_weight: :math:`\lambda`. A smaller one removes more, and keeps less.
        preset: ``'robust'``, or ``'paper'`` for FAN's plain form.
        epochs: How many epochs. With the paper's preset, probes on validation rows choose one.
        test: The share of labelled rows that the fit never sees: the ``test_mask`` of a
            :class:`FANDataModule` with the same ``test`` and ``seed``.
        seed: The seed of the split, the weights and the batches.
        progress: Show a progress bar.
        device: Where to train.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
    """

    method = "fan"
    _shapes: ClassVar = {
        "mean": "d",
        "std": "d",
        "eraser": "dd",
        "hidden.weight": "hd",
        "hidden.bias": "h",
        "out.weight": "dh",
        "out.bias": "d",
    }

    reconstruction_weight: float = RECONSTRUCTION_WEIGHT
    preset: Preset = PRESET
    epochs: int = EPOCHS
    test: float = 0.0
    seed: int = 0
    progress: bool = field(default=False, repr=False)
    device: str = field(default="cpu", repr=False)

    def __post_init__(self) -> None:
        check_at_least(1, epochs=self.epochs)

    def load_state_dict(self, state: State) -> Self:
        self._sizes(state)
        filter_from(
            {name: state[name] for name in self._shapes}
        )  # refuses weights that no filter can have
        return super().load_state_dict(state)

    def _fit(self, x: Tensor, attributes: list[Attribute]) -> State:
        weight = float(self.reconstruction_weight)
        with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
            data = FANDataModule(x, attributes, test=self.test, seed=self.seed)
            torch.default_generator.manual_seed(int(self.seed))
            module = FANModule(FANFilter(x.size(1)), weight, preset=self.preset)
            fitter = Fitter(self.progress, self.device)
            fitter.fit(module, data, int(self.epochs), f"Training, λ = {weight:g}")
        return module.filter.state_dict()

    def _transform(self, x: Tensor, attributes: list[Attribute]) -> Tensor:
        fan = filter_from({name: self._state[name] for name in self._shapes})
        return torch.cat([fan(part) for part in x.split(ROWS_AT_ONCE)])
