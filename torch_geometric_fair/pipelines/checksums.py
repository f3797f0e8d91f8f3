"""What ties a report to the files that its job read and wrote."""

import hashlib
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from torch_geometric_fair.inputs.request import MODELS, Request
from torch_geometric_fair.io.graphs.records import GraphFile
from torch_geometric_fair.io.storage.manifest import checksum, model_file
from torch_geometric_fair.utils.sources import InMemory, Source


def of_inputs(request: Request) -> list[dict[str, str]]:
    """Whoever knows most people's attribute could try guesses at the rest against the checksum of
    the node table. So that one is taken together with the job's main input."""
    sources = sorted(request.sources(), key=lambda each: each[0] not in request.positional)
    parts = [(role, source.name, _parts(role, source)) for role, source in sources]
    parts = [each for each in parts if each[2]]
    first = next((each for each in parts if each[0] not in ("nodes", *MODELS)), None)
    found = []
    for role, name, own in parts:
        entry = {"role": role.rstrip("_").replace("_", " "), "name": name}
        if role == "nodes" and first:
            entry["after"], own = first[1], first[2] + own
        found.append(entry | {"sha256": _digest(own)})
    return found


def of_outputs(folder: Path) -> list[dict[str, str]]:
    """The models and embeddings that may be passed on."""
    files = sorted([*folder.glob("*.safetensors"), *folder.glob("*.npz")])
    return [
        {"role": "written", "name": each.name, "sha256": checksum(each)}
        for each in files
        if ".private." not in each.name
    ]


def _parts(role: str, source: Source) -> list[Any]:
    """Files, or data in memory. A pipe or a live model has nothing that could be checked later."""
    if not isinstance(source, InMemory):
        path = model_file(source) if role in MODELS else source
        return list(filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]))
    content = source.content
    if hasattr(content, "report") and content.embeddings is not None:
        content = content.embeddings.numpy()
    return [content] if isinstance(content, pl.DataFrame | np.ndarray | GraphFile) else []


def _digest(parts: list[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        else:
            digest.update(joblib.hash(part, "sha1").encode())
    return digest.hexdigest()
