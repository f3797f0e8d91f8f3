"""The options that several commands share."""

import os
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer
from typer import Option

from torch_geometric_fair.settings.base import SEED, Setting

if TYPE_CHECKING:
    from torch_geometric_fair.audit import AuditReport


class Report(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


def as_option(setting: Setting) -> Any:
    flags = [setting.flag] if setting.flag else []
    return Option(
        *flags, help=setting.help, min=setting.min, max=setting.max, rich_help_panel=setting.panel
    )


Out = Annotated[Path, Option(help="The folder for the results.")]
Seed = Annotated[int, as_option(SEED)]
Threads = Annotated[int | None, Option(min=1, max=1024, help="Threads to use. Default: all cores.")]
MaxAuc = Annotated[
    float | None,
    Option(min=0, max=1, help="Exit with 1 if a probe scores higher, or the audit cannot tell."),
]
Labels = Annotated[
    list[Path] | None, Option(help="Readable names, as a table or as JSON; may be repeated.")
]
EMBEDDINGS_HELP = "npz, npy, word2vec text, or a table with ids."

invocation: ContextVar[list[str]] = ContextVar("invocation")


def is_given(flag: str) -> bool:
    return any(word.partition("=")[0] == flag for word in invocation.get())


def use_threads(threads: int | None) -> None:
    """Call this before importing the library: polars sizes its pool on import."""
    if threads is not None:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
        import torch

        torch.set_num_threads(threads)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def print_report(report: Report, out: Path) -> None:
    for note in report.to_dict()["notes"]:
        typer.echo(note)
    typer.echo(f"\n{report}\n\nReport: {out / 'report.html'}")


def enforce(report: "AuditReport", max_auc: float | None) -> None:
    if max_auc is not None:
        passed = report.passes(max_auc)
        typer.echo(report.explain(max_auc), err=not passed)
        if not passed:
            raise typer.Exit(1)
    elif failure := report._failure():  # noqa: SLF001
        typer.echo(failure, err=True)
        raise typer.Exit(1)
