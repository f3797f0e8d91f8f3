"""The interface of an exchange, and what one may know of the owner that it works for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

from torch_geometric_fair.federated.alignment import Link
from torch_geometric_fair.federated.learner import Learner, Scored
from torch_geometric_fair.federated.messages import Message, PeerError
from torch_geometric_fair.federated.owner import Owner

Call = Callable[[Message], Message]
Kind = TypeVar("Kind", bound=Message)


@dataclass(frozen=True)
class Party:
    """One owner's private side of a run."""

    owner: Owner
    links: dict[str, Link]
    min_improvement: float
    sessions: dict[str, Any] = field(default_factory=dict)  # by the peer that is calling
    notes: list[str] = field(default_factory=list)

    @cached_property
    def learner(self) -> Learner:
        """Starts from the owner's model as it is on first use."""
        return Learner(self.owner, self.min_improvement)


class Outcome(NamedTuple):
    candidate: Scored
    details: dict[str, float]


class Exchange(ABC):
    """It holds settings alone, which all owners share. Each method runs at one owner."""

    name: ClassVar[str]
    protects_sender: ClassVar[bool]
    """If so, there is one round and no broadcast, which would depend on private data."""

    @abstractmethod
    def check(self, party: Party) -> None:
        """Refuses an owner that cannot take part, before anything is charged."""

    def prepare(self, party: Party) -> None:  # noqa: B027
        """Runs once all owners have passed the check, and before training."""

    @abstractmethod
    def answer(self, party: Party, link: Link, request: Message) -> Message:
        """The sender's side. It charges the ledger before it returns."""

    @abstractmethod
    def fetch(self, party: Party, link: Link, call: Call) -> Outcome:
        """The receiver's side: a candidate for the gate."""


def expect(kind: type[Kind], message: Message) -> Kind:
    if not isinstance(message, kind):
        raise PeerError(f"the peer sent {type(message).__name__}, and not {kind.__name__}")
    return message
