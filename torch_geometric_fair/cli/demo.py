from pathlib import Path

import typer

from torch_geometric_fair.cli import options


def demo(
    out: options.Out = Path("out/demo"), seed: options.Seed = 0, threads: options.Threads = None
) -> None:
    """Run every job on small generated data."""
    options.use_threads(threads)

    from torch_geometric_fair.pipelines.demo import demo_embed

    typer.echo("MONET on a generated social graph, in which friends tend to share a group:")
    options.print_report(demo_embed(out, seed, options.shows_progress()), out)
