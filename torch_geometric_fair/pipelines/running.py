"""What is done round every job, for the command line and for Python alike."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import MISSING, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import joblib
import torch

from torch_geometric_fair import __version__
from torch_geometric_fair.inputs.in_memory import as_source
from torch_geometric_fair.inputs.request import Request
from torch_geometric_fair.io.graphs.records import GraphFile
from torch_geometric_fair.io.storage.manifest import checksum
from torch_geometric_fair.io.tables.choices import Use
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.core.resuming import checkpointing
from torch_geometric_fair.pipelines.checksums import of_inputs
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.reporting.columns import column_rows
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.jobs import JOBS
from torch_geometric_fair.settings.keywords import as_keywords
from torch_geometric_fair.utils.errors import RemovalWarning, noting_doubts, reworded_errors
from torch_geometric_fair.utils.memory import quick_collections
from torch_geometric_fair.utils.sources import InMemory


@contextmanager
def computed(
    request: Request, data: Any, uses: list[Use], say: Callable[[str], object] = str
) -> Iterator[Result]:
    """The checkpoints stay until the block ends, so that a failed save loses no work."""
    options, doubts = vars(request.running), list[str]()
    rows, figures = column_rows(uses), {"columns": [each._asdict() for each in uses]}
    read = [Section("columns", {"rows": rows})] if rows else []
    if options["dry_run"]:
        report = Report(title="Dry run", sentences=["Nothing was trained."], summary=rows)
        yield Result(report.extended(sections=read, figures=figures, notes=data.notes))
        return
    checksums = of_inputs(request)
    folder, resume = options.get("checkpoints"), options.get("resume", False)
    kept: Any = nullcontext()
    if folder:
        kept = checkpointing(
            folder / f"pyg-fair-{request.job}", partial(_identity, request), resume
        )
    with kept as checkpoints:
        if resume:
            say("Carrying on." if checkpoints.is_resumed else "No checkpoint: starting afresh.")
        fitter = Fitter(options["progress"], options.get("device", "cpu"), checkpoints)
        compute = resolve_name(f"torch_geometric_fair.pipelines.{JOBS[request.job].compute}")
        with (
            torch.inference_mode(False),
            torch.random.fork_rng([]),
            noting_doubts(doubts),
            quick_collections(),
        ):
            result = compute(data, request.settings, fitter)
        report = result.report.extended(notes=doubts, figures=figures, checksums=checksums)
        report = replace(report, sections=[*report.sections, *read])
        yield replace(result, report=report, job=request.author, inputs=request.files_read())


def _identity(request: Request) -> dict[str, Any]:
    def content(value: Any) -> Any:
        if isinstance(value, Path):
            files = sorted(value.iterdir()) if value.is_dir() else [value]
            return [checksum(path) for path in files if path.is_file()]
        if isinstance(value, InMemory):
            return joblib.hash(value.content)
        return list(map(content, value)) if isinstance(value, list) else value

    given = vars(request.inputs) | vars(request.settings) | {"version": __version__}
    return {name: content(value) for name, value in given.items()}


def as_function(name: str, details: str) -> Callable[..., Result]:
    """The job with a keyword for each flag."""
    options = JOBS[name].options
    positional = [keyword for keyword, option in options.items() if option.is_positional]

    def job(*arguments: Any, **keywords: Any) -> Result:
        given = inspect.signature(job).bind_partial(*arguments).arguments
        if repeated := given.keys() & keywords.keys():
            raise TypeError(f"{name}() got multiple values for argument {repeated.pop()!r}")
        needed = [each for each in positional if options[each].default is MISSING]
        if missing := [each for each in needed if each not in given | keywords]:
            raise TypeError(f"{name}() needs the argument {missing[0]!r}")
        with reworded_errors(as_keywords):
            request = Request.of(name, _as_given_by_flags(name, given | keywords))
            with computed(request, *request.read()) as result:
                report = result.report.reworded(as_keywords)
        limit = getattr(request.settings, report.gate.keyword, None)
        if limit is not None and not request.running.dry_run and report.gate.objections(limit):
            warnings.warn(report.gate.explain(limit), RemovalWarning, stacklevel=2)
        elif report.gate.failure:
            warnings.warn(report.gate.failure, RemovalWarning, stacklevel=2)
        return replace(result, report=report)

    kinds, parameters = inspect.Parameter, []
    for keyword, option in options.items():
        kind = kinds.POSITIONAL_OR_KEYWORD if option.is_positional else kinds.KEYWORD_ONLY
        default = kinds.empty if option.default is MISSING else option.default
        parameters.append(kinds(keyword, kind, default=default))
    lines = (f"    {keyword}: {option.info.description}" for keyword, option in options.items())
    text = as_keywords("\n".join(lines)).replace("may be repeated", "or a list of them")
    job.__doc__ = f"{JOBS[name].summary}\n\n{inspect.cleandoc(details)}\n\nArgs:\n{text}\n"
    job.__name__ = job.__qualname__ = name.replace("-", "_")
    job.__module__ = str(__package__)
    vars(job)["__signature__"] = inspect.Signature(parameters, return_annotation=Result)
    return job


def _as_given_by_flags(name: str, keywords: dict[str, Any]) -> dict[str, Any]:
    options, given = JOBS[name].options, dict(keywords)
    for keyword, value in keywords.items():
        if keyword in options and value is not None:
            parts = options[keyword].parts
            if keyword == "column_type" and isinstance(value, dict):
                value = [f"{column}={kind}" for column, kind in value.items()]
            values = [*value] if list in parts and isinstance(value, list | tuple) else [value]
            if InMemory in parts:
                values = [as_source(keyword, each, name) for each in values]
            given[keyword] = values if list in parts else values[0]
    graph = getattr(given.get("edges"), "content", None)
    if isinstance(graph, GraphFile) and graph.is_target is not None and graph.directed is False:
        given.setdefault("bipartite", True)
    return given
