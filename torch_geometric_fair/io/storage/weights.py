"""Tensors and a few settings in a safetensors file, with a kind and a format number.

Tensors that give people away go in a private file beside it. Both hold the same fingerprint.
"""

import hashlib
import json
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import Module

from torch_geometric_fair.io.storage.private import (
    check_belongs,
    create_private,
    is_at_hand,
    private_facts,
    private_tensors,
    released_facts,
)
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory

REMOVER_FORMAT = 1
_PRIVATE_OF = "private_part_of"

_MISMATCHES = (
    safetensors.SafetensorError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_weights(
    path: str | PathLike[str],
    kind: str,
    version: int,
    tensors: dict[str, Tensor],
    settings: Any,
    private: dict[str, Tensor] | None = None,
) -> None:
    """The private files of a model that this replaces go with it."""
    path, packed = Path(path), _packed(tensors)
    text = json.dumps(settings, default=np.generic.item)
    # A checksum of the private tensors would let a reader test a guess at them.
    fingerprint = secrets.token_hex(16) if private else _digest(packed, text)
    header = {
        f"torch_geometric_fair.{kind}": str(version),
        "settings": text,
        "fingerprint": fingerprint,
    }
    stale = [] if fingerprint_of(path) == fingerprint else _private_files(path)
    with staged(path.parent) as stage:
        if private:
            header["has_private_part"] = "true"
            stale = [each for each in stale if each != private_tensors(path)]
            secret = safetensors.torch.save(_packed(private), {_PRIVATE_OF: fingerprint})
            create_private(private_tensors(stage / path.name)).write_bytes(secret)
        (stage / path.name).write_bytes(_in_order(safetensors.torch.save(packed, header)))
    for each in stale:
        each.unlink(missing_ok=True)


def _in_order(file: bytes) -> bytes:
    """safetensors writes its metadata in a random order, which would change the checksum."""
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.dumps(json.loads(file[8:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    return b"".join([len(header).to_bytes(8, "little"), header, memoryview(file)[end:]])


def _private_files(model: Path) -> list[Path]:
    """Those that can only be ours: the user's own table may be called ``graph.facts.parquet``."""
    files = [private_facts(model)]
    if _PRIVATE_OF in _header_if_any(private_tensors(model)):
        files.append(private_tensors(model))
    if "torch_geometric_fair.kge" in _header_if_any(model) and not fingerprint_of(model):
        files.append(released_facts(model))
    return files


def kind_of(path: Path, kinds: list[str], wanted: str | None) -> str:
    _check_fits(path)
    with _blaming(path, f"a saved {wanted} model" if wanted else "a saved model"):
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
        if _PRIVATE_OF in header:
            raise InputError("it is the private part of one; give the file with the plain name")
        for kind in kinds:
            if f"torch_geometric_fair.{kind}" in header:
                return kind
        raise InputError("this package did not write it")


def fingerprint_of(path: Path) -> str | None:
    """Versions up to 0.2.0 wrote none."""
    return _header_if_any(path).get("fingerprint")


def missing_private_file(path: str | PathLike[str]) -> Path | None:
    private = private_tensors(Path(path))
    is_missing = "has_private_part" in _header_if_any(path) and not is_at_hand(private)
    return private if is_missing else None


@contextmanager
def open_weights(
    path: str | PathLike[str], kind: str, version: int
) -> Iterator[tuple[dict[str, Tensor], Any]]:
    """Yields the tensors, with the private ones if they are at hand, and the settings. Formats up
    to ``version`` are read. A mismatch within the block is blamed on the file."""
    _check_fits(path := Path(path))
    with _blaming(path, f"a saved {kind} model"):
        header, tensors = _read(path)
        found = header.get(f"torch_geometric_fair.{kind}")
        if found not in [str(each) for each in range(1, version + 1)]:
            raise InputError(f"it has format {found}, and this version reads up to {version}")
    if "has_private_part" in header and is_at_hand(private := private_tensors(path)):
        _check_fits(private)
        with _blaming(private, "the private part of a model"):
            private_header, more = _read(private)
        check_belongs(private, private_header.get(_PRIVATE_OF), path, header.get("fingerprint"))
        tensors |= more
    with _blaming(path, f"a saved {kind} model"):
        yield tensors, _read_settings(header["settings"])


@contextmanager
def _blaming(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except _MISMATCHES as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        cause = " ".join(cause.split())[:300]
        raise InputError(f"{path} is not {what}: {cause}") from error


def _read(path: Path) -> tuple[dict[str, str], dict[str, Tensor]]:
    tensors = {name: x.clone() for name, x in safetensors.torch.load_file(path).items()}
    for name, tensor in tensors.items():
        if tensor.is_complex() or not tensor.isfinite().all():
            raise InputError(f"{name} holds NaN, infinite or complex numbers")
    return _header_if_any(path), tensors


def _check_fits(path: Path) -> None:
    # The file is mapped, and then copied.
    check_memory(f"reading {path}", 2 * path.stat().st_size, "use a larger machine")


def _header_if_any(path: str | PathLike[str]) -> dict[str, str]:
    """A damaged or missing file has none, and :func:`open_weights` will say why."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except (safetensors.SafetensorError, OSError):
        return {}


def _packed(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def _digest(tensors: dict[str, Tensor], settings: str) -> str:
    """So a model that is loaded and saved again keeps its file of facts."""
    digest = hashlib.sha256(settings.encode())
    for name in sorted(name for name, each in tensors.items() if each.numel()):
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def assign_weights(module: Module, tensors: dict[str, Tensor]) -> None:
    """Fills a module that was built on the meta device, so that wrong sizes allocate nothing."""
    kinds = {tensor.dtype for tensor in tensors.values()}
    if len(kinds) != 1 or not kinds.pop().is_floating_point:
        raise InputError("its weights are not all of one floating-point type")
    module.load_state_dict(tensors, assign=True)


def _read_settings(text: str) -> dict[str, Any]:
    settings = json.loads(text)
    if not isinstance(settings, dict):
        raise InputError("its settings have no names")
    for name, value in settings.items():
        if isinstance(value, float) and math.isnan(value):
            raise InputError(f"its {name} is NaN")
    return settings
