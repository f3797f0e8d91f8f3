import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class InputError(ValueError):
    """A mistake in the caller's data or arguments. The command line prints it as one line."""


class EmptyError(InputError):
    """A table without rows, or a graph without edges."""


class DivergenceError(RuntimeError):
    """Training left the range in which its result means anything."""


class RemovalWarning(UserWarning):
    """Some of the attribute may be left."""


@contextmanager
def noting_doubts(notes: list[str]) -> Iterator[None]:
    """Each :class:`RemovalWarning` of the block becomes a note, so that the report keeps it."""
    show = warnings.showwarning

    def note(message: Any, category: type[Warning], *place: Any) -> None:
        if not issubclass(category, RemovalWarning):
            show(message, category, *place)
        elif f"Warning: {message}." not in notes:
            notes.append(f"Warning: {message}.")

    with warnings.catch_warnings(action="always", category=RemovalWarning):
        warnings.showwarning = note  # type: ignore[assignment]
        yield


@contextmanager
def reworded_errors(say: Callable[[str], str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (say(str(error)),)
        raise
