import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from torch_geometric_fair.utils.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_BYTES_PER_BYTE, _BYTES_PER_ROW, _PACKING = 5, 100, 3


def check_memory(job: str, further_bytes: float, advice: str) -> float:
    """Refuses a job that needs more than this process can get. Returns its estimated peak."""
    held = psutil.Process().memory_info().rss
    needed, limit = held + further_bytes, _limit(held)
    if needed > limit:
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {limit / 1e9:,.1f} GB are "
            f"available; {advice}"
        )
    return needed


def check_file_fits(path: Path, unpacked_bytes: int | None = None, rows: int = 0) -> None:
    """By its size alone, so that it is refused at once."""
    size = path.stat().st_size * (1, _PACKING)[path.suffix.lower() in (".gz", ".parquet", ".pq")]
    needed = _BYTES_PER_BYTE * (unpacked_bytes or size) + _BYTES_PER_ROW * rows
    check_memory(f"reading {path}", needed, "use a part of it, or a larger machine")


@contextmanager
def quick_collections() -> Iterator[None]:
    """A job collects garbage between its trainings, and need not search the libraries each time."""
    is_ours = gc.get_freeze_count() == 0
    if is_ours:
        gc.freeze()
    try:
        yield
    finally:
        if is_ours:
            gc.unfreeze()


def return_freed_memory() -> None:
    """glibc keeps the pages of freed tensors, and seldom finds a use for them again."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _limit(held: int) -> int:
    """In a container the system still reports the whole machine's memory."""
    texts = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file())
    limits = [held + psutil.virtual_memory().available, *(int(t) for t in texts if t != "max")]
    if hasattr(psutil, "RLIMIT_AS"):  # ulimit -v
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)
