"""Folders for unfinished files. Each has a lock, which the system frees when its process dies."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".partial-"
_NAME_BYTES = 8
_NO_LOCK = OSError, NotImplementedError  # it is taken, or the file system has no locks


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / f"{PREFIX}{secrets.token_hex(_NAME_BYTES)}"
    lock = _lock_of(folder)
    with suppress(*_NO_LOCK):
        lock.acquire()  # first, so that the folder never looks dead
    try:
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        _remove(folder, lock)


def dead_scratch_folders(parent: Path) -> list[Path]:
    """One without our kind of name, or without its lock's file, is the user's own."""
    dead = []
    for folder in parent.glob(PREFIX + "[0-9a-f]" * 2 * _NAME_BYTES):
        lock = _lock_of(folder)
        if folder.is_dir() and not folder.is_symlink() and Path(lock.lock_file).exists():
            with suppress(*_NO_LOCK), lock:
                dead.append(folder)
    return dead


def remove_scratch_folder(folder: Path) -> None:
    _remove(folder, _lock_of(folder))


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_name(f".writing-{folder.name.removeprefix(PREFIX)}"), timeout=0)


def _remove(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
