"""Which command wrote which files of a folder, so that it can tell its own from all others."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MANIFEST = ".pyg-fair-files.json"
REPORT = ("report.json", "report.html")
MODEL = ("embeddings.npz", "model.safetensors")
PRIVATE = "model.private.safetensors"
FACTS = "model.facts.private.parquet"
OF_AN_OWNER = (*REPORT, *MODEL, PRIVATE, FACTS, "privacy.html")
UNKNOWN = ""  # the command, where version 0.2.0 did not note it
_ENDINGS = {"parquet": ".parquet", "csv": ".csv", "word2vec": ".txt"}
_FORMAT = 2
_MOST_BYTES = 2**26

Files = dict[str, str | None]
"""The checksum of each relative path. Version 0.2.0 left it out for files that it took over."""


def file_names(formats: Sequence[str] | None, name: str = "embeddings") -> list[str]:
    return [name + ending for ending in (".npz", *(_ENDINGS[each] for each in formats or ()))]


def model_file(path: Path) -> Path:
    """A folder of results stands for its model, or else its remover."""
    files = [path / name for name in ("model.safetensors", "filter.safetensors")]
    return next(filter(Path.exists, files), files[0]) if path.is_dir() else path


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_manifest(folder: Path, runs: dict[str, Files]) -> None:
    commands = {command: files for command, files in runs.items() if files}
    text = json.dumps({"format": _FORMAT, "commands": commands}, indent=2)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def earlier_runs(folder: Path) -> dict[str, Files]:
    """By command."""
    match _read(folder / MANIFEST):
        case {"format": 2, "commands": dict(runs)}:
            return {command: files for command, files in runs.items() if isinstance(files, dict)}
        case {"format": 1, "files": dict(files)}:
            return {UNKNOWN: files}
    return {}


def _read(path: Path) -> dict[str, Any]:
    """Empty unless it is a JSON object: what cannot be read proves nothing."""
    try:
        found = json.loads(path.read_bytes()) if path.stat().st_size <= _MOST_BYTES else None
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
