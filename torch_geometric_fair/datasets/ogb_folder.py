"""Finds an OGB data set's folder, without ogb's prompts, pickles and version check."""

import csv
import importlib
import sys
from importlib.resources import files
from os import PathLike
from pathlib import Path
from types import ModuleType
from zipfile import ZipFile

from torch_geometric_fair.io.storage.download import ARCHIVE_ERRORS, clear_dead_downloads, download
from torch_geometric_fair.io.storage.scratch import scratch_folder
from torch_geometric_fair.utils.checks import check_choice
from torch_geometric_fair.utils.errors import InputError


def import_ogb(name: str) -> ModuleType:
    """ogb asks PyPI for its latest version on import, unless it cannot import ``outdated``."""
    hidden = "outdated" not in sys.modules
    if hidden:
        sys.modules["outdated"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module(f"ogb.{name}")
    finally:
        if hidden:
            del sys.modules["outdated"]


def catalogue_entry(task: str, name: str) -> dict[str, str]:
    with files(import_ogb(task)).joinpath("master.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    check_choice(list(rows[0])[1:], name=name)
    entry = {row[""]: row[name] for row in rows}
    return entry | {"url": entry["url"].replace("http://", "https://", 1)}


def ogb_folder(root: str | PathLike[str], name: str, entry: dict[str, str]) -> Path:
    """``root/ogbn_arxiv`` and so on, as ogb names them. It is downloaded if it does not exist."""
    folder, release = Path(root, name.replace("-", "_")), f"RELEASE_v{entry['version']}.txt"
    if not folder.exists():
        clear_dead_downloads(folder.parent)
        with scratch_folder(folder.parent) as scratch:
            unpacked = scratch / entry["download_name"]
            try:
                download(entry["url"], scratch / "download.zip")
                with ZipFile(scratch / "download.zip") as archive:
                    archive.extractall(scratch)  # which checks each file's CRC
                if not (unpacked / release).exists():
                    raise InputError(f"it has no {unpacked.name}/{release}")
            except (InputError, *ARCHIVE_ERRORS) as error:
                raise InputError(
                    f"{folder} does not exist, and {entry['url']} could not be downloaded: {error}"
                ) from error
            unpacked.rename(folder)
    if not (folder / release).exists():
        raise InputError(f"{folder} has no {release}, so it is incomplete or of another release")
    return folder
