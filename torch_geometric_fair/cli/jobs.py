"""The one runner of all jobs: flags in, files and a summary out."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING
from pathlib import Path
from typing import Annotated, Any

import typer

from torch_geometric_fair.cli import options
from torch_geometric_fair.inputs.request import Request
from torch_geometric_fair.io.storage.results import guarding
from torch_geometric_fair.io.tables.choices import Use
from torch_geometric_fair.reporting.columns import column_rows
from torch_geometric_fair.settings.jobs import JOBS


def run(name: str, out: Path, threads: int | None, **flags: Any) -> None:
    flags["progress"] = options.shows_progress()
    if "resume" in flags:
        flags["checkpoints"] = out / ".checkpoints"
    request = Request.of(name, flags)
    typer.echo(f"Reading {', '.join(source.name for _, source in request.sources())}")
    if request.running.dry_run:
        _read(request, threads)
        typer.echo("Nothing was trained or written.")
        return
    files = request.files_read(), request.files_written()
    with guarding(request.author, out, *files, typer.echo) as guard, options.announcing():
        data, uses = _read(request, threads)

        from torch_geometric_fair.pipelines.result import write_result
        from torch_geometric_fair.pipelines.running import computed

        with computed(request, data, uses, typer.echo) as result:
            write_result(result, out, guard)
    report = result.report
    options.print_report(report, out, data.notes)
    if (limit := flags.get(report.gate.keyword)) is not None:
        has_failed = bool(report.gate.objections(limit))
        typer.echo(report.gate.explain(limit), err=has_failed)
        raise typer.Exit(has_failed)
    if failure := report.gate.failure:
        typer.echo(f"failed: {failure} The files were written; do not pass them on.", err=True)
        raise typer.Exit(1)


def _read(request: Request, threads: int | None) -> tuple[Any, list[Use]]:
    """It says how, before any training."""
    for _, source in request.sources():
        Path(str(source)).stat()
    options.limit_polars(threads)
    from torch_geometric_fair.inputs.first_look import check_columns

    check_columns(request)
    options.use_threads(threads)
    from torch_geometric_fair.reporting.page import aligned

    data, uses = request.read()
    typer.echo(
        "\n".join(filter(None, [aligned(column_rows(uses)) + "\n" * bool(uses), *data.notes]))
    )
    return data, uses


def as_command(name: str) -> Callable[..., None]:
    def command(**flags: Any) -> None:
        run(name, **flags)

    declared: dict[str, Any] = {
        keyword: (Annotated[options.type_of(option), options.flag(keyword, option)], option.default)
        for keyword, option in JOBS[name].options.items()
        if keyword not in ("progress", "checkpoints")
    }
    declared |= {"out": (options.Out, Path("out", name)), "threads": (options.Threads, None)}
    kinds = inspect.Parameter
    vars(command)["__signature__"] = inspect.Signature(
        [
            kinds(
                each,
                kinds.KEYWORD_ONLY,
                annotation=kind,
                default=kinds.empty if usual is MISSING else usual,
            )
            for each, (kind, usual) in declared.items()
        ]
    )
    command.__annotations__ = {each: kind for each, (kind, _) in declared.items()}
    return command
