"""Checks of arguments, with messages that name the argument."""

import math
from collections.abc import Collection
from numbers import Integral

import torch
from torch import Tensor

from torch_geometric_fair.utils.errors import InputError


def check_at_least(minimum: int, **values: int) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or value < minimum:
            raise InputError(f"{name} must be a whole number of at least {minimum}, got {value!r}")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not (math.isfinite(value) and value > 0):
            raise InputError(f"{name} must be a finite number above 0, got {value!r}")


def check_non_negative(**values: float) -> None:
    for name, value in values.items():
        if not (math.isfinite(value) and value >= 0):
            raise InputError(f"{name} must be a finite number of at least 0, got {value!r}")


def check_fraction(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be between 0 and 1, got {value!r}")


def check_choice(choices: Collection[object], **values: object) -> None:
    for name, value in values.items():
        if value not in choices:
            raise InputError(f"{name} must be one of {list(choices)}, got {value!r}")


def check_index(name: str, index: Tensor, size: int) -> None:
    """Compiled kernels do not check bounds, and torch wraps negative indices round."""
    if index.dtype not in (torch.int32, torch.int64):
        raise InputError(f"{name} must hold int64 or int32 indices, got {index.dtype}")
    if index.numel() == 0:
        return
    low, high = (int(bound) for bound in torch.aminmax(index))
    if low < 0 or high >= size:
        bad = low if low < 0 else high
        raise InputError(f"{name} holds index {bad}, outside the range 0 to {size - 1}")


def check_pairs(name: str, index: Tensor, num_nodes: int) -> None:
    if index.dim() != 2 or index.size(0) != 2:
        raise InputError(f"{name} must have shape [2, *], got {list(index.shape)}")
    check_index(name, index, num_nodes)


def as_embeddings(embeddings: object) -> Tensor:
    """A finite matrix on the CPU, without gradient."""
    matrix = torch.as_tensor(embeddings).detach().cpu()
    if matrix.dim() == 1:
        matrix = matrix[:, None]
    if matrix.dim() != 2 or matrix.numel() == 0:
        raise InputError(f"embeddings must be a non-empty matrix, got shape {list(matrix.shape)}")
    broken = (~matrix.isfinite()).any(dim=1).nonzero()
    if len(broken):
        raise InputError(
            f"embeddings hold NaN or infinity in {len(broken)} rows, first in row {int(broken[0])}"
        )
    return matrix
