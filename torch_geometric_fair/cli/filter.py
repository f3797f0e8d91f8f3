from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from torch_geometric_fair.cli import options
from torch_geometric_fair.utils.errors import InputError


class Method(StrEnum):
    fan = "fan"
    leace = "leace"


class Preset(StrEnum):
    robust = "robust"
    paper = "paper"


def filter(
    embeddings: Annotated[Path, Argument(help=options.EMBEDDINGS_HELP)],
    nodes: Annotated[Path, Option(help=options.NODES_HELP)],
    sensitive: Annotated[list[str], Option(help=options.SENSITIVE_HELP)],
    method: Annotated[Method, Option(help="leace removes linear leakage only.")] = Method.fan,
    weight: Annotated[
        float | None, Option("--lambda", help="FAN's λ: smaller removes more. Default: 0.7.")
    ] = None,
    preset: Annotated[
        Preset | None, Option(help="paper is FAN's plain form. Default: robust.")
    ] = None,
    match: Annotated[
        bool | None,
        Option(
            "--match/--no-match",
            help="Match the groups where the attribute is known. Default: yes, but not for paper.",
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Of 100 steps each. Default: 8.")] = None,
    curve: Annotated[
        list[float] | None, Option(help="A λ for the leakage-utility curve; may be repeated.")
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
    out: options.Out = Path("out/filter"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Remove a sensitive attribute from embeddings of any source, and audit before and after."""
    given = {
        "reconstruction_weight": weight,
        "preset": preset and preset.value,
        "match": match,
        "epochs": epochs,
        "curve": curve,
    }
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if chosen and method is Method.leace:
        raise InputError("--lambda, --preset, --match, --epochs and --curve need --method fan")
    chosen.setdefault("match", preset is not Preset.paper)
    options.use_threads(threads)

    from torch_geometric_fair.io.node_table import NodeTableSpec
    from torch_geometric_fair.io.table import HeaderChoice
    from torch_geometric_fair.pipelines.audit import AuditInputs
    from torch_geometric_fair.pipelines.filter import FilterSettings, filter_embeddings

    table = NodeTableSpec(
        nodes, sensitive, [*(kind or [])], id_column, unknown, HeaderChoice(nodes_header, header)
    )
    inputs = AuditInputs(
        embeddings,
        table,
        edges,
        task or [],
        HeaderChoice(None, header),
        HeaderChoice(edges_header, header),
    )
    settings = FilterSettings(method.value, seed=seed, **chosen)
    report = filter_embeddings(*inputs.read(seed, options.shows_progress()), settings, out)
    options.print_report(report, out)
    options.enforce(report, max_auc)
