"""What a command does to its --out, and to a terminal that is not UTF-8."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT
from tests.release import commands, peers, v0_2
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.io.storage.manifest import MANIFEST
from torch_geometric_fair.io.storage.results import RESULTS, guarding
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.pipelines.demo_data import write_social_graph

TABLE = "--nodes nodes.csv --sensitive gender"
EMBED = "embed edges.csv --dim 4 --epochs 1 --walks-per-node 2 --holdout 0"
KGE = "kge ann.tsv --dim 4 --epochs 1"
REPORT = {"report.json", "report.html"}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()


def run(line, out="out"):
    assert main([*line.split(), "--out", out]) == 0


def contents(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def pretend(*names, reads=(), is_listed=True, during=lambda: None):
    """A command that writes a report and these files, but declares the report at most."""

    declared = REPORT if is_listed else RESULTS
    with guarding("command", Path("out"), map(Path, reads), declared, print) as guard:
        during()
        with staged(guard.out, guard) as stage:
            for name in (*REPORT, *names):
                (stage / name).parent.mkdir(exist_ok=True)
                (stage / name).write_bytes(os.urandom(8))


def refused(capsys, line):
    """It must come before any file is read, so the inputs here need not be readable."""
    before = contents(".")
    assert main(line.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert contents(".") == before
    return message


@pytest.mark.parametrize(
    "line",
    [
        f"filter out/filter/embeddings.npz {TABLE}",
        f"filter out/../out/filter/./embeddings.npz {TABLE}",
        f"filter soft.npz {TABLE}",
        f"filter hard.npz {TABLE}",
        f"filter out/filter/embeddings.npz {TABLE} --out linked",
        f"filter out/filter/embeddings.npz {TABLE} --out out/absent/../filter",
        f"filter vectors.csv {TABLE} --edges hard.npz",
        f"audit vectors.csv {TABLE} --before out/filter/report.json --out linked",
        "embed out/filter/embeddings.npz --out linked",
        "kge ann.tsv --test soft.npz --out linked",
    ],
)
def test_an_input_is_never_overwritten(write, capsys, line):
    source = write("out/filter/embeddings.npz", "precious")
    write("out/filter/report.json", "precious")
    Path("soft.npz").symlink_to(source)
    Path("hard.npz").hardlink_to(source)
    Path("linked").symlink_to("out/filter")
    assert "would overwrite the input" in refused(capsys, line)


@pytest.mark.parametrize(
    ("command", "old", "new"),
    [
        ("federate", '"ann.tsv"', '"out/bo/report.json"'),
        ("federate", '"entities.tsv"', '"out/report.html"'),
        ("federate", "dim = 4", 'ledger = "out/ann/model.safetensors"'),
        ("peer", '"ann.key"', '"out/embeddings.npz"'),
        ("peer", '"bo.crt"', '"out/report.json"'),
        ("peer", '"relations.tsv"', '"out/model.safetensors"'),
    ],
)
def test_nor_is_a_file_that_a_config_names(write, capsys, command, old, new):
    peers.write_config("ann", 1, 2)
    text = Path("ann.toml" if command == "peer" else "sketch.toml").read_text()
    write("sub/config.toml", text.replace(old, new.replace('"out', '"../out'), 1))
    assert "would overwrite the input" in refused(capsys, f"{command} sub/config.toml --out out")


def test_an_unforeseen_result_overwrites_no_input_either(write):
    write("out/lists.csv", "precious")
    with pytest.raises(ValueError, match="would overwrite the input"):
        pretend("lists.csv", reads=["out/lists.csv"])
    with pytest.raises(ValueError, match="would overwrite the input"):
        pretend(reads=["out/item_embeddings.npz"], is_listed=False)
    assert contents() == {"lists.csv": b"precious"}


def test_a_file_or_folder_in_the_way_is_refused_at_once(write, capsys):
    write("out/report.html/notes.txt", "")
    assert "is a folder's name" in refused(capsys, "kge absent.tsv --out out")
    assert "nodes.csv is a file" in refused(capsys, "kge absent.tsv --out nodes.csv/deeper")


def is_kept(before, folder="out"):
    """Reports may have moved aside, and all else is in its place."""
    after = contents(folder)
    in_place = all(after.get(name) == before[name] for name in before.keys() - REPORT)
    return in_place and set(before.values()) <= set(after.values())


def test_a_command_clears_what_it_wrote_before(write, capsys):
    write("out/notes.txt", "mine")
    run(f"{EMBED} --format word2vec")
    run(f"audit vectors.csv {TABLE}")
    run(EMBED)
    in_place = {name for name in contents() if not name.startswith("earlier-run-")}
    assert in_place == {*REPORT, "notes.txt", "embeddings.npz"}
    assert "as an earlier run's: embeddings.txt" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    [
        "predict out --head e0 --relation next",
        f"audit vectors.csv {TABLE}",
        "federate sketch.toml",
    ],
)
def test_another_command_keeps_a_trained_model_and_its_report(line):
    run(KGE)
    trained = contents()
    run(line)
    assert is_kept(trained)
    second = contents()
    run(line)
    assert contents().keys() == second.keys()
    second = {
        name: data for name, data in contents().items() if name not in trained.keys() - REPORT
    }
    run(KGE)
    assert is_kept(second)


@pytest.mark.parametrize(
    "line",
    [
        EMBED,
        "demo",
        f"filter vectors.csv {TABLE}",
        "apply absent.safetensors vectors.csv",
        "recommend edges.csv",
        f"classify edges.csv {TABLE} --label job",
    ],
)
def test_another_commands_model_or_vectors_are_never_overwritten(capsys, line):
    run(KGE)
    assert "is a result of `pyg-fair kge`" in refused(capsys, f"{line} --out out")


def test_applying_a_classifier_spares_a_trained_one(capsys):
    run(f"classify edges.csv {TABLE} --label job --epochs 1 --method none")
    shutil.copy("out/model.safetensors", "other.safetensors")
    line = f"classify edges.csv {TABLE} --from other.safetensors --out out"
    assert "is a result of `pyg-fair classify`" in refused(capsys, line)


def test_a_users_file_with_a_results_name_is_moved_aside(write):
    names = "model.safetensors", "model.private.safetensors", "report.html"
    for name in names:
        write(f"out/{name}", name)
    pretend("model.safetensors")
    (aside,) = Path("out").glob("earlier-run-*")
    assert contents(aside) == {name: name.encode() for name in names}
    assert not Path("out/model.private.safetensors").exists()


def test_the_demo_spares_a_users_input_folder(write):
    write("out/input/edges.csv", "mine")
    for _ in range(2):
        with (
            guarding("demo", Path("out"), [], [], print) as guard,
            staged(Path("out/input"), guard) as stage,
        ):
            write_social_graph(stage, seed=0, num_people=20)
    (aside,) = Path("out/input").glob("earlier-run-*")
    assert contents(aside) == {"edges.csv": b"mine"}


def test_a_run_that_does_not_name_its_command_is_kept_or_moved_whole():
    shutil.copytree(v0_2.DATA / "complex", "out")
    released = contents()
    run("predict out --head e0 --relation next")
    assert is_kept(released)
    run(KGE)
    (aside,) = Path("out").glob("earlier-run-*")
    assert contents(aside).items() >= released.items()
    assert not Path("out/model.facts.parquet").exists()


def test_a_second_run_into_the_folder_is_refused_before_torch_is_imported():
    script = (
        "import sys; from torch_geometric_fair.cli.main import main; "
        f"print(main('{EMBED} --threads 1 --out out'.split()), 'torch' in sys.modules)"
    )

    def second_run():
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        ended = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, text=True
        )
        assert ended.stdout.splitlines()[1:] == ["2 False"]
        assert ended.stderr.startswith("error: another run is writing to out;")

    pretend(during=second_run)
    run(EMBED)


def test_only_the_input_stays_when_the_rest_of_its_run_is_replaced():
    pretend("embeddings.npz", "embeddings.txt", "item_embeddings.npz", "owner/model.safetensors")
    pretend("embeddings.npz", reads=["out/embeddings.txt"])
    assert set(os.listdir("out")) == {*REPORT, MANIFEST, "embeddings.npz", "embeddings.txt"}


def test_a_users_own_or_edited_file_stays_whatever_its_name(write, capsys):
    pretend("embeddings.txt")
    write("out/embeddings.txt", "edited")
    write("out/model.safetensors", "mine")
    pretend()
    assert set(contents()) == {*REPORT, "embeddings.txt", "model.safetensors"}
    assert capsys.readouterr().out.count("is not from this run") == 2


def test_a_manifest_reaches_nothing_outside_its_folder(write):
    Path("out").mkdir()
    Path("out/link").symlink_to("..")
    names = ["../nodes.csv", "link/nodes.csv", str(Path("nodes.csv").absolute()), "\0", "x" * 999]
    files = dict.fromkeys(names)
    manifests = {"format": 1, "files": files}, {"format": 2, "commands": {"command": files, "x": 1}}
    for text in (*map(json.dumps, manifests), "[" * 10**5, "[]"):
        write(f"out/{MANIFEST}", text)
        pretend()
        assert Path("nodes.csv").exists()


@pytest.mark.parametrize(
    ("line", "own"),
    [
        (f"{EMBED} --format word2vec", "model.safetensors"),
        (f"filter vectors.csv {TABLE} --method leace", "embeddings.txt"),
        (KGE, "embeddings.txt"),
        ("federate sketch.toml", "embeddings.npz"),
    ],
)
def test_a_run_without_a_manifest_is_moved_aside_and_never_deleted(write, line, own):
    run(line)
    Path("out", MANIFEST).unlink()
    earlier = contents()
    write(f"out/{own}", "mine")
    run(line)
    (aside,) = Path("out").glob("earlier-run-*")
    assert contents(aside) == {name: earlier[name] for name in earlier}
    assert contents()[own] == b"mine"


def test_saving_a_report_in_python_removes_nothing(write):
    pretend("embeddings.npz")
    write("out/.partial-dead/embeddings.npz", "")
    before = set(contents())
    audit_embeddings(np.eye(8), np.arange(8) % 2).save("out")
    assert set(contents()) == before


def test_the_scratch_folder_of_a_dead_run_is_cleared_and_a_live_ones_is_not(write):
    script = """from pathlib import Path
from torch_geometric_fair.io.storage.staging import staged
with staged(Path("out")) as stage:
    (stage / "half").touch()
    print(stage, flush=True)
    input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as other:
        half = Path(other.stdout.readline().strip(), "half")
        unlocked, saved = (write(f"out/.partial-{16 * digit}/half", "") for digit in "ab")
        for digit in "ab":
            write(f"out/.writing-{16 * digit}", "")
        pretend(reads=[saved])
        assert (half.exists(), unlocked.exists(), saved.exists()) == (True, False, True)
        other.kill()
    pretend()
    assert set(os.listdir("out")) == {*REPORT, MANIFEST}


def test_a_users_own_partial_folder_stays(write):
    own = [write(f"out/.partial-{name}/draft", "mine") for name in ("results", 16 * "a")]
    pretend()
    assert set(os.listdir("out")) == {*REPORT, MANIFEST, *(path.parent.name for path in own)}
    assert all(path.exists() for path in own)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "utf-8"])
def test_help_summaries_and_errors_suit_any_terminal(monkeypatch, encoding):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr("torch_geometric_fair.cli.options.shows_progress", lambda: True)
    assert main(["filter", "--help"]) == 0
    run("federate sketch.toml")
    assert main(["kge", "李\udce9.tsv"]) == 2
    text = terminal.buffer.getvalue().decode(encoding)
    expected = ("λ", "ε = 8", "李") if encoding == "utf-8" else ("lambda", "epsilon = 8", "\\u674e")
    assert [each for each in expected if each not in text] == []


def in_an_ascii_locale(*arguments):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    environment = {**os.environ, **locale, "PYTHONPATH": str(ROOT)}
    command = sys.executable, "-m", "torch_geometric_fair", *arguments
    return subprocess.check_output(command, env=environment).decode("ascii")


def test_help_in_an_ascii_locale():
    assert "FAN's lambda" in in_an_ascii_locale("filter", "--help")


@pytest.mark.long
def test_files_are_utf8_in_an_ascii_locale(write):
    for name in ("ann.tsv", "bo.tsv", "entities.tsv"):
        write(name, Path(name).read_text().replace("e1", "李"))
    write("sketch.toml", "# ε\n" + Path("sketch.toml").read_text())
    assert "epsilon = 8" in in_an_ascii_locale("federate", "sketch.toml", "--out", "out")
    assert all("ε = 8" in contents()[name].decode() for name in REPORT)
