"""From one owner's config and files, by way of its peers, to its model and report."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_geometric_fair.federated import FederationReport
from torch_geometric_fair.federated.network.peer import Peer
from torch_geometric_fair.federated.network.service import Network, Remote
from torch_geometric_fair.federated.network.state.state_folder import StateFolder
from torch_geometric_fair.federated.protocol.rules import Rules
from torch_geometric_fair.io.storage.credentials import read_certificate, read_credentials
from torch_geometric_fair.io.storage.results import ResultGuard
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.pipelines.federation.config import read_config
from torch_geometric_fair.pipelines.federation.owner_files import (
    read_alignment,
    read_owner,
    save_owner,
)
from torch_geometric_fair.pipelines.federation.peer_config import PeerConfig
from torch_geometric_fair.settings.jobs import Training


def run_peer(
    config_path: Path,
    guard: ResultGuard,
    seed: int,
    is_new_run: bool,
    running: Training,
    say: Callable[[str], object],
) -> FederationReport:
    config, folder = read_config(config_path, PeerConfig), config_path.parent
    guard.expect([folder / name for name in config.named_files()], [])
    home, network = config.owner, network_of(config, folder)
    rules = Rules(config.chosen_exchange(home.delta), config.max_rounds, config.min_improvement)
    state = StateFolder(home.state_folder(folder))
    with state.locked():
        books = home.books(folder)
        owner = read_owner(home, folder, books.open(), seed, running.device)
        owner.graph.notes += books.notes()
        peer = Peer(owner, rules, network, state, is_new_run, say)
        with _on_signal(peer.interrupt):
            report = peer.run(running.progress)
        with staged(guard.out, guard) as stage:
            save_owner(owner, report, stage)
    return report


def network_of(config: PeerConfig, folder: Path) -> Network:
    home = config.owner
    credentials = read_credentials(home.name, folder / home.key, folder / home.certificate)
    remotes = [
        Remote(
            each.name,
            each.address,
            read_certificate(each.name, folder / each.certificate),
            read_alignment(config.own_alignments[each.name], folder),
        )
        for each in config.peers
    ]
    timing = config.timeout, config.patience, config.deadline
    return Network(f"{home.host}:{home.port}", credentials, remotes, *timing)


@contextmanager
def _on_signal(stop: Callable[[], None]) -> Iterator[None]:
    """A second Ctrl-C ends the process at once, which is as safe as any other crash."""

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
