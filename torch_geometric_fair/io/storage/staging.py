import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torch_geometric_fair.io.storage.results import ResultGuard
from torch_geometric_fair.io.storage.scratch import scratch_folder


@contextmanager
def staged(folder: Path, guard: ResultGuard | None = None) -> Iterator[Path]:
    """Yields a scratch folder, whose files move into ``folder`` only once all are on disk.

    Without a ``guard``, they replace what is in their way, and nothing else is removed.
    """
    if guard:
        guard.clear_dead_runs(folder)
    with scratch_folder(folder) as scratch:
        yield scratch
        written = set(scratch.rglob("*"))
        for path in written:  # before anything is removed, since a full disk may show only now
            _sync(path)
        if guard:
            guard.make_way(scratch, folder)
        paths = sorted(scratch.rglob("*"))
        for path in set(paths) - written:
            _sync(path)
        for path in paths:
            target = folder / path.relative_to(scratch)
            if path.is_dir():
                target.mkdir(exist_ok=True)
            else:
                path.replace(target)
        _sync(folder)


def _sync(path: Path) -> None:
    if os.name == "posix":  # Windows cannot sync what is open for reading
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)


def _flush(descriptor: int) -> None:
    import fcntl

    if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync leaves the data in the drive's cache
        with suppress(OSError):  # which some file systems do not offer
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)
