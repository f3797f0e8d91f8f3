"""Downloads that are checked. PyG's ``download_url`` takes a cut-off file for a whole one."""

import gzip
import http.client
import logging
import shutil
import urllib.request
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch_geometric_fair.io.storage import scratch
from torch_geometric_fair.io.storage.manifest import checksum
from torch_geometric_fair.utils.errors import InputError

ARCHIVE_ERRORS = zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError
_SECONDS_OF_SILENCE = 60


@dataclass(frozen=True)
class Published:
    """What is known of a publisher's file."""

    sha256: str | None = None
    lines: int | None = None

    def check(self, path: Path) -> None:
        """An archive is also held to its own CRC."""
        if self.sha256 is not None and (found := checksum(path)) != self.sha256:
            raise InputError(f"its SHA-256 is {found}, and should be {self.sha256}")
        if self.lines is not None and (count := len(path.read_bytes().splitlines())) != self.lines:
            raise InputError(f"it has {count:,} lines, and should have {self.lines:,}")
        try:
            if path.suffix == ".gz":
                with gzip.open(path) as file:
                    file.seek(0, 2)
            elif path.suffix == ".zip":
                with zipfile.ZipFile(path) as archive:
                    if (member := archive.testzip()) is not None:
                        raise InputError(f"{member} in it is damaged")
        except ARCHIVE_ERRORS as error:
            raise InputError(f"it is not a whole archive: {error}") from error


class _StayOnHTTPS(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, request: urllib.request.Request, *answer: Any) -> Any:
        redirected = super().redirect_request(request, *answer)
        if redirected and request.type == "https" and redirected.type != "https":
            raise InputError(f"it redirects to {redirected.full_url}, which has no certificate")
        return redirected


def download(url: str, path: Path) -> None:
    """``path`` should be in a scratch folder, so that a failure leaves nothing behind."""
    logging.getLogger("torch_geometric_fair").info("Downloading %s", url)
    opener = urllib.request.build_opener(_StayOnHTTPS)
    try:
        with opener.open(url, timeout=_SECONDS_OF_SILENCE) as response, path.open("wb") as file:
            announced = response.length
            shutil.copyfileobj(response, file)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(str(error)) from error
    if announced not in (None, size := path.stat().st_size):
        raise InputError(f"it broke off after {size:,} of {announced:,} bytes")


def unpack(archive: Path, member: str, path: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as files, files.open(member) as file, path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
    except (*ARCHIVE_ERRORS, KeyError) as error:
        raise InputError(str(error)) from error


def clear_dead_downloads(folder: Path) -> None:
    for dead in scratch.dead_scratch_folders(folder):
        scratch.remove_scratch_folder(dead)
