"""The interface of an exchange, and what one may know of the owner that it works for."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

from pydantic import BaseModel

from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.federated.protocol.messages import Disclosure, Message, PeerError
from torch_geometric_fair.federated.training.learner import Learner, Scored
from torch_geometric_fair.federated.training.owner import Owner
from torch_geometric_fair.utils.errors import InputError

Call = Callable[[Message], Message]
Kind = TypeVar("Kind", bound=Message)


@dataclass
class Party:
    """One owner's private side of a run."""

    owner: Owner
    links: dict[str, Link]
    run: str = field(default_factory=lambda: secrets.token_hex(8))
    sessions: dict[str, Any] = field(default_factory=dict)  # an open handshake, by its caller
    notes: list[str] = field(default_factory=list)
    learner: Learner = field(init=False)  # once the owner has trained alone


class Outcome(NamedTuple):
    candidate: Scored
    details: dict[str, float]


class Column(NamedTuple):
    title: str
    form: str  # for the % operator


@dataclass(frozen=True)
class Traits:
    """What an exchange asks of the run around it. The defaults give the least away."""

    disclosure: type[Disclosure]  # the reply that is kept for the membership test
    # Whether an owner tells its peers that it has improved, so that they call again. That depends
    # on its private data, and no ε covers it.
    repeats: bool = False
    # Whether rows leave without their names, which a start drawn from the names would give away.
    sends_unnamed_rows: bool = False
    columns: Mapping[str, Column] = field(default_factory=dict)  # of the report, by detail


class Exchange(ABC):
    """A dataclass of settings alone, which all owners share. Each method runs at one owner."""

    name: ClassVar[str]
    protects_sender: ClassVar[bool]  # or else it needs ``allow_unprotected``

    @property
    @abstractmethod
    def traits(self) -> Traits:
        """What it asks of the run around it."""

    @abstractmethod
    def check(self, party: Party) -> None:
        """Refuses an owner that cannot take part, before anything is charged.

        Args:
            party: The owner, with its links.
        """

    @abstractmethod
    def answer(self, party: Party, link: Link, request: Message) -> Message:
        """The sender's side. It charges the ledger before it returns, and once for each release.

        Args:
            party: The sender.
            link: Its alignment with the caller.
            request: What the caller sent, unchecked.
        """

    @abstractmethod
    def fetch(self, party: Party, link: Link, round_: int, call: Call) -> Outcome:
        """The receiver's side: a candidate for the gate. A round may be tried several times.

        Args:
            party: The receiver.
            link: Its alignment with the sender.
            round_: The number of handshakes with that sender that have ended.
            call: Takes a request to the sender, and returns the reply, unchecked.
        """

    def spends(self, party: Party, sources: Sequence[str]) -> bool:
        """Whether the owner may spend some of its budget, and so needs a ledger on disk.

        Args:
            party: The owner, with its links.
            sources: The peers that it fetches from.
        """
        return self.protects_sender and party.owner.sends and bool(party.links)

    def preview(self, party: Party, max_rounds: int) -> str:
        """What would leave the owner and what that would cost, for ``pyg-fair check``.

        Args:
            party: The owner, with its links.
            max_rounds: The most handshakes with each peer.
        """
        return f"What the exchange {self.name!r} sends is not described."

    @abstractmethod
    def epsilon_of(self, message: Message) -> float | None:
        """Of that message on its own; ``None`` if it holds nothing of the owner's data.

        Args:
            message: A request or a reply that is about to leave.
        """


class Settings(BaseModel):
    """An exchange's table in a config, which is named after it. With no fields, it has none."""

    exchange: ClassVar[type[Exchange]]

    def build(self, virtual_entities: bool, delta: float) -> Exchange:
        """The arguments are what the config says outside the table."""
        if virtual_entities:
            name = self.exchange.name
            raise InputError(f"virtual_entities needs an exchange of vectors, not {name}")
        return self.exchange(**self.model_dump())


def expect(kind: type[Kind], message: Message) -> Kind:
    if not isinstance(message, kind):
        raise PeerError(f"the peer sent {type(message).__name__}, and not {kind.__name__}")
    return message
