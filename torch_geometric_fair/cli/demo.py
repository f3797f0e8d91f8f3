from pathlib import Path

import typer

from torch_geometric_fair.cli import options
from torch_geometric_fair.io.storage.manifest import REPORT
from torch_geometric_fair.io.storage.results import guarding
from torch_geometric_fair.settings.jobs import Training


def demo(
    out: options.Out = Path("out/demo"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "cpu",
) -> None:
    """Run every job on small generated data."""
    with guarding("demo", out, [], (*REPORT, "embeddings.npz"), typer.echo) as guard:
        typer.echo("Making up some data")
        options.use_threads(threads)
        from torch_geometric_fair.pipelines.demo import demos

        running = Training(progress=options.shows_progress(), device=device)
        for report, folder in demos(guard, seed, running, typer.echo):
            options.print_report(report, folder)
