from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict

from tqdm import tqdm

from torch_geometric_fair.federated.alignment import Alignment, Link
from torch_geometric_fair.federated.exchanges.base import Exchange, Party
from torch_geometric_fair.federated.exchanges.ppat import PPAT
from torch_geometric_fair.federated.exchanges.procrustes import Procrustes
from torch_geometric_fair.federated.exchanges.sketch import Sketch
from torch_geometric_fair.federated.owner import Owner
from torch_geometric_fair.federated.owner_result import owner_result
from torch_geometric_fair.federated.participant import Handshake, Participant
from torch_geometric_fair.federated.report import FederationReport
from torch_geometric_fair.federated.schedule import run_until_all_sleep
from torch_geometric_fair.federated.training_alone import train_alone
from torch_geometric_fair.federated.transport import InProcessTransport
from torch_geometric_fair.utils.checks import check_at_least, check_choice, check_non_negative
from torch_geometric_fair.utils.errors import InputError

_EXCHANGES: dict[str, Callable[[], Exchange]] = {
    kind.name: kind for kind in (PPAT, Procrustes, Sketch)
}


class Federation:
    """Runs owners in one process, as in `"Differentially Private Federated Knowledge Graphs
    Embedding" <https://arxiv.org/abs/2105.07615>`_. They meet only through messages.

    Args:
        owners: Two or more.
        alignments: The pairs of owners that exchange.
        exchange: ``'sketch'``, ``'procrustes'`` or ``'ppat'``; or a :class:`Sketch`,
            :class:`Procrustes` or :class:`PPAT` with other settings. There is no default.
        allow_unprotected: Consent to an exchange in which the sender has no guarantee, which is
            each but the sketch.
        max_rounds: The most handshakes that an owner starts with each peer.
        min_improvement: The gain in validation MRR above which an owner keeps a new model.
    """

    def __init__(
        self,
        owners: Sequence[Owner],
        alignments: Sequence[Alignment],
        exchange: str | Exchange,
        *,
        allow_unprotected: bool = False,
        max_rounds: int = 5,
        min_improvement: float = 0.0005,
    ) -> None:
        self.exchange = choose_exchange(exchange, allow_unprotected)
        check_at_least(1, max_rounds=max_rounds)
        check_non_negative(min_improvement=min_improvement)
        check_pairings([owner.name for owner in owners], [(a.first, a.second) for a in alignments])
        self.owners = {owner.name: owner for owner in owners}
        self.max_rounds = max_rounds
        self.min_improvement = min_improvement
        self._links: dict[str, dict[str, Link]] = {name: {} for name in self.owners}
        for alignment in alignments:
            first, second = self.owners[alignment.first], self.owners[alignment.second]
            if not (first.sends or second.sends):
                raise InputError(f"{first.name} and {second.name} are aligned, but neither sends")
            links = alignment._links(first.graph, second.graph)
            self._links[first.name][second.name], self._links[second.name][first.name] = links
        for party in self._parties():
            self.exchange.check(party)

    def train_alone(self, progress: bool = False) -> None:
        """The first step of :meth:`run`. Sets each owner's ``model``, and its ``epochs`` to 0."""
        for name, owner in self.owners.items():
            train_alone(owner, self._links[name].values(), progress)

    def run(self, progress: bool = False) -> FederationReport:
        """Trains each owner alone, federates until all sleep, and sets each owner's ``model``."""
        timeline: list[Handshake] = []
        with tqdm(desc="Handshakes", leave=False, disable=not progress) as bar:

            def record(handshake: Handshake) -> None:
                timeline.append(handshake)
                bar.update()

            participants = self._join(record, progress)
            run_until_all_sleep(participants)
        for each in participants:
            each.party.owner.model = each.party.learner.best.model
        results = {
            each.name: owner_result(each, timeline)
            for each in tqdm(
                participants, "Training the controls", leave=False, disable=not progress
            )
        }
        settings = {
            "exchange": self.exchange.name,
            **asdict(self.exchange),  # type: ignore[call-overload]
            "max_rounds": 1 if self.exchange.protects_sender else self.max_rounds,
            "min_improvement": self.min_improvement,
        }
        return FederationReport(results, timeline, settings)

    def _parties(self) -> list[Party]:
        return [
            Party(owner, self._links[name], self.min_improvement)
            for name, owner in self.owners.items()
        ]

    def _join(
        self, on_handshake: Callable[[Handshake], object], progress: bool = False
    ) -> list[Participant]:
        parties, transport = self._parties(), InProcessTransport()
        for party in parties:
            self.exchange.prepare(party)
        self.train_alone(progress)
        return [
            Participant(
                party,
                self.exchange,
                transport,
                [peer for peer in party.links if self.owners[peer].sends],
                self.max_rounds,
                on_handshake,
            )
            for party in parties
        ]


def choose_exchange(exchange: str | Exchange, allow_unprotected: bool) -> Exchange:
    if not isinstance(exchange, Exchange):
        check_choice(_EXCHANGES, exchange=exchange)
        exchange = _EXCHANGES[exchange]()
    if not exchange.protects_sender and allow_unprotected is not True:
        raise InputError(
            f"{exchange.name} sends vectors without noise, so the sender has no finite ε; set "
            "allow_unprotected to accept that, or use sketch"
        )
    return exchange


def check_pairings(names: list[str], pairs: list[tuple[str, str]]) -> None:
    if len(names) < 2:
        raise InputError(f"a federation needs two owners or more, got {len(names)}")
    name, count = Counter(name.casefold() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"two owners are named {name!r}, letter case aside")
    seen: set[frozenset[str]] = set()
    for first, second in pairs:
        for name in (first, second):
            if name not in names:
                raise InputError(f"an alignment names {name!r}, but the owners are {names}")
        if first == second:
            raise InputError(f"an alignment needs two owners, but names {first!r} twice")
        if frozenset((first, second)) in seen:
            raise InputError(f"{first} and {second} have two alignments")
        seen.add(frozenset((first, second)))
    if not pairs:
        raise InputError("there is no alignment, and nothing aligns by default")
