"""The options that several commands share, and a job's options as flags."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torch_geometric_fair.settings.base import Option, flag_of
from torch_geometric_fair.settings.jobs import JOBS
from torch_geometric_fair.utils.stages import COMPILING, LOG

if TYPE_CHECKING:
    from torch_geometric_fair.reporting.report import Report


def type_of(option: Option) -> Any:
    """A source can only be a file here."""
    if Path not in option.parts:
        return option.type
    if option.default is MISSING:
        return Path
    return list[Path] | None if list in option.parts else Path | None


def flag(keyword: str, option: Option) -> Any:
    info: Any = option.info
    if option.is_positional:
        return typer.Argument(help=info.description)
    name = flag_of(keyword)
    has_negative = bool in option.parts and (option.default is not False or keyword == "directed")
    limits = {
        key: value
        for each in info.metadata
        for key in ("ge", "le")
        if (value := getattr(each, key, None)) is not None
    }
    return typer.Option(
        f"{name}/--no-{name[2:]}" if has_negative else name,
        help=info.description,
        metavar=_placeholder(option),
        min=limits.get("ge"),
        max=limits.get("le"),
        rich_help_panel=info.json_schema_extra["panel"],
    )


def _placeholder(option: Option) -> str | None:
    """In place of Python's name for the type. A switch takes no value."""
    if bool in option.parts:
        return ""
    if list in option.parts and not any(isinstance(each, str) for each in option.parts):
        return "<path>" if Path in option.parts else "<str>"
    return None


Out = Annotated[Path, typer.Option(help="The folder for the results.")]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Threads to use. Default: all cores.")
]
Seed = Annotated[int, flag("seed", JOBS["embed"].options["seed"])]
Device = Annotated[str, flag("device", JOBS["embed"].options["device"])]


def limit_polars(threads: int | None) -> None:
    """Call this before importing polars, which sizes its pool on import."""
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(threads)


def use_threads(threads: int | None) -> None:
    limit_polars(threads)
    if threads is not None:
        import torch

        torch.set_num_threads(threads)


class _Announcer(logging.Handler):
    """A stage that follows itself is printed once, and compilation only the first time."""

    def __init__(self) -> None:
        super().__init__()
        self._start, self._last, self._has_compiled = time.monotonic(), "", False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text != self._last and not (text == COMPILING and self._has_compiled):
            typer.echo(f"[{time.monotonic() - self._start:4.0f} s] {text}")
            self._last, self._has_compiled = text, self._has_compiled or text == COMPILING


@contextmanager
def announcing() -> Iterator[None]:
    handler, level = _Announcer(), LOG.level
    LOG.addHandler(handler)
    LOG.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOG.removeHandler(handler)
        LOG.setLevel(level)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def print_report(report: "Report", out: Path, said: Sequence[str] = ()) -> None:
    notes = [note for note in report.notes if note not in said]
    typer.echo("\n".join([*notes, "", str(report), "", f"Report: {out / 'report.html'}"]))
