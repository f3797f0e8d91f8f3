"""Runs each command that writes a report, on small generated files in the current folder."""

import json
import random
from pathlib import Path

from torch_geometric_fair.cli.main import main

_TABLE = "--nodes nodes.csv --sensitive gender"
RUNS = {
    "embed": f"embed edges.csv {_TABLE} --dim 4 --epochs 1 --walks-per-node 2 --format word2vec",
    "audit": f"audit vectors.csv {_TABLE} --sensitive age --edges edges.csv --task job"
    " --before vectors.csv",
    "filter": f"filter vectors.csv {_TABLE} --epochs 1 --curve 0.5",
    "leace": f"filter vectors.csv {_TABLE} --method leace",
    "kge": "kge ann.tsv --dim 4 --epochs 2",
    "sketch": "federate sketch.toml",
    "ppat": "federate ppat.toml",
}
OWNER = 'name = "{0}"\ntrain = "{0}.tsv"\ndim = 4\nepochs = 2\nepsilon = 8\n'
ALIGNMENT = """[[alignments]]
owners = ["ann", "bo"]
entities = "entities.tsv"
relations = "relations.tsv"
"""


def write_inputs():
    # Python promises that random() gives the same numbers for a seed in every version.
    draw, people = random.Random(0).random, range(200)
    edges = {(i, (i + 2 + 2 * int(draw() * 9) + (draw() < 0.1)) % 200) for i in [*people] * 4}
    _write("edges.csv", ["source,target", *(f"p{a},p{b}" for a, b in sorted(edges))])
    rows = (f"p{i},{'FM'[i % 2]},{20 + 40 * draw():.1f},job{i // 2 % 3}" for i in people)
    _write("nodes.csv", ["id,gender,age,job", *rows])
    rows = (
        f"p{i},{i % 2 + draw():.3f},{i // 2 % 3 + draw():.3f},{draw():.3f},{draw():.3f}"
        for i in people
    )
    _write("vectors.csv", ["id,a,b,c,d", *rows])

    steps = {"next": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "tenth": 10}
    facts = [f"e{i}\t{name}\te{(i + n) % 80}" for name, n in steps.items() for i in range(80)]
    for owner in ("ann", "bo"):
        _write(f"{owner}.tsv", [fact for fact in facts if draw() < 0.85])
    _write("entities.tsv", [f"e{i}\te{i}" for i in range(80)])
    _write("relations.tsv", [f"{name}\t{name}" for name in steps])
    owners = [f"[[owners]]\n{OWNER.format(name)}" for name in ("ann", "bo")]
    for exchange in ("sketch", "ppat"):
        terms = [f'exchange = "{exchange}"', "allow_unprotected = true", "max_rounds = 1"]
        _write(f"{exchange}.toml", [*terms, *owners, ALIGNMENT])


def _write(name, lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def run(name):
    assert main([*RUNS[name].split(), "--out", name]) == 0
    return results(name)


def results(folder):
    """The names of the files in a folder of results, and its report."""
    files = [path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file()]
    report = json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))
    return sorted(path.as_posix() for path in files), report


def key_paths(value, path=""):
    """Every key of a report, as ``attributes[].name``."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    children = {f"{path}.{key}".removeprefix("."): item for key, item in value.items()}
    return set(children).union(*(key_paths(item, name) for name, item in children.items()))
