import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import typer

from torch_geometric_fair.cli.apply import apply
from torch_geometric_fair.cli.audit import audit
from torch_geometric_fair.cli.budget import check, reset_budget
from torch_geometric_fair.cli.classify import classify
from torch_geometric_fair.cli.demo import demo
from torch_geometric_fair.cli.embed import embed
from torch_geometric_fair.cli.failures import status_after
from torch_geometric_fair.cli.federate import federate
from torch_geometric_fair.cli.filter import filter
from torch_geometric_fair.cli.kge import kge
from torch_geometric_fair.cli.options import invocation
from torch_geometric_fair.cli.peer import keygen, peer, status
from torch_geometric_fair.cli.predict import predict
from torch_geometric_fair.cli.recommend import recommend
from torch_geometric_fair.cli.terminal import allow_any_encoding
from torch_geometric_fair.cli.training import checkpoints_of, on_device, resumable
from torch_geometric_fair.io.storage.manifest import (
    FACTS,
    MODEL,
    OF_AN_OWNER,
    PRIVATE,
    REPORT,
    file_names,
)
from torch_geometric_fair.io.storage.results import RESULTS, guarding

# What a command may write into --out. One that is not listed is taken to write any result.
_WRITES: dict[Callable[..., None], Sequence[str]] = {
    audit: REPORT,
    demo: (*REPORT, "embeddings.npz"),
    embed: (*REPORT, "embeddings.npz"),
    apply: (*REPORT, "embeddings.npz"),
    filter: (*REPORT, "embeddings.npz", "filter.safetensors"),
    kge: (*REPORT, *MODEL, FACTS),
    predict: (*REPORT, "predictions.csv"),
    recommend: (*REPORT, *MODEL, PRIVATE, "item_embeddings.npz", "recommendations.csv"),
    classify: (*REPORT, "model.safetensors", PRIVATE, "predictions.csv"),
    federate: (*REPORT, "privacy.html"),
    peer: OF_AN_OWNER,
}
_RESUMABLE = (embed, recommend, classify, kge)
_TRAINING = (*_RESUMABLE, demo, filter, federate, peer)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Every path that a command is given, but ``--out``, is an input that must be kept safe.

    The guard is outermost, so that it refuses before torch is imported or a checkpoint is read.
    """
    inner = resumable(command) if command in _RESUMABLE else command
    inner = on_device(inner) if command in _TRAINING else inner

    @functools.wraps(inner)
    def run(**arguments: Any) -> None:
        if "out" not in arguments or command is keygen:  # which overwrites nothing
            return inner(**arguments)
        given = [v if isinstance(v, list) else [v] for k, v in arguments.items() if k != "out"]
        inputs = [value for values in given for value in values if isinstance(value, Path)]
        results = [*_WRITES.get(command, RESULTS)]
        for name in ("embeddings", "item_embeddings") if arguments.get("formats") else ():
            results += file_names(arguments["formats"], name)[1:]
        if arguments.get("word2vec"):
            results.append("embeddings.txt")
        if command in _RESUMABLE:
            results.append(f"{checkpoints_of(command)}/job.json")
        # It trains nothing, so it must not take a trained model for its own earlier result.
        job = "classify --from" if command is classify and arguments["model"] else command.__name__
        with guarding(job, arguments["out"], inputs, results, typer.echo):
            return inner(**arguments)

    return run


app = typer.Typer(
    help="Remove a sensitive attribute from graph embeddings, and check that it is gone.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    embed,
    recommend,
    classify,
    kge,
    predict,
    filter,
    apply,
    audit,
    federate,
    keygen,
    peer,
    status,
    check,
    reset_budget,
):
    app.command()(_guarded(command))


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, which is 1 only if the gate fails."""
    allow_any_encoding()
    arguments = sys.argv[1:] if arguments is None else arguments
    invocation.set(list(arguments))
    try:
        return app(list(arguments) or ["--help"], prog_name="pyg-fair", standalone_mode=False) or 0
    except BaseException as error:  # a panic in polars is no Exception
        return status_after(error)
