from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options


def audit(
    embeddings: Annotated[Path, Argument(help=options.EMBEDDINGS_HELP)],
    nodes: Annotated[Path, Option(help=options.NODES_HELP)],
    sensitive: Annotated[list[str], Option(help=options.SENSITIVE_HELP)],
    before: Annotated[
        Path | None, Option(help="The embeddings before debiasing, to compare.")
    ] = None,
    edges: options.Edges = None,
    task: options.Task = None,
    max_auc: options.MaxAuc = None,
    kind: options.Kinds = None,
    id_column: options.IdColumn = None,
    unknown: options.Unknown = None,
    header: options.Header = None,
    edges_header: options.EdgesHeader = None,
    nodes_header: options.NodesHeader = None,
    out: options.Out = Path("out/audit"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Report what embeddings from any source reveal about a sensitive attribute."""
    options.use_threads(threads)

    from torch_geometric_fair.io.node_table import NodeTableSpec
    from torch_geometric_fair.io.table import HeaderChoice
    from torch_geometric_fair.pipelines import audit as pipeline

    table = NodeTableSpec(
        nodes, sensitive, [*(kind or [])], id_column, unknown, HeaderChoice(nodes_header, header)
    )
    inputs = pipeline.AuditInputs(
        embeddings,
        table,
        edges,
        task or [],
        HeaderChoice(None, header),
        HeaderChoice(edges_header, header),
    )
    report = pipeline.audit(inputs, before, out, seed, options.shows_progress())
    options.print_report(report, out)
    options.enforce(report, max_auc)
