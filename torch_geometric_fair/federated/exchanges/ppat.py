from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from torch_geometric_fair.federated.exchanges.base import (
    Call,
    Column,
    Outcome,
    Party,
    Settings,
    Traits,
    expect,
)
from torch_geometric_fair.federated.exchanges.vectors import VectorExchange
from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.federated.protocol.messages import (
    MOST_CHANNELS,
    Batch,
    BatchRequest,
    Gradient,
    Message,
    PeerError,
    TranslationRequest,
    UnavailableError,
    VectorRequest,
    check_floats,
)
from torch_geometric_fair.federated.training import tables
from torch_geometric_fair.lightning import PPATDataModule, PPATModule
from torch_geometric_fair.privacy import PPATClient, calibrate_vote_lambda
from torch_geometric_fair.privacy.accountant import compose
from torch_geometric_fair.privacy.ledger import check_vote_lambda
from torch_geometric_fair.privacy.resuming_host import ResumingHost
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError

_BATCH_SIZE = 32


@dataclass(frozen=True, kw_only=True)
class PPAT(VectorExchange):
    """The paper's exchange. The sender is PPAT's client, and the receiver its host.

    **The sender has no protection.** The votes' ε covers one row of an owner that only receives.

    Args:
        votes: The vote budget of a handshake. When it or the host's ``epsilon`` is spent, W stays
            as it is, and the merge goes ahead. With 0, W is the identity.
        vote_lambda: λ. Less is more noise; :func:`calibrate_vote_lambda` finds it from an ε.
        num_teachers: The host's teachers.
        virtual_entities: As for :class:`Procrustes`.
    """

    name: ClassVar[str] = "ppat"
    votes: int = 29
    vote_lambda: float = 0.05
    num_teachers: int = 4
    virtual_entities: bool = False

    def __post_init__(self) -> None:
        check_at_least(0, votes=self.votes)
        check_at_least(1, num_teachers=self.num_teachers)
        check_vote_lambda(self.vote_lambda)

    @property
    def traits(self) -> Traits:
        traits = super().traits
        return replace(traits, columns={"votes": Column("Votes", "%d"), **traits.columns})

    def check(self, party: Party) -> None:
        super().check(party)
        for link in party.links.values():
            if (count := len(_host_rows(link))) < self.num_teachers:
                raise InputError(
                    f"{party.owner.name} has {count} entities aligned with {link.peer}, too few "
                    f"for {self.num_teachers} teachers"
                )

    def answer(self, party: Party, link: Link, request: Message) -> Message:
        if isinstance(request, TranslationRequest) and 0 < request.channels <= MOST_CHANNELS:
            parcel = self._pack(party, link)
            x = parcel.entities.vectors[: len(parcel.entities.pairs)]
            if len(x) == 0:
                raise PeerError(f"{party.owner.name} has trained none of the aligned entities")
            self._record(party, link, parcel)
            party.sessions[link.peer] = (
                parcel,
                PPATClient(x, request.channels, seed=party.owner.seed),
            )
            return Message()
        if not isinstance(request, BatchRequest | Gradient | VectorRequest):
            raise PeerError(f"the peer sent a {type(request).__name__} that PPAT cannot serve")
        if link.peer not in party.sessions:  # as after a restart
            raise UnavailableError(f"{party.owner.name} has no handshake open with {link.peer}")
        parcel, client = party.sessions[link.peer]
        if isinstance(request, BatchRequest) and 0 < request.count <= _BATCH_SIZE:
            return Batch(client.generate(request.count).numpy())
        if isinstance(request, Gradient):
            try:
                client.update(torch.from_numpy(request.values))
            except InputError as error:
                raise PeerError(str(error)) from error
            return Message()
        expect(VectorRequest, request)
        del party.sessions[link.peer]
        return parcel.mapped(client.weight.detach()).to_message()

    def fetch(self, party: Party, link: Link, round_: int, call: Call) -> Outcome:
        owner = party.owner
        y = tables.read_entities(party.learner.best.model)[_host_rows(link)]
        host = ResumingHost(
            f"{party.run} {link.peer} {round_}",
            y,
            votes=self.votes,
            vote_lambda=self.vote_lambda,
            num_teachers=self.num_teachers,
            ledger=owner.ledger,
            peer=link.peer,
            seed=owner.seed,
            noise=owner.noise,
        )
        call(TranslationRequest(y.size(1)))
        if host.votes_left(1):
            feed = PPATDataModule(_BATCH_SIZE, -(-self.votes // _BATCH_SIZE))
            owner.fitter.fit(PPATModule(_RemoteClient(call, y.size(1)), host), feed, 1, "")
        parcel = self._unpack(link, call(VectorRequest()), y.size(1))
        return self._merge(party, link, parcel, votes=int(host.votes_cast))

    def spends(self, party: Party, sources: Sequence[str]) -> bool:
        return self.votes > 0 and bool(sources)

    def preview(self, party: Party, max_rounds: int) -> str:
        votes = self.votes * max_rounds * len(party.links)
        allowed = party.owner.ledger.affordable_votes(self.vote_lambda, votes)
        cost = compose({2 * self.vote_lambda: allowed}, party.owner.ledger.delta) if allowed else 0
        return (
            f"{super().preview(party, max_rounds)} As a host it would cast up to {allowed:,} noisy "
            f"votes, which by themselves cost ε = {cost:.3g}."
        )

    def epsilon_of(self, message: Message) -> float | None:
        if isinstance(message, Gradient):
            return 2 * self.vote_lambda * len(message.values)
        return super().epsilon_of(message)


class PPATSettings(Settings):
    exchange = PPAT
    votes: int = Field(default=PPAT.votes, ge=0)
    vote_lambda: float | None = Field(default=None, gt=0)
    handshake_epsilon: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    num_teachers: int = Field(default=PPAT.num_teachers, ge=1)

    def build(self, virtual_entities: bool, delta: float) -> PPAT:
        settings = self.model_dump(exclude_none=True)
        if target := settings.pop("handshake_epsilon", None):
            if "vote_lambda" in settings:
                raise InputError("give ppat.vote_lambda or ppat.handshake_epsilon, not both")
            settings["vote_lambda"] = calibrate_vote_lambda(
                epsilon=target, votes=self.votes, delta=delta
            )
        return PPAT(virtual_entities=virtual_entities, **settings)


def _host_rows(link: Link) -> Tensor:
    """Each once, in a fixed order: a row in two shards would move two votes."""
    rows = link.entities.rows
    return rows[rows >= 0].unique()


@dataclass(frozen=True)
class _RemoteClient:
    call: Call
    channels: int

    def generate(self, count: int) -> Tensor:
        vectors = expect(Batch, self.call(BatchRequest(count))).vectors
        check_floats("generated vectors", vectors, count, self.channels)
        return torch.from_numpy(vectors)

    def update(self, gradient: Tensor) -> None:
        self.call(Gradient(gradient.numpy()))
