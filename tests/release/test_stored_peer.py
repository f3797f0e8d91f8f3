"""A peer carries on from the release's state folder, and understands the release's messages."""

import re
import shutil
from pathlib import Path

import pytest

import torch_geometric_fair
from tests.release import DATA, commands, peers, stored
from torch_geometric_fair.cli.main import main

ANSWERS = stored("peer/answers")
MESSAGES = {
    name: {side: [bytes.fromhex(frame) for frame in frames] for side, frames in each.items()}
    for name, each in stored("peer/messages").items()
}


@pytest.fixture
def port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()
    peers.make_keys()
    with peers.reserved_port() as reserved:
        yield reserved


def numbers(lines):
    return set(re.findall(r"\d[\d.,]*\d|\d", " ".join(lines)))


@pytest.mark.parametrize("state", ANSWERS)
def test_status_reads_the_state_folder(port, state):
    shutil.copytree(DATA / "peer" / state, "ann-state")
    peers.write_config("ann", port, port)
    assert numbers(peers.status()) >= numbers(ANSWERS[state]["status"])
    assert peers.status("--log") == ANSWERS[state]["log"]


def resume(state, port, respond):
    shutil.copytree(DATA / "peer" / state, "ann-state")
    with peers.serving_as("bo", respond) as bo:
        peers.write_config("ann", port, bo)
        assert main(["peer", "ann.toml", "--out", "ann"]) == 0
    files, report = commands.results("ann")
    assert report["owners"]["ann"]["federated"]["mrr"] == pytest.approx(
        ANSWERS[state]["result"]["mrr"], abs=0.01
    )
    return files, report


def test_a_finished_run_gives_its_result_again(port):
    resume("finished", port, lambda request: [])


def test_a_waiting_peer_finishes_its_run_with_a_peer_of_the_release(port):
    sent = {}

    def replay(request):
        kind = peers.kind_of(request)
        sent[f"ann {kind}", "request"] = request
        if kind == "sketch_request":  # she is serving now, and cannot finish until she has this
            for name in ("bo hello", "bo sketch_request"):
                sent[name, "reply"] = peers.call_as("bo", port, MESSAGES[name]["request"])
        return MESSAGES[f"ann {kind}"]["reply"]

    files, report = resume("waiting", port, replay)
    for name, side in (
        ("ann sketch_request", "request"),
        ("bo hello", "reply"),
        ("bo sketch_request", "reply"),
    ):
        assert peers.parse(sent[name, side]) == peers.parse(MESSAGES[name][side])
    released = stored("reports")["peer"]
    assert set(released["files"]) - set(files) == set()
    assert set(released["keys"]) - commands.key_paths(report) == set()


def wire_facts(path):
    def of_message(message, outer):
        name = f"{outer}.{message.name}"
        for each in message.field:
            yield name, each.name, each.number, each.type, each.type_name, each.label
        for values in message.enum_type:
            yield from ((name, each.name, each.number) for each in values.value)
        for nested in message.nested_type:
            yield from of_message(nested, name)

    for file in peers.read_schema(path):
        for message in file.message_type:
            yield from of_message(message, file.package)
        for service in file.service:
            yield from ((file.package, service.name, str(each)) for each in service.method)


def test_every_message_keeps_its_field_numbers_and_types():
    (current,) = Path(torch_geometric_fair.__file__).parent.rglob("schema.binpb")
    assert set(wire_facts(DATA / "peer/schema.binpb")) - set(wire_facts(current)) == set()
