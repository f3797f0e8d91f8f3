"""The commands about a federation's config that run nothing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from torch_geometric_fair.cli import options

Config = Annotated[Path, Argument(help="The TOML file of `federate` or of `peer`.")]
Results = Annotated[
    Path, Option("--out", help="The --out of `federate`, where earlier versions left a ledger.")
]


def check(config: Config, results: Results = Path("out/federate"), seed: options.Seed = 0) -> None:
    """Check a federation's files, keys and terms, and show what it would share and cost."""
    from torch_geometric_fair.pipelines.federation.check import findings

    for line in findings(config, results, seed):
        typer.echo(line)


def reset_budget(
    config: Config,
    owner: Annotated[str | None, Option(help="One of the config's owners. Default: all.")] = None,
    yes: Annotated[
        bool, Option("--yes", metavar="", help="Do it. Without this, only say what it means.")
    ] = False,
    results: Results = Path("out/federate"),
) -> None:
    """Start an owner's budget afresh, and give up the guarantee for all that it sent before."""
    from torch_geometric_fair.pipelines.federation.check import all_books

    for books in all_books(config, results, owner):
        words = " ".join(books.what_a_reset_gives_up())
        typer.echo(words if yes else f"Every later report would say: {words}")
        for path in books.reset() if yes else ():
            typer.echo(f"The old ledger is now {path}.")
    if not yes:
        typer.echo("Nothing was changed. Pass --yes to go ahead.")
        raise typer.Exit(2)
