"""Whole runs of real processes."""

import hashlib
import json
import os
import signal
import time

import numpy as np
import pytest

from tests.federated.network.conftest import NAMES, run_all, toml
from tests.helpers import ROOT, run_python
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.network.link.messages import Hello, IdQuery, News
from torch_geometric_fair.federated.protocol.messages import SketchBits, Vectors
from torch_geometric_fair.io.storage.results import ResultGuard
from torch_geometric_fair.kernels.kge.sketch import name_keys
from torch_geometric_fair.pipelines.federation.federate import federate
from torch_geometric_fair.settings.jobs import Training

long = pytest.mark.long


def in_process(exchange, tmp_path, own):
    text = toml({"exchange": exchange, "allow_unprotected": True, "max_rounds": 2})
    for name in NAMES:
        text += f"[[owners]]\n{toml({'name': name, 'train': f'{name}/train.tsv', **own})}"
    for pair in ((0, 1), (0, 2), (1, 2)):
        owners = [NAMES[side] for side in pair]
        matching = {"owners": owners, "entities": "same-ids", "relations": "same-ids"}
        text += f"[[alignments]]\n{toml(matching)}"
    (tmp_path / "all.toml").write_text(text)
    guard = ResultGuard("federate", tmp_path / "all", print)
    report = federate(tmp_path / "all.toml", guard.out, guard, 0, Training())
    return list(report.to_dict()["owners"].values())


@pytest.mark.parametrize(
    "exchange", ["procrustes", pytest.param("ppat", marks=long), pytest.param("sketch", marks=long)]
)
def test_three_peers_gain_what_they_do_in_one_process(organise, tmp_path, exchange):
    own = {"dim": 16, "epochs": 60, "epsilon": 3}
    peers = [each.start() for each in organise(exchange, people=600, own=own)]
    together = in_process(exchange, tmp_path, own)
    apart = [each.wait().result for each in peers]
    gains = [np.mean([each["gain"]["value"] for each in run]) for run in (apart, together)]
    assert min(gains) > 0.03
    assert gains[0] == pytest.approx(gains[1], abs=0.025)
    for first, second in zip(apart, together, strict=True):
        assert first["aligned"] == second["aligned"]  # the intersection is exact
        assert (
            len({each["privacy"]["headline"].split("An attack")[0] for each in (first, second)})
            == 1
        )
        assert not any(each["failure"] for each in first["handshakes"])


@pytest.mark.parametrize("exchange", ["ppat", "sketch", pytest.param("procrustes", marks=long)])
def test_no_triple_and_no_id_is_in_any_message(organise, exchange, capsys):
    organisations = organise(exchange, 2, max_rounds=1)
    for each in organisations:
        with (each.folder / "train.tsv").open("a") as file:
            file.writelines(f"{each.name}-spy{i}\t{each.name}-pays\tperson{i}\n" for i in range(40))
    results = run_all(organisations)

    for each, result in zip(organisations, results, strict=True):
        graph = KnowledgeGraph.from_files(each.folder / "train.tsv")
        payload = b"".join(frame for frames in each.frames for frame in frames)
        assert each.name.encode() in payload  # so the search can find what is there
        names = [*graph.entities, *graph.relations]
        forms = [name.encode() for name in names if len(name) > 4]
        forms += [key.tobytes() for key in name_keys(names)]
        forms += [hashlib.sha256(name.encode()).digest()[:8] for name in names]
        forms += [row.tobytes() for row in graph.train.numpy()[graph.train.diff().gt(1).any(1)]]
        assert [form for form in forms if form in payload] == []

        (aligned,) = result["aligned"].values()
        assert aligned["entities"] <= graph.num_nodes - 40
        for _, message in each.sent(Vectors):  # a row for each shared id at most, and no more
            assert len(message.entities) == len(message.entity_pairs) <= aligned["entities"]
            assert len(message.relations) <= aligned["relations"] == graph.num_relations - 1
            assert len(message.triples) == 0
        assert len(each.sent(Vectors | SketchBits)) == 1
        if exchange == "sketch":  # that it improved is not covered by ε
            run = next(iter(each.sent(News)[0][1].board))
            assert {news.board[run].improvements for _, news in each.sent(News)} == {0}

        assert main(["status", str(each.config), "--log"]) == 0
        rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()[1:]]
        assert (
            sum(int(row[5]) for row in rows) == len(payload) == sum(result["bytes_sent"].values())
        )
        assert sum(int(row[4]) for row in rows) == len(each.frames)
        costs = {"ppat": {"batch": "inf", "gradient": "2.9", "vectors": "inf"}}
        costs |= {"sketch": {"sketch_bits": "50"}, "procrustes": {"vectors": "inf"}}
        assert {row[3]: row[6] for row in rows if row[6]} == costs[exchange]
        assert main(["status", str(each.config)]) == 0
        status = capsys.readouterr().out
        left = {"ppat": "47.938", "sketch": "0", "procrustes": "50"}[exchange]
        assert f"remaining {left}." in status
        assert ("no finite ε" in status) == (exchange != "sketch")


def test_late_and_frozen_peers_hold_up_nobody(organise):
    ann, bo, late = organise("procrustes")
    ann.start(), bo.start()
    for each in (ann, bo):
        each.wait_to_say("Called")
    os.kill(bo.process.pid, signal.SIGSTOP)
    late.start().wait_to_say(f"Called {ann.name}")
    ann.wait_to_say(f"Called {late.name}")
    os.kill(bo.process.pid, signal.SIGCONT)
    for each in (ann, bo, late):
        called = {h["peer"] for h in each.wait().result["handshakes"] if not h["failure"]}
        assert called == set(NAMES) - {each.name}


def test_a_chain_ends_only_when_its_far_end_sleeps(organise):
    first, middle, last = organise("procrustes", pairs=[NAMES[:2], NAMES[1:]], aligning="files")
    first.start(), middle.start()
    first.wait_to_say("Called")
    time.sleep(1.5)
    assert first.process.is_alive()
    last.start()
    for each in (first, middle, last):
        assert not any("did not finish" in note for note in each.wait().result["notes"])
    assert last.name.encode() not in b"".join(
        b"".join(frames) for frames in middle.frames if first.name.encode() in frames[0]
    )
    assert not first.sent(IdQuery)


@pytest.mark.parametrize("limit", ["patience", pytest.param("deadline", marks=long)])
def test_a_run_ends_without_an_absent_peer_and_a_rerun_takes_it_in(organise, limit):
    ann, bo = organise("sketch", 2, **{limit: 2 if limit == "patience" else 20})
    notes = " ".join(ann.start().wait().result["notes"])
    assert f"did not finish with {bo.name}: nothing listens" in notes
    assert ("deadline" in notes) == (limit == "deadline")
    assert ann.result["privacy"]["epsilon"] == 0
    for each in (ann, bo):
        each.edit(f"{limit} = 2", f"{limit} = 602")
    assert [len(result["handshakes"]) for result in run_all([ann, bo])] == [1, 1]
    assert ann.output.count("Trained alone") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_stops_training_cleanly_and_one_folder_has_one_process(organise, number, capsys):
    ann, _ = organise("sketch", 2, own={"epochs": 10**6})
    ann.start().wait_to_say("Waiting for")
    assert main(["peer", str(ann.config)]) == 2
    assert main(["status", str(ann.config)]) == 0
    printed = capsys.readouterr()
    assert "another process is using the state folder" in printed.err
    assert "agency is running" in printed.out
    os.kill(ann.process.pid, number)
    assert "Traceback" not in ann.wait(130).output
    assert "the same command carries on" in ann.output


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"ppat"', '"procrustes"', "exchange is "),
        ("[owner]", "[ppat]\nvotes = 5\n[owner]", "votes is "),
        ('relations = "same-ids"', 'relations = "none"', "relations is "),
    ],
)
def test_peers_who_disagree_are_told_before_any_data_moves(organise, old, new, problem):
    ann, bo = organise("ppat", 2)
    bo.edit(old, new)
    for each in (ann.start(), bo.start()):
        assert problem in each.wait(2).output.splitlines()[-1]
        assert {type(message) for _, message in each.sent()} <= {Hello}


def test_a_changed_graph_needs_a_new_run_at_both_ends_and_keeps_the_ledger(organise, capsys):
    ann, bo = organise("sketch", 2, aligning="files")
    run_all([ann, bo])
    with (ann.folder / "train.tsv").open("a") as file:
        file.write("newcomer\tknows\tperson1\n")
    assert "--new-run" in ann.start().wait(2).output.splitlines()[-1]
    for result in run_all([ann, bo], "--new-run"):
        assert (result["privacy"]["epsilon"], len(result["handshakes"])) == (50, 1)
    first, second = (message.bits for _, message in ann.sent(SketchBits))
    assert np.array_equal(first, second)
    assert len(list(ann.folder.glob("agency-state/run-*"))) == 1


@long
def test_the_demo(tmp_path):
    for _ in range(2):
        run_python(ROOT / "examples" / "federation.py", cwd=tmp_path)
        for name in NAMES:
            report = json.loads((tmp_path / "out/federation" / name / "report.json").read_text())
            assert report["owners"][name]["gain"]["low"] > 0.03
