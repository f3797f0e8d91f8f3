"""Jobs that are too large, interrupted, or out of disk."""

import os
import resource
import signal
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import planted_graph
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.lightning import GloVeModule
from torch_geometric_fair.pipelines.demo_data import people_triples
from torch_geometric_fair.utils import memory

EMBED = ["embed", "edges.csv", "--dim", "8", "--epochs", "1", "--walks-per-node", "2"]


@pytest.fixture(autouse=True)
def _files(write, tmp_path, monkeypatch):
    write("edges.csv", "".join(f"{a},{b}\n" for a, b in planted_graph().edge_index.T.tolist()))
    write("triples.tsv", "".join("\t".join(row) + "\n" for row in people_triples(0, 100)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("embed edges.csv --walks-per-node 100000", "lower --walks-per-node"),
        ("embed edges.csv --model deepwalk --walks-per-node 100000", "lower --walks-per-node"),
        ("kge triples.tsv --model transr --dim 4096", "lower --dim"),
        ("kge huge.tsv", "reading huge.tsv"),
        ("audit packed.npz --nodes edges.csv --sensitive 2", "reading packed.npz"),
    ],
)
def test_what_cannot_fit_is_refused_with_the_estimate(refusal, monkeypatch, arguments, advice):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=10**7))
    with open("huge.tsv", "wb") as file:
        file.truncate(10**10)
    np.savez_compressed("packed.npz", ids=np.arange(1000), embeddings=np.zeros((1000, 1000)))
    line = refusal(*arguments.split())
    assert advice in line
    assert "needs about" in line


def test_a_containers_limit_counts(refusal, write, monkeypatch):
    limits = write("none", "max\n"), write("limit", "200000000\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", limits)
    assert "0.2 GB are available" in refusal(*EMBED)


def test_a_large_split_is_ranked_on_a_sample_and_the_report_says_so(run):
    options = "kge", "triples.tsv", "--dim", 8, "--epochs", 1, "--max-ranked", 20
    assert run(*options)["triples"]["test"] == pytest.approx(20, abs=1)
    report = run(*options, "--holdout", 0.1)
    assert report["triples"]["test_ranked"] == 20 < report["triples"]["test"]
    assert any("--max-ranked" in note for note in report["notes"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_an_interrupted_run_leaves_the_earlier_one_whole(run, tmp_path, monkeypatch, number):
    run(*EMBED)
    before = contents(tmp_path / "out")
    monkeypatch.setattr(GloVeModule, "on_train_batch_end", lambda *_: os.kill(os.getpid(), number))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main([*EMBED, "--seed", "1", "--out", "out"]) == 130
    finally:
        signal.signal(signal.SIGINT, handler)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("room", [1000, 20_000], ids=["embeddings", "report"])
def test_a_full_disk_leaves_the_earlier_run_whole(run, tmp_path, capsys, room):
    run(*EMBED)
    before, limits = contents(tmp_path / "out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status = main([*EMBED, "--seed", "1", "--out", "out"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, contents(tmp_path / "out")) == (2, before)
    assert "too large" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["federate", "peer", "status"])
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        pytest.param("a = " + "[" * 30_000 + "]" * 30_000, "nested too deeply", id="arrays"),
        pytest.param("a = " + "{a = " * 30_000, "nested too deeply", id="tables"),
        pytest.param("a." * 200_000 + "a = 1", "nested too deeply", id="dotted key"),
        pytest.param("[" + '\'a\' . "\\"".' * 50_000 + "a]", "nested too deeply", id="header"),
        pytest.param("# " + "x" * 10**6, "at most 1,000,000 characters", id="size"),
        pytest.param("max_rounds = " + "9" * 9000, "digits", id="integer"),
        pytest.param('exchange = "sketch"\n' + "x" * 900_000 + " = 1", "not a setting", id="key"),
        pytest.param('exchange = "\\u0000"', "NUL", id="NUL"),
    ],
)
def test_an_absurd_config_gets_one_short_line(write, capsys, command, text, problem):
    assert main([command, str(write("config.toml", text))]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert problem in line
    assert len(line) < 600
