from collections import Counter
from collections.abc import Callable, Sequence

from tqdm import tqdm

from torch_geometric_fair.federated.exchanges.base import Exchange, Party
from torch_geometric_fair.federated.exchanges.registry import choose_exchange
from torch_geometric_fair.federated.protocol.alignment import Alignment, Link, both_links
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.protocol.participant import Participant
from torch_geometric_fair.federated.protocol.rules import MAX_ROUNDS, MIN_IMPROVEMENT, Rules
from torch_geometric_fair.federated.protocol.schedule import run_until_all_sleep
from torch_geometric_fair.federated.protocol.transport import InProcessTransport
from torch_geometric_fair.federated.results.origin import held_by_a_peer
from torch_geometric_fair.federated.results.owner_result import owner_result
from torch_geometric_fair.federated.results.report import FederationReport, federation_report
from torch_geometric_fair.federated.training.learner import Learner
from torch_geometric_fair.federated.training.owner import Owner
from torch_geometric_fair.federated.training.training_alone import train_alone
from torch_geometric_fair.utils.errors import InputError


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
        max_rounds: int = MAX_ROUNDS,
        min_improvement: float = MIN_IMPROVEMENT,
    ) -> None:
        self.exchange = choose_exchange(exchange, allow_unprotected)
        self._rules = Rules(self.exchange, max_rounds, min_improvement)
        check_pairings([owner.name for owner in owners], [(a.first, a.second) for a in alignments])
        self.owners = {owner.name: owner for owner in owners}
        self._links: dict[str, dict[str, Link]] = {name: {} for name in self.owners}
        for alignment in alignments:
            first, second = self.owners[alignment.first], self.owners[alignment.second]
            if not (first.sends or second.sends):
                raise InputError(f"{first.name} and {second.name} are aligned, but neither sends")
            links = both_links(alignment, first.graph, second.graph)
            self._links[first.name][second.name], self._links[second.name][first.name] = links
        self._checked_parties()

    def train_alone(self, progress: bool = False) -> None:
        """The first step of :meth:`run`. Sets each owner's ``model``, and its ``epochs`` to 0.

        Args:
            progress: Show progress bars.
        """
        for name, owner in self.owners.items():
            train_alone(owner, progress, self._links[name].values())

    def run(self, progress: bool = False) -> FederationReport:
        """Trains each owner alone, federates until all sleep, and sets each owner's ``model``.

        Args:
            progress: Show progress bars.
        """
        timeline: list[Handshake] = []
        with tqdm(desc="Handshakes", leave=False, disable=not progress) as bar:

            def record(handshake: Handshake) -> None:
                timeline.append(handshake)
                bar.update()

            participants = self._join(record, progress)
            run_until_all_sleep(participants)
        for each in participants:
            each.party.owner.model = each.party.learner.best.model
        senders = {name: owner.graph for name, owner in self.owners.items() if owner.sends}
        results, origins = {}, {}
        for each in tqdm(participants, "Training the controls", leave=False, disable=not progress):
            held = held_by_a_peer(each.party, senders)
            found = owner_result(each.party, timeline, each.bytes_sent, held)
            results[each.name], origins[each.name] = found
        return federation_report(results, timeline, self._rules.to_dict(), origins)

    def _checked_parties(self) -> list[Party]:
        parties = [Party(owner, self._links[name]) for name, owner in self.owners.items()]
        for party in parties:
            self.exchange.check(party)
        return parties

    def _sources(self, party: Party) -> list[str]:
        return [peer for peer in party.links if self.owners[peer].sends]

    def _check_ledger(self, party: Party) -> None:
        owner = party.owner
        is_settled = owner.ledger.path is not None or owner.waives_ledger
        if not is_settled and self.exchange.spends(party, self._sources(party)):
            raise InputError(
                f"{owner.name} would spend ε, and without a ledger on disk each run would spend it "
                f"again; pass ledger='{owner.name}.sqlite', or ledger=False to claim nothing "
                "across runs"
            )

    def _join(
        self, on_handshake: Callable[[Handshake], object], progress: bool = False
    ) -> list[Participant]:
        parties, transport, participants = self._checked_parties(), InProcessTransport(), []
        for party in parties:
            self._check_ledger(party)
        self.train_alone(progress)
        for party in parties:
            party.learner = Learner(party.owner, self._rules.min_improvement)
            sources = self._sources(party)
            participants.append(Participant(party, self._rules, transport, sources, on_handshake))
        return participants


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
