from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options, reading
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.base import Format
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.utils.errors import InputError


@reading.with_groups
def embed(
    edges: Annotated[
        Path, Argument(help="An edge list (source, target and perhaps a weight) or a graph file.")
    ],
    files: reading.GraphOptions,
    weighing: reading.WeightOptions,
    settings: EmbedSettings,
    auditing: AuditSettings,
    nodes: Annotated[Path | None, Option(help=reading.NODES_HELP)] = None,
    sensitive: Annotated[list[str] | None, Option(help=reading.SENSITIVE_HELP)] = None,
    word2vec: Annotated[bool, Option("--word2vec", help="The same as --format word2vec.")] = False,
    max_auc: options.MaxAuc = None,
    out: options.Out = Path("out/embed"),
    threads: options.Threads = None,
) -> None:
    """Embed a graph without a sensitive attribute, and audit the result."""
    if nodes is not None and not sensitive:
        raise InputError("--nodes and --sensitive go together")
    settings = settings.with_debiasing(bool(sensitive))
    if word2vec:
        settings = replace(settings, formats=[*(settings.formats or ()), Format.word2vec])
    if not sensitive and (max_auc is not None or auditing.given):
        option = "--given" if auditing.given else "--max-auc"
        raise InputError(f"{option} needs --nodes and --sensitive")
    options.use_threads(threads)

    from torch_geometric_fair.io.graphs.edge_list import read_edge_list
    from torch_geometric_fair.metadata.node_table import read_node_attributes
    from torch_geometric_fair.pipelines import embed as pipeline

    spec = files.node_table(nodes, sensitive, auditing.given, edges) if sensitive else None
    graph = read_edge_list(files.edge_list(edges, weighing, is_alone=nodes is None))
    if settings.directed and graph.directed is False:
        raise InputError(f"{edges} says that its edges have no direction; leave out --directed")
    table = None if spec is None else read_node_attributes(spec, graph.source_ids, edges)
    progress = options.shows_progress()
    report = pipeline.embed(
        graph,
        table,
        settings,
        out,
        progress=progress,
        max_rows=auditing.max_rows,
        max_auc=max_auc,
    )
    options.print_report(report, out)
    options.enforce(report, max_auc)
