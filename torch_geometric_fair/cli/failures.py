"""What a command says and returns when it cannot finish. Exit status 1 is the gate's alone."""

import traceback
from collections.abc import Iterator
from contextlib import suppress

import typer

from torch_geometric_fair.utils.errors import DivergenceError, InputError

REFUSED, CRASHED, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141

# polars, safetensors and SQLite pass on no error number, only words.
_NO_SPACE = ("No space left on device", "quota exceeded", "disk is full", "not enough space")


def status_after(error: BaseException) -> int:
    causes = list(_causes(error))
    if any(isinstance(each, KeyboardInterrupt) for each in causes):
        return INTERRUPTED
    if isinstance(error, BrokenPipeError) or (
        isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError)  # Typer's
    ):
        return PIPE_CLOSED
    if any(words in str(each) for each in causes for words in _NO_SPACE):
        message: str | None = "the disk is full; free some space, or write to another disk"
    else:
        message = _message(error)
    with suppress(OSError):  # the log may be on the full disk too
        if message is None:
            traceback.print_exception(error)
        else:
            typer.echo(f"error: {' '.join(message.splitlines())}", err=True)
    return CRASHED if message is None else REFUSED


def _message(error: BaseException) -> str | None:
    """``None`` if it is a fault of ours."""
    match error:
        case InputError() | DivergenceError():
            return str(error)
        case MemoryError():
            return f"the memory ran out. {error}"
        case OSError():
            return f"{error.filename}: {error.strerror}" if error.filename else str(error)
        case typer.TyperException():
            return error.format_message()
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
