"""Only the gate exits with 1."""

import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from tests.helpers import ROOT
from tests.release import commands
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.io.storage import manifest
from torch_geometric_fair.io.storage.database import Database
from torch_geometric_fair.io.vectors.writing import write_vectors
from torch_geometric_fair.lightning.core.resuming import DirectCheckpointIO

FULL = Path("/dev/full")  # on which each write fails as on a full disk
AUDIT = "audit vectors.csv --nodes nodes.csv --sensitive gender"
DISK_IS_FULL = 2, ["error: the disk is full; free some space, or write to another disk"]
needs_full = pytest.mark.skipif(not FULL.exists(), reason="no /dev/full")


@pytest.fixture
def ending(tmp_path, monkeypatch, capsys):
    """The status and the error lines of a command whose job is this function."""
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()

    def run(job):
        monkeypatch.setattr("torch_geometric_fair.inputs.vectors.read_vectors", lambda *_: job())
        return main(AUDIT.split()), capsys.readouterr().err.splitlines()

    return run


@needs_full
@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("suffix", [".npz", ".parquet", ".csv", ".txt", ".ckpt"])
def test_a_full_disk_gets_one_line(ending, suffix, rows):
    (path := Path(f"file{suffix}")).symlink_to(FULL)
    matrix = torch.rand(rows, 8)

    def job():
        if suffix == ".ckpt":
            DirectCheckpointIO().save_checkpoint({"weights": matrix}, path)
        else:
            write_vectors(path, pl.Series(np.arange(rows).astype(str)), matrix.numpy())

    assert ending(job) == DISK_IS_FULL


def test_so_does_a_full_database(ending):
    def job():
        ledger = Database(Path("ledger"), "ledger", b"test", [["CREATE TABLE t (x)"]])
        with ledger.transaction() as database:
            database.execute("PRAGMA max_page_count = 2")
            database.execute("INSERT INTO t VALUES (zeroblob(100000))")

    assert ending(job) == DISK_IS_FULL


@needs_full
def test_a_disk_that_fills_at_the_last_file_costs_no_earlier_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()
    line = "filter vectors.csv --nodes nodes.csv --sensitive gender --method leace --out out"
    assert main([*line.split(), "--format", "csv"]) == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(manifest, "write_manifest", lambda *_: FULL.write_text("x"))
    assert main(line.split()) == 2
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (ZeroDivisionError(), 3),
        (EOFError(), 3),
        (SystemExit(1), 3),
        (sqlite3.OperationalError(), 3),
        (pl.exceptions.PanicException(), 3),
        (MemoryError(), 2),
        (KeyboardInterrupt(), 130),
    ],
    ids=repr,
)
def test_no_other_failure_looks_like_the_gates(ending, error, status):
    def job():
        raise error

    found, lines = ending(job)
    assert found == status
    assert any("Traceback" in line for line in lines) == (status == 3)


def status_of(*arguments, **streams):
    command = sys.executable, "-m", "torch_geometric_fair", *arguments
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(command, env=environment, **streams).returncode


@pytest.mark.parametrize("arguments", [["--help"], ["keygen", "ann"]])
def test_a_closed_pipe(tmp_path, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert status_of(*arguments, stdout=pipe, cwd=tmp_path) == 141


@needs_full
def test_a_log_on_the_full_disk():
    with FULL.open("wb") as log:
        assert status_of("--help", stdout=log, stderr=log) not in (0, 1)
