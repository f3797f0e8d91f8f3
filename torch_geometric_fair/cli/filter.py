from pathlib import Path
from typing import Annotated

from typer import Argument

from torch_geometric_fair.cli import options, reading
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.filter import FilterSettings


@reading.with_groups
def filter(
    embeddings: Annotated[Path, Argument(help=options.EMBEDDINGS_HELP)],
    files: reading.AuditOptions,
    settings: FilterSettings,
    auditing: AuditSettings,
    max_auc: options.MaxAuc = None,
    out: options.Out = Path("out/filter"),
    threads: options.Threads = None,
) -> None:
    """Remove a sensitive attribute from embeddings of any source, and audit before and after."""
    options.use_threads(threads)

    from torch_geometric_fair.pipelines.filter import filter_embeddings

    read = files.inputs(embeddings, auditing).read(settings.seed, options.shows_progress())
    report = filter_embeddings(*read, settings, out, max_auc)
    options.print_report(report, out)
    options.enforce(report, max_auc)
