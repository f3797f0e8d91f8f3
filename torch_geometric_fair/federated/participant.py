"""One owner in a run: its protocol, wired to its training, an exchange and a transport."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from torch_geometric_fair.federated.exchanges.base import Exchange, Outcome, Party
from torch_geometric_fair.federated.messages import (
    Improved,
    Message,
    PeerError,
    SketchBits,
    Vectors,
)
from torch_geometric_fair.federated.protocol import Protocol
from torch_geometric_fair.federated.transport import Transport
from torch_geometric_fair.utils.errors import DivergenceError


@dataclass
class Handshake:
    owner: str
    peer: str
    before: float  # validation MRR
    after: float | None = None
    kept: bool = False
    seconds: float = 0.0
    failure: str | None = None
    details: dict[str, float] = field(default_factory=dict)


class Participant:
    """``receive`` may be called from any thread, and never waits for the owner's own handshake."""

    def __init__(
        self,
        party: Party,
        exchange: Exchange,
        transport: Transport,
        sources: list[str],
        max_rounds: int,
        on_handshake: Callable[[Handshake], object],
    ) -> None:
        self.party = party
        self.name = party.owner.name
        self._learner = party.learner
        broadcasts = party.owner.sends and not exchange.protects_sender
        rounds = 1 if exchange.protects_sender else max_rounds
        self.protocol = Protocol(sources, list(party.links) if broadcasts else [], rounds)
        self.bytes_sent: Counter[str] = Counter(dict.fromkeys(party.links, 0))
        self._exchange = exchange
        self._transport = transport
        self._on_handshake = on_handshake
        self._lock = threading.Lock()
        self._pending: tuple[Handshake, Outcome | None]
        transport.listen(self.name, self.receive)

    def receive(self, sender: str, message: Message) -> Message:
        if sender not in self.party.links:
            raise PeerError(f"{self.name} has no alignment with {sender}")
        if isinstance(message, Improved):
            with self._lock:
                self.protocol.hear(sender)
            return Message()
        if not self.party.owner.sends:
            raise PeerError(f"{self.name} only receives")
        reply = self._exchange.answer(self.party, self.party.links[sender], message)
        self._count(sender, reply)
        return reply

    def begin(self) -> bool:
        """Exchanges with the next peer and retrains, or falls asleep and returns ``False``."""
        with self._lock:
            peer = self.protocol.begin()
        if peer is None:
            return False
        record, outcome = Handshake(self.name, peer, self._learner.best.score), None
        start = time.perf_counter()
        try:
            link = self.party.links[peer]
            outcome = self._exchange.fetch(self.party, link, lambda m: self._call(peer, m))
        except (PeerError, DivergenceError) as error:
            record.failure = str(error)
        record.seconds = time.perf_counter() - start
        self._pending = record, outcome
        return True

    def finish(self) -> None:
        """Keeps the candidate and broadcasts, or backtracks."""
        record, outcome = self._pending
        if outcome is not None:
            record.after, record.details = outcome.candidate.score, outcome.details
            record.kept = self._learner.offer(outcome.candidate)
        self._on_handshake(record)
        with self._lock:
            listeners = self.protocol.finish(record.kept)
        for peer in listeners:
            self._call(peer, Improved())

    def _call(self, peer: str, message: Message) -> Message:
        self._count(peer, message)
        return self._transport.call(self.name, peer, message)

    def _count(self, peer: str, message: Message) -> None:
        with self._lock:
            self.bytes_sent[peer] += message.num_bytes
            if isinstance(message, Vectors | SketchBits):
                self.party.owner._last_sent[peer] = self.party.links[peer], message
