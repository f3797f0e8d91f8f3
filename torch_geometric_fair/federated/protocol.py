"""The handshake protocol of one owner. It sends nothing, waits for nothing and knows no model."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum


class State(StrEnum):
    READY = "ready"
    BUSY = "busy"
    ASLEEP = "asleep"


class Protocol:
    """Decides whom to call next, and whom to tell of an improvement.

    Being called is not part of it. An owner answers from its best model in every state, so two
    that call each other cannot deadlock.

    Args:
        sources: The peers that this owner may call. All start in its queue.
        listeners: The peers that it tells when it has improved.
        max_rounds: The most handshakes with each peer, which makes every run end.
    """

    def __init__(self, sources: Sequence[str], listeners: Sequence[str], max_rounds: int) -> None:
        self.state = State.READY
        self.queue = list(sources)
        self._sources = frozenset(sources)
        self._listeners = tuple(listeners)
        self._max_rounds = max_rounds
        self._rounds: Counter[str] = Counter()

    def hear(self, peer: str) -> None:
        """A peer has improved."""
        is_wanted = peer in self._sources and self._rounds[peer] < self._max_rounds
        if is_wanted and peer not in self.queue:
            self.queue.append(peer)
            if self.state is State.ASLEEP:
                self.state = State.READY

    def begin(self) -> str | None:
        """The peer to call, or ``None`` as the owner falls asleep."""
        self._expect(State.READY)
        if not self.queue:
            self.state = State.ASLEEP
            return None
        self.state, peer = State.BUSY, self.queue.pop(0)
        self._rounds[peer] += 1
        return peer

    def finish(self, improved: bool) -> tuple[str, ...]:
        """The peers to tell."""
        self._expect(State.BUSY)
        self.state = State.READY
        return self._listeners if improved else ()

    def _expect(self, state: State) -> None:
        if self.state is not state:
            raise RuntimeError(f"the owner is {self.state}, not {state}")
