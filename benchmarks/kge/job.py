"""Runs a command in this process, on one thread."""

import contextlib
import io
import json
import time
from pathlib import Path

import torch

from benchmarks import common
from benchmarks.knowledge_graphs import files
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.lightning.core.fitter import Fitter

FOLDER = common.OUT / "kge"


def run(*arguments: object, out: Path) -> dict:
    """The report, with the CPU seconds of the whole command and of its training."""
    torch.set_num_threads(1)
    fit, spent = Fitter.fit, []

    def timed(*args, **options) -> int:
        start = time.process_time()
        epochs = fit(*args, **options)
        spent.append(time.process_time() - start)
        return epochs

    Fitter.fit, start = timed, time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        assert main([*map(str, arguments), "--out", str(out)]) == 0
    Fitter.fit, seconds = fit, time.process_time() - start
    report = json.loads((out / "report.json").read_text())
    return report | {"seconds": seconds, "training seconds": sum(spent)}


def splits(name: str) -> list[object]:
    if name == "fb13":
        return [common.data_folder() / name]
    train, valid, test = files(name)
    return [train, "--valid", valid, "--test", test]
