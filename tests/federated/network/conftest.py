"""Organisations on loopback, each with a folder and a process of its own."""

import base64
import json
import multiprocessing.forkserver
import os
import socket
import time
from itertools import combinations

import pytest

from tests.federated.network import tapped_peer
from tests.helpers import ROOT
from torch_geometric_fair.federated.network.link import wire
from torch_geometric_fair.io.storage.credentials import make_credentials, write_credentials
from torch_geometric_fair.pipelines.demo_data import write_federation

NAMES = ("agency", "registry", "union")


def toml(settings):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())


def wait_until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return result


class Organisation:
    def __init__(self, name, folder, context, is_hurried):
        self.name, self.folder, self.process = name, folder, None
        self._context, self._is_hurried = context, is_hurried
        # Bound but not listening, which keeps the port from others and leaves it free for the peer.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.credentials = make_credentials(name, 1)
        write_credentials(self.credentials, folder / "own.key", folder / f"{name}.crt")
        self.config = folder / "peer.toml"

    def edit(self, old, new):
        assert old in self.config.read_text()
        self.config.write_text(self.config.read_text().replace(old, new, 1))

    def start(self, *arguments, crash=None):
        job = (
            self.folder,
            ["peer", "peer.toml", "--out", "out", *arguments],
            crash,
            self._is_hurried,
        )
        self.process = self._context.Process(target=tapped_peer.run, args=job, daemon=True)
        self.process.start()
        return self

    def wait(self, status=0):
        self.process.join(180)
        assert self.process.exitcode == status, self.output
        return self

    def wait_to_say(self, words, times=1):
        wait_until(lambda: self.output.count(words) >= times or not self.process.is_alive())
        assert self.output.count(words) >= times, self.output

    def close(self):
        self._reservation.close()
        if self.process:
            self.process.kill()
            self.process.join()

    @property
    def output(self):
        path = self.folder / "output.txt"
        return path.read_text() if path.exists() else ""

    @property
    def result(self):
        return json.loads((self.folder / "out" / "report.json").read_text())["owners"][self.name]

    @property
    def frames(self):
        lines = (self.folder / "tap.jsonl").read_text().split("\n")[:-1]
        return [[base64.b64decode(frame) for frame in json.loads(line)] for line in lines]

    def sent(self, kind=object):
        """Each message of that kind, with its recipient."""
        found = []
        for frames in map(iter, self.frames):
            envelope, header = wire.read_header(frames)
            found.append((envelope.recipient, wire.read_body(header, frames, False)))
        return [each for each in found if isinstance(each[1], kind)]


@pytest.fixture(scope="session")
def context():
    """Real processes, forked from one that has done the slow start."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.federated.network.warm_start"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.setenv("POLARS_MAX_THREADS", "1")
        multiprocessing.forkserver.ensure_running()
    return context


@pytest.fixture
def organise(tmp_path, context):
    """Writes the folders of organisations, which hold overlapping parts of the demo's graph.

    They hardly train, unless a test that looks at their scores gives them ``epochs``.
    """
    made = {}

    def make(exchange, count=3, pairs=None, aligning="same-ids", people=150, own=(), **settings):
        data = write_federation(tmp_path / "data", 0, people).parent
        for name in NAMES[:count]:
            made[name] = Organisation(name, tmp_path / name, context, "epochs" not in own)
        pairs = pairs or list(combinations(made, 2))
        agreed = {"exchange": exchange, "allow_unprotected": True, "max_rounds": 2, **settings}
        matching = {
            part: aligning if aligning == "same-ids" else str(data / f"{part}.tsv")
            for part in ("entities", "relations")
        }
        for name, each in made.items():
            (each.folder / "train.tsv").write_text((data / f"{name}.tsv").read_text())
            home = {"name": name, "train": "train.tsv", "dim": 8, "epochs": 2, "epsilon": 50}
            home |= {"key": "own.key", "certificate": f"{name}.crt", "port": each.port, **dict(own)}
            text = f"{toml(agreed)}[owner]\n{toml(home)}"
            for peer in (made[pair[pair[0] == name]] for pair in pairs if name in pair):
                (each.folder / f"{peer.name}.crt").write_bytes(peer.credentials.certificate)
                address = {"address": f"127.0.0.1:{peer.port}", "certificate": f"{peer.name}.crt"}
                text += f"[[peers]]\n{toml({'name': peer.name, **address})}"
            for pair in pairs:
                text += f"[[alignments]]\n{toml({'owners': pair, **matching})}"
            each.config.write_text(text)
        return list(made.values())

    yield make
    for each in made.values():
        each.close()


def run_all(organisations, *arguments):
    for each in organisations:
        each.start(*arguments)
    return [each.wait().result for each in organisations]
