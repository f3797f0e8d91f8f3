from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options, reading
from torch_geometric_fair.settings.kge import KGESettings
from torch_geometric_fair.utils.errors import InputError


@reading.with_groups
def kge(
    train: Annotated[
        Path, Argument(help="TSV, CSV, Parquet, N-Triples, Turtle or an OpenKE folder.")
    ],
    files: reading.TripleOptions,
    settings: KGESettings,
    valid: Annotated[Path | None, Option(help="Triples that choose the epoch.")] = None,
    test: Annotated[Path | None, Option(help="Triples that measure the result.")] = None,
    earlier: Annotated[
        Path | None, Option("--from", help="A saved model to continue, on a graph that has grown.")
    ] = None,
    labels: options.Labels = None,
    max_auc: options.MaxAuc = None,
    out: options.Out = Path("out/kge"),
    threads: options.Threads = None,
) -> None:
    """Embed a knowledge graph, without a sensitive relation if one is named."""
    left_open = [name for name in ("model", "dim", "loss") if not options.is_given(f"--{name}")]
    settings = replace(settings, **dict.fromkeys(left_open))  # type: ignore[arg-type]
    options.use_threads(threads)

    from torch_geometric_fair.audit import AuditReport
    from torch_geometric_fair.datasets import KnowledgeGraph
    from torch_geometric_fair.io.storage.results import expect_files
    from torch_geometric_fair.io.triples.labels import read_labels
    from torch_geometric_fair.pipelines.kge.facts import model_file
    from torch_geometric_fair.pipelines.kge.kge import embed_knowledge_graph
    from torch_geometric_fair.pipelines.kge.update import Earlier

    expect_files([model_file(earlier)] if earlier else [])
    start = Earlier.load(model_file(earlier)) if earlier else None
    is_cleaned = settings.sensitive or (start and start.named.removed)
    if not is_cleaned and (max_auc is not None or settings.debias):
        raise InputError(f"{'--debias' if settings.debias else '--max-auc'} needs --sensitive")
    graph = KnowledgeGraph.from_files(
        train, valid, test, header=files.header, columns=files.columns
    )
    names = read_labels(labels or [], [*graph.entities, *graph.relations])
    report = embed_knowledge_graph(
        graph, settings, out, options.shows_progress(), start, names, max_auc
    )
    options.print_report(report, out)
    if isinstance(report, AuditReport):
        options.enforce(report, max_auc)
