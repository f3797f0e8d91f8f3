"""An owner's view of its run, shared by its threads. Each change is on disk before it is told."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from torch_geometric_fair.federated.network.board import Board, Standing, all_asleep_by_each, merged
from torch_geometric_fair.federated.network.link.messages import (
    DisagreementError,
    Hello,
    News,
    printable,
)
from torch_geometric_fair.federated.network.state.progress import Acquaintance, Progress
from torch_geometric_fair.federated.network.state.state_folder import StateFolder
from torch_geometric_fair.federated.network.terms import differences
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.protocol.messages import PeerError, UnavailableError
from torch_geometric_fair.federated.protocol.rules import Rules
from torch_geometric_fair.federated.protocol.states import Protocol, State
from torch_geometric_fair.federated.training.owner import Owner


@dataclass
class _Presence:
    """What a restart forgets about a peer."""

    last_seen: float = field(default_factory=time.monotonic)
    is_serving: bool = False
    disagrees: bool = False
    view: Board = field(default_factory=dict)  # the standings that it last told
    has_news: threading.Event = field(default_factory=threading.Event)  # for that peer


class Tracker:
    def __init__(
        self,
        owner: Owner,
        rules: Rules,
        terms: dict[str, dict[str, str]],
        progress: Progress,
        folder: StateFolder,
        patience: float,
        say: Callable[[str], object],
    ) -> None:
        self.progress = progress
        self.is_over = False
        self.changed = threading.Event()
        self._owner = owner
        self._broadcasts = rules.broadcasts(owner)
        self._terms = terms
        self._folder = folder
        self._patience = patience
        self._say = say
        self._lock = threading.Lock()
        self._stored = b""
        self._presence = {peer: _Presence() for peer in terms}
        self._protocol = Protocol(list(terms), [], rules.rounds)
        self._protocol.resume(progress.queue, progress.rounds)
        progress.problems = {}
        with self._changing():
            for peer, known in progress.peers.items():
                if not known.sends:
                    self._protocol.dismiss(peer)

    def hello(self, peer: str) -> Hello:
        known = self.progress.peers.get(peer)
        return Hello(self._terms[peer], self._owner.sends, known.run if known else "")

    def meet(self, peer: str, run: str, hello: Hello) -> None:
        name = self._owner.name
        with self._changing() as progress:
            known = progress.peers.get(peer)
            for new, old, differs in (
                (peer, name, known is not None and known.run != run),
                (name, peer, hello.your_run not in ("", progress.run)),
            ):
                if differs:
                    raise DisagreementError(f"{new} began a new run, so {old} needs --new-run too")
            if words := differences(self._terms[peer], hello.terms, (f"at {name}", f"at {peer}")):
                raise DisagreementError(words)
            if not (hello.sends or self._owner.sends):
                raise DisagreementError(f"{name} and {peer} are aligned, but neither sends")
            self._presence[peer].disagrees = False
            if known is None:
                progress.peers[peer] = Acquaintance(run=run, terms=hello.terms, sends=hello.sends)
                progress.board.pop(run, None)  # it was hearsay
                self._say(f"Met {peer}.")
            if not hello.sends:
                self._protocol.dismiss(peer)

    def check_met(self, peer: str, run: str) -> None:
        if (known := self.progress.peers.get(peer)) is None or known.run != run:
            raise UnavailableError(f"{self._owner.name} and {peer} have not agreed on terms")

    def news(self, peer: str, is_serving: bool) -> News:
        """A peer is not told what it alone has said, so a forgery cannot come back confirmed."""
        with self._lock:
            self._commit()
            return News(is_serving, self._board(without=peer))

    def _board(self, without: str | None = None) -> Board:
        progress = self.progress
        board: Board = {}
        direct = {progress.run, *(known.run for known in progress.peers.values())}
        for peer, presence in self._presence.items():
            for run, each in presence.view.items() if peer != without else ():
                if run not in board or each.version > board[run].version:
                    board[run] = each
        board = {run: each for run, each in board.items() if run not in direct}
        board |= {run: each for run, each in progress.board.items() if run in direct}
        return merged({}, board, progress.run)

    def hear(self, peer: str, news: News) -> None:
        with self._changing() as progress:
            known, presence = progress.peers[peer], self._presence[peer]
            if known.run not in news.board:
                raise PeerError("the news lacks its sender's status")
            presence.last_seen, presence.is_serving = time.monotonic(), news.is_serving
            if (improvements := news.board[known.run].improvements) > known.heard:
                known.heard = improvements
                self._protocol.hear(peer)
            self._update_standing()
            own, last = news.board[known.run], presence.view.get(known.run)
            if last is None or own.version >= last.version:
                presence.view, progress.board[known.run] = dict(news.board), own
            progress.board = self._board() | {known.run: progress.board[known.run]}
        self.changed.set()

    def report(self, peer: str, problem: Exception | None) -> None:
        """Says each new problem once. ``None`` is that the peer is in reach."""
        with self._changing() as progress:
            if problem is None:
                progress.problems.pop(peer, None)
                self._presence[peer].disagrees = False
                return
            presence, disagrees = self._presence[peer], isinstance(problem, DisagreementError)
            presence.is_serving = False
            if presence.disagrees and not disagrees:  # it left because of that
                return
            presence.disagrees = disagrees
            words = printable(str(problem))
            if progress.problems.get(peer) != words:
                self._say(f"{'Cannot work with' if disagrees else 'Waiting for'} {peer}: {words}.")
            progress.problems[peer] = words

    def refusals(self) -> str | None:
        """Why there is nobody to wait for: no peer was ever met, and all disagree."""
        with self._lock:
            if self.progress.peers or not all(each.disagrees for each in self._presence.values()):
                return None
            return "; ".join(f"{peer}: {why}" for peer, why in self.progress.problems.items())

    def wait_for_news(self, peer: str, timeout: float) -> None:
        self._presence[peer].has_news.wait(timeout)
        self._presence[peer].has_news.clear()

    def wake_couriers(self) -> None:
        for each in self._presence.values():
            each.has_news.set()

    def dismiss(self, peer: str) -> None:
        with self._changing():
            self._protocol.dismiss(peer)

    def start(self, score: float) -> None:
        with self._changing() as progress:
            progress.score = score

    def begin(self, linked: set[str]) -> tuple[str, int] | None:
        """A peer in the queue that can answer now, and the round."""
        with self._changing():
            away = {
                p for p, each in self._presence.items() if not each.is_serving or p not in linked
            }
            peer = self._protocol.begin(away) if self._protocol.state is State.READY else None
            return None if peer is None else (peer, self._protocol.rounds[peer])

    def postpone(self, peer: str) -> None:
        with self._changing():
            self._presence[peer].is_serving = False
            self._protocol.postpone()

    @contextmanager
    def finishing(self, record: Handshake, score: float, workloads: list[float]) -> Iterator[None]:
        """The block runs once the result is on disk, and before any peer hears of it."""
        with self._lock:
            self._protocol.finish(record.kept)
            self.progress.handshakes.append(record)
            self.progress.score, self.progress.workloads = score, list(workloads)
            self._commit()
            yield

    def _awaited(self) -> list[str]:
        oldest = time.monotonic() - self._patience
        return [peer for peer, each in self._presence.items() if each.last_seen > oldest]

    @contextmanager
    def _changing(self) -> Iterator[Progress]:
        with self._lock:
            yield self.progress
            self._commit()

    def _commit(self) -> None:
        progress = self.progress
        progress.queue, progress.rounds = self._protocol.unfinished, dict(self._protocol.rounds)
        self._update_standing()
        if (text := progress.model_dump_json().encode()) != self._stored:
            self._folder.put("progress", text)
            self._stored = text
            self.wake_couriers()
            self.changed.set()
        views = {peer: self._presence[peer].view for peer in self._awaited()}
        if not self.is_over and all_asleep_by_each(progress.board, views, progress.run):
            self.is_over = True
            self.wake_couriers()
            self.changed.set()

    def _update_standing(self) -> None:
        progress, awaited = self.progress, self._awaited()
        waiting = [p for p in awaited if p in self._protocol.queue or p not in progress.peers]
        if progress.score is None:
            progress.activity = "training alone"
        elif self._protocol.state is State.BUSY:
            progress.activity = f"busy with {self._protocol.unfinished[0]}"
        else:
            progress.activity = f"waiting for {', '.join(waiting)}" if waiting else "asleep"
        old = progress.board.get(progress.run, Standing(0, False, 0, {}))
        new = Standing(
            old.version,
            progress.activity == "asleep",
            progress.num_kept * self._broadcasts,
            {known.run: known.heard for p, known in progress.peers.items() if p in awaited},
        )
        progress.board[progress.run] = replace(new, version=old.version + (new != old))
