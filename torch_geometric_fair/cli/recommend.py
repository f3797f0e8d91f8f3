from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from torch_geometric_fair.cli import options, reading
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import InputError


@reading.with_groups
def recommend(
    edges: Annotated[
        Path, Argument(help="Links or ratings (source, target, perhaps a rating), or a graph file.")
    ],
    files: reading.GraphOptions,
    weighing: reading.WeightOptions,
    settings: RecommendSettings,
    auditing: AuditSettings,
    nodes: Annotated[Path | None, Option(help=reading.NODES_HELP)] = None,
    sensitive: Annotated[list[str] | None, Option(help=reading.SENSITIVE_HELP)] = None,
    test: Annotated[
        Path | None,
        Option(help="Edges like those of EDGES, which test the lists and are never trained on."),
    ] = None,
    items: Annotated[
        Path | None, Option(help="With two sides, a table with a row for each target.")
    ] = None,
    item_group: Annotated[
        list[str] | None, Option(help="A column of that table, whose groups' exposure is shown.")
    ] = None,
    max_auc: options.MaxAuc = None,
    out: options.Out = Path("out/recommend"),
    threads: options.Threads = None,
) -> None:
    """Suggest each node's best new partners, without a sensitive attribute."""
    if nodes is not None and not sensitive:
        raise InputError("--nodes and --sensitive go together")
    if (items is None) != (not item_group):
        raise InputError("--items and --item-group go together")
    settings = settings.with_debiasing(bool(sensitive))
    if not sensitive and (max_auc is not None or auditing.given):
        option = "--given" if auditing.given else "--max-auc"
        raise InputError(f"{option} needs --nodes and --sensitive")
    options.use_threads(threads)

    from torch_geometric_fair.metadata.node_table import NodeTableSpec, read_node_attributes
    from torch_geometric_fair.pipelines.recommend import recommend as pipeline
    from torch_geometric_fair.pipelines.recommend.interactions import read_interactions

    people = files.node_table(nodes, sensitive, auditing.given, edges) if sensitive else None
    spec = files.edge_list(edges, weighing, is_alone=nodes is None)
    data = read_interactions(spec, replace(spec, path=test) if test else None, settings)
    table, kinds = read_node_attributes(people, data.source_ids, edges) if people else None, None
    if items and item_group:
        if data.is_one_sided:
            raise InputError("--items needs two sides; pass --bipartite")
        columns = NodeTableSpec(items, item_group, ["categorical"])
        kinds = read_node_attributes(columns, data.target_ids, edges)
    progress = options.shows_progress()
    report = pipeline.recommend(
        data,
        table,
        settings,
        out,
        items=kinds,
        progress=progress,
        max_rows=auditing.max_rows,
        max_auc=max_auc,
    )
    options.print_report(report, out)
    options.enforce(report, max_auc)
