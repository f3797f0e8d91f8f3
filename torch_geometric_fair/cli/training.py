"""The options that the commands which train get on top of their own."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from torch_geometric_fair import __version__
from torch_geometric_fair.cli.options import is_given, use_threads
from torch_geometric_fair.io.storage.manifest import checksum

Command = Callable[..., None]
Device = Annotated[str, typer.Option(help="Where to train, such as cuda. All else is on the CPU.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="Carry on from the checkpoints of a killed run in --out.")
]


def checkpoints_of(command: Command) -> str:
    """Inside ``--out``. The folder above may hold the user's files, too."""
    return f".checkpoints/pyg-fair-{command.__name__}"


def on_device(command: Command) -> Command:
    def run(device: str, **arguments: Any) -> None:
        if device == "cpu":
            return command(**arguments)
        use_threads(arguments["threads"])
        from torch_geometric_fair.lightning.core.devices import training_on

        with training_on(device):
            return command(**arguments)

    return _with_option(command, run, "device", Device, "cpu")


def resumable(command: Command) -> Command:
    def run(resume: bool, **arguments: Any) -> None:
        use_threads(arguments["threads"])
        from torch_geometric_fair.lightning.core.resuming import checkpointing

        failed_gate, folder = None, arguments["out"] / checkpoints_of(command)
        with checkpointing(folder, functools.partial(_identity, arguments), resume) as job:
            if resume:
                typer.echo("Carrying on." if job.is_resumed else "No checkpoint: starting afresh.")
            try:
                command(**arguments)
            except typer.Exit as error:  # the work is done all the same
                failed_gate = error
        if failed_gate:
            raise failed_gate

    return _with_option(command, run, "resume", Resume, False)


def _identity(arguments: dict[str, Any]) -> dict[str, Any]:
    def content(value: Any) -> Any:
        if isinstance(value, Path):
            files = sorted(value.iterdir()) if value.is_dir() else [value]
            return [checksum(path) for path in files if path.is_file()]
        return list(map(content, value)) if isinstance(value, list) else value

    found = {k: content(v) for k, v in arguments.items() if k not in ("out", "threads", "max_auc")}
    # In `kge`, leaving one of these out is not the same as giving its default.
    for name in found.keys() & {"model", "dim", "loss"} if "train" in found else ():
        found[name] = found[name] if is_given(f"--{name}") else None
    return found | {"version": __version__}


def _with_option(command: Command, run: Any, name: str, kind: Any, default: Any) -> Command:
    option = inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
    )
    functools.update_wrapper(run, command)
    run.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), option])
    run.__annotations__ = command.__annotations__ | {name: kind}
    return run
