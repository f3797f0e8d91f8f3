"""Runs one owner among its peers, from its state folder to its report."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from torch_geometric_fair.federated.exchanges.base import Party
from torch_geometric_fair.federated.network.contact import Contact
from torch_geometric_fair.federated.network.link.channels import Line
from torch_geometric_fair.federated.network.linking import Linking
from torch_geometric_fair.federated.network.service import TICK, Network, Service
from torch_geometric_fair.federated.network.state.archive import Archive
from torch_geometric_fair.federated.network.state.progress import Progress
from torch_geometric_fair.federated.network.state.state_folder import StateFolder
from torch_geometric_fair.federated.network.terms import setup_of, terms_of
from torch_geometric_fair.federated.network.tracker import Tracker
from torch_geometric_fair.federated.protocol.handshake import Handshake, shake_hands
from torch_geometric_fair.federated.protocol.messages import UnavailableError
from torch_geometric_fair.federated.protocol.rules import Rules
from torch_geometric_fair.federated.results.owner_result import owner_result
from torch_geometric_fair.federated.results.report import FederationReport, federation_report
from torch_geometric_fair.federated.training.learner import Learner
from torch_geometric_fair.federated.training.owner import Owner
from torch_geometric_fair.federated.training.training_alone import train_alone
from torch_geometric_fair.lightning.core.fitter import StoppedError
from torch_geometric_fair.utils.errors import InputError


class Peer:
    """The caller holds the folder's lock. The thread that calls :meth:`run` does the training."""

    def __init__(
        self,
        owner: Owner,
        rules: Rules,
        network: Network,
        folder: StateFolder,
        is_new_run: bool,
        say: Callable[[str], object],
    ) -> None:
        self._owner, self._rules, self._network = owner, rules, network
        self._folder, self._say = folder, say
        self._interrupted = threading.Event()
        self._broken_since: dict[str, float] = {}
        self._service = service = Service(network)

        linkings, terms = {}, {}
        for each in network.remotes:
            linking = Linking(owner, rules.exchange, each.alignment, folder, service.leaving)
            terms[each.name] = terms_of(rules, owner, each.alignment, linking.link)
            linkings[each.name] = linking
        self._party = party = Party(owner, {peer: each.link for peer, each in linkings.items()})
        self._first_links = list(party.links.values())
        rules.exchange.check(party)

        progress = Progress.resume(folder, setup_of(owner), terms, is_new_run)
        party.run = progress.run
        self._tracker = Tracker(owner, rules, terms, progress, folder, network.patience, say)
        self._archive = Archive(folder.files_of(progress.run), owner.graph)
        shared = party, rules.exchange, self._tracker, folder, self._archive, network.timeout
        for each in network.remotes:
            line = Line(owner.name, network.credentials, each.name, each.address, each.certificate)
            service.contacts[each.name] = Contact(each.name, line, linkings[each.name], *shared)
        if progress.score is not None:
            self._resume_learning(progress)

    def interrupt(self) -> None:
        """Makes :meth:`run` raise a ``KeyboardInterrupt`` at the next step of training."""
        self._interrupted.set()
        self._service.fail(KeyboardInterrupt())

    def run(self, progress: bool = False) -> FederationReport:
        service, tracker = self._service, self._tracker
        self._say(f"{self._owner.name} is listening on {self._network.address}.")
        self._owner.fitter = replace(self._owner.fitter, stop=service.halt)
        with service.online(tracker), suppress(StoppedError):
            if tracker.progress.score is None:
                self._train_alone(progress)
            while not (tracker.is_over or service.halt.is_set()):
                self._step()
        if service.failure:
            raise service.failure
        if tracker.progress.score is None:
            raise InputError(f"the deadline passed while {self._owner.name} was training alone")
        self._owner.fitter = replace(self._owner.fitter, stop=self._interrupted)
        try:
            return self._report()
        except StoppedError:
            raise KeyboardInterrupt from None

    def _train_alone(self, progress: bool) -> None:
        # A late peer must not hold up training, so ids that it may share all start from their
        # names. Not if rows leave unnamed, since their names could be guessed from their vectors.
        agreed = [link for link in self._first_links if link.is_declared]
        possible = [link for link in self._first_links if not link.is_declared]
        hides_names = self._rules.exchange.traits.sends_unnamed_rows
        links, checkpoint = ([] if hides_names else possible, agreed), self._archive.checkpoint
        if checkpoint.exists():
            self._say("Carrying on with the training alone.")
        train_alone(self._owner, progress, *links, checkpoint=checkpoint)
        self._archive.save_model(0, self._owner.model)
        learner = self._party.learner = Learner(self._owner, self._rules.min_improvement)
        self._tracker.start(learner.best.score)
        checkpoint.unlink(missing_ok=True)
        self._say(f"Trained alone, to validation MRR {learner.best.score:.4f}.")

    def _resume_learning(self, progress: Progress) -> None:
        self._owner.model = self._archive.load_model(0)
        learner = self._party.learner = Learner(self._owner, self._rules.min_improvement)
        learner.best = learner.scored(self._archive.load_model(progress.num_kept))
        learner.workloads = list(progress.workloads)
        self._say(f"Carrying on, at validation MRR {learner.best.score:.4f}.")

    def _step(self) -> None:
        tracker, learner, contacts = self._tracker, self._party.learner, self._service.contacts
        tracker.changed.clear()
        turn = tracker.begin({peer for peer, each in contacts.items() if each.is_linked})
        if turn is None:
            tracker.changed.wait(TICK)
            return
        peer, round_ = turn
        try:
            exchange = self._rules.exchange
            record, best = shake_hands(self._party, exchange, peer, round_, contacts[peer].call)
        except UnavailableError as error:
            since = self._broken_since.setdefault(peer, time.monotonic())
            if time.monotonic() - since < self._network.patience:
                tracker.postpone(peer)
                return
            best = learner.best
            record = Handshake(self._owner.name, peer, best.score, failure=str(error))
        self._broken_since.pop(peer, None)
        # The file first, then the progress that names it; only then may a peer be served from it.
        if record.kept:
            self._archive.save_model(tracker.progress.num_kept + 1, best.model)
        with tracker.finishing(record, best.score, learner.workloads):
            learner.best = best
        self._archive.drop_models_before(tracker.progress.num_kept)
        result = f"failed: {record.failure}" if record.failure else "backtracked"
        self._say(f"Called {peer}, and {'kept' if record.kept else result} ({best.score:.4f}).")

    def _report(self) -> FederationReport:
        party, progress, name = self._party, self._tracker.progress, self._owner.name
        self._owner.model = party.learner.best.model
        if not self._tracker.is_over:
            party.notes.append(f"{name} stopped at its deadline, before all were asleep.")
        for peer, contact in self._service.contacts.items():
            party.links[peer] = contact.linking.known_link
            if problem := contact.linking.problem:
                party.notes.append(f"{name} could not exchange with {peer}: {problem}.")
            elif peer not in progress.peers or peer in progress.queue:
                why = progress.problems.get(peer, "it was not ready")
                party.notes.append(f"{name} did not finish with {peer}: {why}. A rerun carries on.")
        sizes = Counter(dict.fromkeys(party.links, 0))
        for each in self._folder.sent():
            if each.run == party.run:
                sizes[each.peer] += each.num_bytes
        result, _ = owner_result(party, progress.handshakes, sizes)
        return federation_report({name: result}, progress.handshakes, self._rules.to_dict())
