"""Files that give people away. They lie beside a model, and only their owner can open them."""

import os
from pathlib import Path

from torch_geometric_fair.utils.errors import InputError


def private_tensors(model: Path) -> Path:
    return model.with_name(f"{model.stem}.private{model.suffix}")


def private_facts(model: Path) -> Path:
    return _beside(model, ".facts.private.parquet")


def released_facts(model: Path) -> Path:
    """Where version 0.2.0 kept them."""
    return _beside(model, ".facts.parquet")


def companions(model: Path) -> list[Path]:
    return [private_tensors(model), private_facts(model), released_facts(model)]


def _beside(model: Path, ending: str) -> Path:
    return model.with_name(model.name.removesuffix(".safetensors") + ending)


def create_private(path: Path) -> Path:
    """Makes the file, empty and with mode 0600, which writing and moving it keep."""
    path.touch(mode=0o600, exist_ok=False)
    return path


def is_at_hand(path: Path) -> bool:
    """To another user, a private file is as good as absent."""
    return os.access(path, os.R_OK)


def check_belongs(path: Path, claimed: str | None, model: Path, fingerprint: str | None) -> None:
    if claimed != fingerprint:
        raise InputError(
            f"{path} was saved with another model than {model.name}; put the right one there, or "
            "remove it to go on without it"
        )
