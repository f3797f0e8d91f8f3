"""The package as a whole: its layers, its start-up, and its installs."""

import ast
import json
import os
import shutil
import subprocess
import venv

import pytest

from tests.helpers import ROOT, run_python

PACKAGE = ROOT / "torch_geometric_fair"
LAYERS = [
    ("cli", "__main__"),
    ("pipelines",),
    ("federated", "audit"),
    ("lightning",),
    ("privacy",),
    ("nn", "transforms", "datasets"),
    ("metrics",),
    ("io", "kernels"),
    ("utils",),
]


def test_imports_point_down():
    depth = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    upward = []
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(f"{PACKAGE.name}."):
                upward += [(path, node.module)] * (depth[node.module.split(".")[1]] < depth[home])
    assert upward == []


def test_help_imports_nothing_heavy(tmp_path):
    script = """import sys
from torch_geometric_fair.cli.main import app, main
for command in ([], *([each.callback.__name__] for each in app.registered_commands)):
    assert main([*command, "--help"]) == 0
print(sorted({"torch", "numba", "polars", "numpy", "grpc"} & set(sys.modules)))"""
    assert run_python("-c", script, cwd=tmp_path).endswith("[]\n")


def test_a_second_process_loads_a_kernel_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """import numpy
from torch_geometric_fair.kernels.random import keyed_uniform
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
