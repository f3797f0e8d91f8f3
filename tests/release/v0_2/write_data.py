"""Writes ``data/`` with the release's code. What it wrote is kept, and is not written again.

git worktree add ../release 8b0206e
python -m tests.release.v0_2.write_data ../release
"""

# ruff: noqa: E402  (the release must be on the path before it is imported)
import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

RELEASE = Path(sys.argv[1]).resolve()
sys.path.insert(0, str(RELEASE))

import numpy as np
import torch
from torch_geometric.nn import GCN

import torch_geometric_fair
from tests.release import examples as earlier
from tests.release.v0_2 import DATA, examples
from tests.release.v0_2.examples import FITTED, GROUP, NEW, X
from torch_geometric_fair import nn
from torch_geometric_fair.cli.main import main as run


def write_runs():
    left_out = shutil.ignore_patterns("report.*", "*.npz", "predictions.csv", "*.lock")
    for name, line in examples.RUNS.items():
        assert run([*line.split(), "--out", name]) == 0
        shutil.copytree(name, DATA / name, ignore=left_out)
    for name in examples.QUESTIONS:
        shutil.copy(examples.answer(name, f"{name}/model.safetensors"), DATA / f"{name}.csv")
    assert run(["federate", "sketch.toml"]) == 0
    shutil.copytree("ann-state", DATA / "ann-state", ignore=left_out)


def write_fits():
    answers = {}
    for name, remover in examples.REMOVERS.items():
        remover.fit(X[FITTED], GROUP[FITTED]).save(DATA / f"removers/{name}.safetensors")
        answers[name] = remover.transform(X[NEW], GROUP[NEW])
    penalty = nn.IndependencePenalty(GROUP)
    for _ in range(30):
        penalty(X.clone().requires_grad_())
    projection = nn.MONETProjection(GCN(4, 4, 2, 2), earlier.GROUP, strength=0.5)
    modules = {
        "MONETProjection": projection.calibrate([earlier.graph()]),
        "ScoreEqualizer": nn.ScoreEqualizer(strength=0.5).fit(X[:40, 0], GROUP[:40]),
        "IndependencePenalty": penalty,
    }
    (DATA / "state_dicts").mkdir()
    for name, module in modules.items():
        torch.save(module.state_dict(), DATA / f"state_dicts/{name}.pt")
        answers[name] = examples.ask(module)
    kept = {k: v.numpy() for k, v in answers.items() if k not in examples.WITHOUT_A_MAP}
    np.savez_compressed(DATA / "answers.npz", **kept)


def main():
    assert Path(torch_geometric_fair.__file__).is_relative_to(RELEASE)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    shutil.rmtree(DATA, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        examples.write_inputs()
        write_runs()
        write_fits()


main()
