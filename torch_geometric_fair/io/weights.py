"""Tensors and a few settings in one safetensors file, with a kind and a format number."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.utils.errors import InputError


def save_weights(
    path: str | PathLike[str], kind: str, version: int, tensors: dict[str, Tensor], settings: Any
) -> None:
    header = {f"torch_geometric_fair.{kind}": str(version), "settings": json.dumps(settings)}
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with staged(Path(path).parent) as stage:
        (stage / Path(path).name).write_bytes(safetensors.torch.save(packed, header))


@contextmanager
def open_weights(
    path: str | PathLike[str], kind: str, version: int
) -> Iterator[tuple[dict[str, Tensor], Any]]:
    """Yields the tensors and the settings. A mismatch within the block is blamed on the file."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata() or {}
        found = header.get(f"torch_geometric_fair.{kind}")
        if found != str(version):
            raise InputError(f"it has format {found}, and this version reads format {version}")
        tensors = {name: x.clone() for name, x in safetensors.torch.load_file(path).items()}
        yield tensors, json.loads(header["settings"])
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} is not a saved {kind} model: {error}") from error
