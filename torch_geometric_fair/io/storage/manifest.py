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
OF_AN_OWNER = (*REPORT, *MODEL, PRIVATE, "privacy.html")
UNKNOWN = ""  # the command, where versions up to 0.2.0 did not note it
_ENDINGS = {"parquet": ".parquet", "csv": ".csv", "word2vec": ".txt"}
_FORMAT = 2
_MOST_BYTES = 2**26
_SECONDS_TO_WRITE = 600  # a report is saved last, but a copy of its folder may take another order

Files = dict[str, str | None]
"""The checksum of each relative path, or ``None`` where it is not proved who wrote the file."""


def file_names(formats: Sequence[str] | None, name: str = "embeddings") -> list[str]:
    return [name + ending for ending in (".npz", *(_ENDINGS[each] for each in formats or ()))]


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
    return {UNKNOWN: dict.fromkeys(_files_by_report(folder))}


def _files_by_report(folder: Path) -> list[str]:
    """Version 0.1.0 wrote no manifest, so this goes by its report's kind, and by time."""
    report = _read(folder / REPORT[0])
    settings, owners = report.get("settings"), report.get("owners")
    if not isinstance(settings, dict) or "notes" not in report:
        return []
    if isinstance(owners, dict):
        names = [f"{owner}/{name}" for owner in owners for name in OF_AN_OWNER]
        names += OF_AN_OWNER[len(REPORT) :] if len(owners) == 1 else ["privacy.html"]  # a peer's
    elif "method" in settings:
        names = ["embeddings.npz", "filter.safetensors"]
    elif "debias" in settings and "triples" not in report:
        names = ["embeddings.npz", "embeddings.txt"]
    else:
        names = [*MODEL, "model.facts.parquet"] if "triples" in report else []
    latest = (folder / REPORT[0]).stat().st_mtime + _SECONDS_TO_WRITE
    return [n for n in names if (folder / n).is_file() and (folder / n).stat().st_mtime <= latest]


def _read(path: Path) -> dict[str, Any]:
    """Empty unless it is a JSON object: what cannot be read proves nothing."""
    try:
        found = json.loads(path.read_bytes()) if path.stat().st_size <= _MOST_BYTES else None
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}
