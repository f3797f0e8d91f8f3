"""The package as a whole: its layers, its start-up, and its installs."""

import ast
import json
import os
import shutil
import subprocess
import venv
from importlib import import_module
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT, run_python
from torch_geometric_fair.utils.moved_modules import MOVED

PACKAGE = ROOT / "torch_geometric_fair"
LAYERS = [
    ("__init__",),
    ("cli", "__main__"),
    ("pipelines",),
    ("inputs",),
    ("federated",),
    ("audit",),
    ("removal",),
    ("lightning",),
    ("privacy",),
    ("nn",),
    ("mixing", "transforms", "datasets"),
    ("metrics",),
    ("reporting",),
    ("metadata",),
    ("io",),
    ("kernels",),
    ("settings",),
    ("utils",),
]
DEPTH = {name: number for number, layer in enumerate(LAYERS) for name in layer}


def imported_packages(source, package=PACKAGE.name):
    """Our subpackages that ``source`` imports, in any of Python's ways. It lies in ``package``."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    parts = (name.split(".") for name in names)
    return {part[1] for part in parts if part[0] == PACKAGE.name and part[1:]} - {"__version__"}


@pytest.mark.parametrize(
    "line",
    [
        "import torch_geometric_fair.cli.main",
        "import os, torch_geometric_fair.cli as c",
        "from torch_geometric_fair import cli",
        "from torch_geometric_fair.cli.main import app",
        "def late():\n    from ..cli import main",
    ],
)
def test_every_form_of_import_is_seen(line):
    assert imported_packages(line, f"{PACKAGE.name}.nn") == {"cli"}


def test_imports_point_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        package = ".".join(path.parent.relative_to(ROOT).parts)
        imported = imported_packages(path.read_text("utf-8"), package)
        upward += [(path, name) for name in imported if DEPTH[name] < DEPTH[home]]
    # Public names that stand in a lower package than the code which they call.
    allowed = {("metrics/kge/ranking.py", "nn"), ("nn/fairness/afterwards.py", "removal")}
    assert {(path.relative_to(PACKAGE).as_posix(), name) for path, name in upward} == allowed


@pytest.mark.parametrize(("old", "new"), MOVED.items())
def test_a_moved_module_is_found_at_its_old_path(old, new):
    assert import_module(f"{PACKAGE.name}.{old}") is import_module(f"{PACKAGE.name}.{new}")


def test_help_imports_nothing_heavy(tmp_path):
    script = """import sys
from torch_geometric_fair.cli.main import app, main
names = [each.name or each.callback.__name__.replace("_", "-") for each in app.registered_commands]
for command in ([], *([name] for name in names)):
    assert main([*command, "--help"]) == 0
print(sorted({"torch", "numba", "polars", "numpy", "grpc"} & set(sys.modules)))"""
    assert run_python("-c", script, cwd=tmp_path).endswith("[]\n")


def test_a_second_process_loads_a_kernel_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """import numpy
from torch_geometric_fair.kernels.core.random import keyed_uniform
keyed_uniform(numpy.arange(2), 2)
print(sum(keyed_uniform.stats.cache_hits.values()))"""
    assert [run_python("-c", script, cwd=tmp_path) for _ in "ab"] == ["0\n", "1\n"]


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_bare_read_only_install_runs_the_demo(tmp_path, source):
    """It installs the last commit, so commit first."""
    venv.create(tmp_path / "env", with_pip=True)
    pip, target = [tmp_path / "env/bin/pip", "--quiet"], f"git+file://{ROOT}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, target], check=True)
        (target,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "-c", ROOT / "requirements-dev.txt", target], check=True)
    subprocess.run(["chmod", "-R", "a-w", tmp_path / "env"], check=True)
    # Root writes to any file, unless it gives that right up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)

    def pyg_fair(*arguments, home):
        command = [*unprivileged, tmp_path / "env/bin/pyg-fair", *arguments]
        return subprocess.run(
            command,
            cwd=tmp_path,
            env={"HOME": str(home), "PATH": os.defpath},
            capture_output=True,
            text=True,
        )

    try:
        # The wheel's user has a home for the kernels' cache, and the other has none.
        home = tmp_path if source == "wheel" else tmp_path / "env"
        done = pyg_fair("demo", home=home)
        assert done.returncode == 0, done.stderr
        report = json.loads((tmp_path / "out/demo/report.json").read_text())
        assert report["leakage"]["relative_leakage"] < 1e-6
        assert not list((tmp_path / "env").rglob("*.nbi"))
        assert bool(list(home.rglob("*.nbi"))) == (source == "wheel")
        assert "[federated]" in pyg_fair("peer", "peer.toml", home=home).stderr
        assert list((tmp_path / "env").rglob("schema.binpb"))
    finally:
        subprocess.run(["chmod", "-R", "u+w", tmp_path / "env"], check=True)
        shutil.rmtree(tmp_path / "env")
