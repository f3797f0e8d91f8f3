"""Each command's estimate of its memory, beside its peak. Few epochs, where they add nothing.

Usage: python -m benchmarks.scale.estimates [JOB ...]
"""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from multiprocessing import get_context

import numpy as np
import polars as pl

from benchmarks import common
from benchmarks.scale.graphs import write_people, write_triples
from torch_geometric_fair.cli.main import main as pyg_fair
from torch_geometric_fair.utils import memory

PEOPLE, NODES = "edges.csv --nodes nodes.csv --sensitive group", 200_000
JOBS = {
    "local": f"embed {PEOPLE} --dim 256 --epochs 1",
    "full": f"embed {PEOPLE} --dim 256 --epochs 1 --max-entries-per-row 100 --walks-per-node 2",
    "deepwalk": f"embed {PEOPLE} --dim 256 --model deepwalk --walks-per-node 1 --walk-length 5",
    "kge": "kge triples.tsv --dim 512 --epochs 2 --max-ranked 100",
    "recommend": f"recommend {PEOPLE} --debias none --epochs 1",
    "classify": f"classify {PEOPLE} --label label",
}


def write_files(name: str) -> None:
    if name == "kge":
        return write_triples(NODES)
    write_people(NODES)
    x = np.random.default_rng(0).normal(size=(NODES, 31)).round(2)
    columns = pl.DataFrame(x[:, 1:]).with_columns(label=(x[:, 0] + x[:, 1] > 0).astype(int))
    pl.read_csv("nodes.csv").hstack(columns).write_csv("nodes.csv")


def measure(name: str) -> list[str]:
    check, estimates = memory.check_memory, []

    def recorded(job: str, *arguments) -> None:
        estimate = check(job, *arguments)
        if not job.startswith("reading"):
            estimates.append(estimate)

    memory.check_memory = recorded  # the pipelines are not imported yet
    with redirect_stdout(sys.stderr):
        assert pyg_fair([*JOBS[name].split(), "--out", "out"]) == 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return [name, f"{peak / 1e9:.2f}", f"{max(estimates) / peak - 1:+.0%}"]


def row(name: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for work in (write_files, measure):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                result = pool.submit(work, name).result()
    return result


if __name__ == "__main__":
    common.print_table(["", "Peak, GB", "Estimate"], map(row, sys.argv[1:] or JOBS))
