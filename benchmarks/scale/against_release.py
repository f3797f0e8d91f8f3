"""Whole jobs beside the last release, which git unpacks. Both run on the same files and machine.

Usage: python -m benchmarks.scale.against_release [embed | recommend ...]
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks import common
from benchmarks.removal.data import movielens_1m
from benchmarks.scale.graphs import write_people
from benchmarks.scale.processes import ROOT, pyg_fair

RELEASE = "8b0206e"  # 0.2.0
PEOPLE = "edges.csv --nodes nodes.csv --sensitive group"


def write_films(users: int) -> None:
    edges, nodes = movielens_1m()
    edges.filter(edges[:, 0].cast(int) <= users).write_csv("edges.csv")
    nodes.write_csv("nodes.csv")


JOBS = {  # the command, its files, and their sizes for compiling and for timing
    "embed": (f"embed {PEOPLE} --debias nonlinear", lambda n: write_people(n, 18), 800, 8000),
    "recommend": (f"recommend {PEOPLE} --bipartite", write_films, 300, 6040),
}


def row(name: str, release: Path) -> list[str]:
    words, write, small, size = JOBS[name]
    costs = []
    for code in (release, ROOT):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write(small)
            pyg_fair(*words.split(), "--epochs", 1, "--dim", 16, code=code)
            write(size)
            costs.append(pyg_fair(*words.split(), code=code))
    cells = [f"{each.seconds:.0f} s, {each.gigabytes:.1f} GB" for each in costs]
    return [name, *cells, f"{costs[1].seconds / costs[0].seconds:.2f}"]


def main(*names: str) -> None:
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=release, check=True)
        rows = [row(name, Path(release)) for name in names or JOBS]
    common.print_table(["", RELEASE, "Now", "Ratio"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
