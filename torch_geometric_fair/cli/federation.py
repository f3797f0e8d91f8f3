"""The commands that run a federation: all owners here, or one on a machine of its own."""

import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from torch_geometric_fair.cli import budget, options
from torch_geometric_fair.io.storage.manifest import OF_AN_OWNER, REPORT
from torch_geometric_fair.io.storage.results import guarding
from torch_geometric_fair.settings.jobs import Training
from torch_geometric_fair.utils.extras import require_federated, require_keys

Config = Annotated[Path, Argument(help="A TOML file with one owner, its peers and alignments.")]


def federate(
    config: Annotated[Path, Argument(help="A TOML file with the owners and their alignments.")],
    out: options.Out = Path("out/federate"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Let several owners improve their knowledge-graph models together, on this machine."""
    typer.echo(f"Reading {config.name}")
    config.stat()
    with (
        guarding("federate", out, [config], (*REPORT, "privacy.html"), typer.echo) as guard,
        options.announcing(),
    ):
        options.use_threads(threads)
        from torch_geometric_fair.pipelines.federation.federate import federate as run

        running = Training(progress=options.shows_progress(), device=device)
        options.print_report(run(config, out, guard, seed, running), out)


def keygen(
    name: Annotated[str, Argument(help="The owner's name.")],
    out: Annotated[Path, Option(help="The folder for NAME.key and NAME.crt.")] = Path(),
    days: Annotated[int, Option(min=1, max=36_500, help="How long they are valid.")] = 730,
) -> None:
    """Make an owner's private key, and the certificate that its peers need."""
    require_keys()
    from torch_geometric_fair.io.storage.credentials import (
        fingerprint,
        make_credentials,
        write_credentials,
    )

    credentials, key, certificate = make_credentials(name, days), f"{name}.key", f"{name}.crt"
    write_credentials(credentials, out / key, out / certificate)
    typer.echo(f"Keep {out / key} to yourself, and give {out / certificate} to your peers.")
    typer.echo(f"Its SHA-256 fingerprint is {fingerprint(credentials.certificate)}")


def peer(
    config: Config,
    new_run: Annotated[
        bool,
        Option(
            "--new-run", metavar="", help="Drop the stored run's models. The ledger and log stay."
        ),
    ] = False,
    out: options.Out = Path("out/peer"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Run one owner of a federation, which reaches its peers over the network."""
    require_federated()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we report its failures in our own words
    try:
        with guarding("peer", out, [config], OF_AN_OWNER, typer.echo) as guard:
            options.use_threads(threads)
            from torch_geometric_fair.pipelines.federation.peer import run_peer

            running = Training(progress=options.shows_progress(), device=device)
            report = run_peer(config, guard, seed, new_run, running, _say)
    except KeyboardInterrupt:
        _say("Stopped. All that was kept is on disk, and the same command carries on.")
        raise typer.Exit(130) from None
    options.print_report(report, out)


def status(
    config: budget.Config,
    log: Annotated[
        bool, Option("--log", metavar="", help="List all that was sent instead.")
    ] = False,
    results: budget.Results = Path("out/federate"),
) -> None:
    """Show what is left of each budget, and for a peer what it is doing and has sent."""
    from torch_geometric_fair.pipelines.federation.check import budget_lines
    from torch_geometric_fair.pipelines.federation.config import describes_a_peer

    if not (log or describes_a_peer(config)):
        typer.echo("\n".join(budget_lines(config, results)))
        return
    require_federated()
    from torch_geometric_fair.pipelines.federation.peer_status import log_lines, status_lines

    typer.echo("\n".join((log_lines if log else status_lines)(config)))


def _say(line: str) -> None:
    typer.echo(line, err=True)
