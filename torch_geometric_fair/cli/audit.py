from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options


def audit(
    embeddings: Annotated[Path, Argument(help="npz, word2vec text, or a table with ids first.")],
    nodes: Annotated[Path, Option(help=options.NODES_HELP)],
    sensitive: Annotated[list[str], Option(help=options.SENSITIVE_HELP)],
    edges: Annotated[Path | None, Option(help="An edge list, to measure utility.")] = None,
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

    choice = HeaderChoice(nodes_header, header)
    report = pipeline.audit(
        embeddings,
        NodeTableSpec(nodes, sensitive, [*(kind or [])], id_column, unknown, choice),
        edges,
        out,
        header=HeaderChoice(if_in_doubt=header),
        edges_header=HeaderChoice(edges_header, header),
        seed=seed,
        progress=options.shows_progress(),
    )
    options.print_report(report, out)
