"""The compiler settings that every kernel shares."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from torch_geometric_fair.utils.stages import COMPILING, announce

# Everything in fast-math but the promises of no NaN and no infinity: divergence must show.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


@cache
def _digest(folder: Path) -> bytes:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).digest()


class _Cache(FunctionCache):
    """numba watches only a kernel's own file. It may inline from its folder and from this one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = (Path(file).parent for file in (function.__code__.co_filename, __file__))
        self._cache_file._source_stamp = tuple(map(_digest, folders))  # noqa: SLF001

    def load_overload(self, *arguments: Any) -> Any:
        if (compiled := super().load_overload(*arguments)) is None:
            announce(COMPILING)
        return compiled


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles on first use, caches on disk, and runs without the GIL."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
        compiled._cache = _Cache(function)  # noqa: SLF001
    return compiled


def part(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like :func:`inline`, but compiled once and called, which keeps compilation short."""
    return numba.njit(function, _nrt=False, error_model="numpy", fastmath=_FAST_MATH)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A piece of a kernel, compiled into its caller.

    It may not allocate. In return it counts no references, which threads would fight over.
    """
    return numba.njit(
        function, forceinline=True, _nrt=False, error_model="numpy", fastmath=_FAST_MATH
    )
