"""Whole jobs beside an earlier commit, which git unpacks. Both run on the same files and machine.

Usage: python -m benchmarks.scale.against_release [audit | report | leace | embed | kge ...]
"""

import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks import common
from benchmarks.scale.graphs import write_people, write_triples
from benchmarks.scale.processes import ROOT, Cost, pyg_fair, run
from benchmarks.scale.stages import COMMANDS, quality

RELEASE = "236b5a3"  # 0.1.0
# Each times its work twice, and the first is for compiling.
CALLS = {
    "audit": """
from torch_geometric_fair.audit import audit_embeddings
def work(is_timed):
    group = torch.arange(8000 if is_timed else 400) % 18
    audit_embeddings(torch.randn(len(group), 64) + 0.2 * torch.randn(18, 64)[group], group)
""",
    "leace": """
from torch_geometric_fair.nn import LinearEraser
def work(is_timed):
    x = torch.randn(60, 4096 if is_timed else 64)
    LinearEraser(x.size(1)).fit(x, torch.arange(60) % 2)(x)
""",
}
TIMED = """
work(False); start = time.perf_counter(); work(True)
open("seconds", "w").write(str(time.perf_counter() - start))
"""
COMMANDS = {
    "report": (COMMANDS["monet"], lambda size: write_people(size, groups=18), 8000),
    "embed": (COMMANDS["monet"], write_people, 10**6),
    "kge": ("kge triples.tsv --epochs 10", write_triples, 10**6),
}


def call(name: str, code: Path) -> tuple[Cost, str]:
    script = f"import time, torch; torch.manual_seed(0){CALLS[name]}{TIMED}"
    cost = run(sys.executable, "-c", script, code=code)
    return cost._replace(seconds=float(Path("seconds").read_text())), ""


def command(name: str, code: Path) -> tuple[Cost, str]:
    words, write, size = COMMANDS[name]
    write(800)
    for more in ([], ["--counting", "local"])[: 1 + (name == "embed" and code == ROOT)]:
        pyg_fair(*words.split(), *more, "--epochs", 1, code=code)  # compiles
    write(size)
    cost = pyg_fair(*words.split(), code=code)
    return cost, quality(json.loads(Path("out/report.json").read_text()))


def main(*names: str) -> None:
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=release, check=True)

        def row(name: str) -> list[str]:
            results = []
            for code in (Path(release), ROOT):
                with tempfile.TemporaryDirectory() as folder, chdir(folder):
                    results.append((call if name in CALLS else command)(name, code))
            cells = [f"{c.seconds:.2f} s, {c.gigabytes:.2f} GB {score}" for c, score in results]
            return [name, *cells, f"{results[0][0].seconds / results[1][0].seconds:.1f}"]

        rows = map(row, names or [*CALLS, *COMMANDS])
        common.print_table(["", RELEASE, "Now", "Times as fast"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
