import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from torch_geometric_fair import __version__
from torch_geometric_fair.cli.budget import check, reset_budget
from torch_geometric_fair.cli.demo import demo
from torch_geometric_fair.cli.failures import status_after
from torch_geometric_fair.cli.federation import federate, keygen, peer, status
from torch_geometric_fair.cli.jobs import as_command
from torch_geometric_fair.cli.terminal import allow_any_encoding
from torch_geometric_fair.settings.jobs import JOBS

app = typer.Typer(
    help="Remove a sensitive attribute from graph embeddings, and check that it is gone.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"pyg-fair {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


app.command()(demo)
for name, job in JOBS.items():
    app.command(name, help=job.summary)(as_command(name))
for command in (federate, keygen, peer, status, check, reset_budget):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, which is 1 only if the gate fails."""
    allow_any_encoding()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        status = app(list(arguments) or ["--help"], prog_name="pyg-fair", standalone_mode=False)
    except BaseException as error:  # a panic in polars is no Exception
        return status_after(error)
    return int(status or 0)
