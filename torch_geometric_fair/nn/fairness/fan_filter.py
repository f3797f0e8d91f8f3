from os import PathLike
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import Linear, Module

from torch_geometric_fair.io.storage.models import load_model
from torch_geometric_fair.io.storage.weights import (
    REMOVER_FORMAT,
    assign_weights,
    open_weights,
    save_weights,
)
from torch_geometric_fair.nn.fairness.filtered_table import PartlyFiltered, WhollyFiltered
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory

_FORMAT = 1


class FANFilter(Module):
    r"""The filter of "Adversarial Learning for Debiasing Knowledge Graph Embeddings" (Arduini et
    al., 2020). Once a :class:`FANModule` has trained it, it needs no attribute.

    .. math::
        F(x) = \mu + \sigma \big(z + \mathrm{MLP}(z)\big), \qquad z = \frac{x - \mu}{\sigma} A

    It starts as the identity. Training sets :math:`\mu` and :math:`\sigma`, and may set :math:`A`
    to LEACE's map.

    Args:
        channels: The size of a vector.
        hidden_channels: The size of the hidden layer.

    Shapes:
        - **input, output:** ``[*, channels]``.
    """

    mean: Tensor
    std: Tensor
    eraser: Tensor

    def __init__(self, channels: int, hidden_channels: int = 256) -> None:
        super().__init__()
        check_at_least(1, channels=channels, hidden_channels=hidden_channels)
        self.channels = channels
        self.hidden_channels = hidden_channels
        self.hidden = Linear(channels, hidden_channels)
        self.out = Linear(hidden_channels, channels)
        self.register_buffer("mean", torch.empty(channels))
        self.register_buffer("std", torch.empty(channels))
        self.register_buffer("eraser", torch.empty(channels, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.hidden.reset_parameters()
        for tensor in (self.out.weight, self.out.bias, self.mean):
            torch.nn.init.zeros_(tensor)
        torch.nn.init.ones_(self.std)
        torch.nn.init.eye_(self.eraser)

    def forward(self, x: Tensor) -> Tensor:
        """The filtered vectors.

        Args:
            x: The vectors, with the channels in the last dimension.
        """
        if x.size(-1) != self.channels:
            raise InputError(f"x has {x.size(-1)} channels, but the filter has {self.channels}")
        out = self.mean + self.std * refine(self, standardise(self, x) @ self.eraser)
        return out.to(x.dtype)

    def after(self, table: Module, mask: Tensor | None = None) -> Module:
        """An embedding table with this filter behind it, such as a ``KGEModel``'s ``node_emb``.

        Args:
            table: A module from indices to vectors.
            mask: The rows to filter: the people, among entities of all kinds. By default, all.
        """
        if mask is None:
            return WhollyFiltered(table, self)
        rows = getattr(table, "num_embeddings", len(mask))
        if mask.dtype != torch.bool or mask.shape != (rows,):
            raise InputError(f"mask must be a boolean vector with {rows} entries")
        return PartlyFiltered(table, self, mask)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the filter, which holds no attribute.

        Args:
            path: The safetensors file to write.
        """
        settings = {"channels": self.channels, "hidden_channels": self.hidden_channels}
        save_weights(path, "filter", _FORMAT, self.state_dict(), settings)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "FANFilter":
        """Opens a filter, frozen.

        Args:
            path: A file from :meth:`save`, or a saved :class:`removal.FAN` or
                :class:`removal.LEACE`, such as ``pyg-fair filter`` writes.
        """
        return load_model(path, "filter")


def standardise(fan: FANFilter, x: Tensor) -> Tensor:
    return ((x - fan.mean) / fan.std).to(fan.mean.dtype)


def refine(fan: FANFilter, z: Tensor) -> Tensor:
    return z + fan.out(torch.nn.functional.leaky_relu(fan.hidden(z), 0.2))


def filter_from(weights: dict[str, Tensor], **sizes: int) -> FANFilter:
    """A frozen filter on these very tensors, which must have any ``sizes`` that are stated."""
    hidden_channels, channels = weights["hidden.weight"].shape
    with torch.device("meta"):  # sizes are checked against the weights before any is allocated
        fan = FANFilter(**{"channels": channels, "hidden_channels": hidden_channels, **sizes})
    assign_weights(fan, weights)
    if not fan.std.all():
        raise InputError("its std, by which it divides, holds a 0")
    return fan.requires_grad_(False)


def affine_weights(mean: Tensor, reading: Tensor, removal: Tensor) -> dict[str, Tensor]:
    """The weights of a filter that is LEACE's map, with an MLP that adds nothing."""
    channels = len(mean)
    if reading.shape != (channels, len(removal)) or removal.shape != reading.T.shape:
        raise InputError("the shapes of its tensors do not fit together")
    check_memory("this filter", 24 * channels**2, "open it with removal.load")
    return {
        "mean": mean,
        "std": torch.ones_like(mean),
        "eraser": torch.eye(channels).to(mean) - reading @ removal,
        "hidden.weight": mean.new_zeros(1, channels),
        "hidden.bias": mean.new_zeros(1),
        "out.weight": mean.new_zeros(channels, 1),
        "out.bias": torch.zeros_like(mean),
    }


_PartlyFiltered = PartlyFiltered  # the name under which models that were saved whole have it


def restored(path: Path, kind: str) -> FANFilter:
    if kind == "remover":
        with open_weights(path, "remover", REMOVER_FORMAT) as (tensors, settings):
            if settings["method"] in ("fan", "leace"):
                tensors = {k: v for k, v in tensors.items() if not k.startswith("outline.")}
                weights = tensors if settings["method"] == "fan" else affine_weights(**tensors)
                return filter_from(weights)
        raise InputError(f"{path} holds a remover that is no filter; use removal.load")
    with open_weights(path, "filter", _FORMAT) as (tensors, settings):
        return filter_from(tensors, **settings)
