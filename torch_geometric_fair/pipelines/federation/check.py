"""What a config would share and cost. Nothing is sent, trained, charged or written."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from torch_geometric_fair.federated import Federation
from torch_geometric_fair.federated.exchanges.base import Exchange, Party
from torch_geometric_fair.federated.protocol.alignment import both_links, own_link, same_id_parts
from torch_geometric_fair.federated.protocol.rules import Rules
from torch_geometric_fair.federated.results.statement import budget_in_words
from torch_geometric_fair.pipelines.federation.budget import Books
from torch_geometric_fair.pipelines.federation.config import (
    FederationConfig,
    describes_a_peer,
    read_config,
)
from torch_geometric_fair.pipelines.federation.owner_files import read_alignment, read_owner
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.extras import require_federated, require_intersection


def findings(path: Path, out: Path, seed: int) -> Iterator[str]:
    yield from (_of_peer if describes_a_peer(path) else _of_federation)(path, out, seed)
    yield "The config is in order. Nothing was sent or spent."


def all_books(path: Path, out: Path, name: str | None) -> list[Books]:
    if describes_a_peer(path):
        require_federated()
        from torch_geometric_fair.pipelines.federation.peer_config import PeerConfig

        found = [read_config(path, PeerConfig).owner.books(path.parent)]
    else:
        found = [
            Books.of(each, path.parent, out) for each in read_config(path, FederationConfig).owners
        ]
    if name is not None and name not in (names := [each.owner.name for each in found]):
        raise InputError(f"{path} has the owners {names}, and not {name!r}")
    return [each for each in found if name in (None, each.owner.name)]


def budget_lines(path: Path, out: Path) -> Iterator[str]:
    for books in all_books(path, out, None):
        yield from (f"{books.owner.name}: {budget_in_words(books.preview())}", *books.notes())


def _of_federation(path: Path, out: Path, seed: int) -> Iterator[str]:
    config, folder = read_config(path, FederationConfig), path.parent
    books = {each.name: Books.of(each, folder, out) for each in config.owners}
    owners = {e.name: read_owner(e, folder, books[e.name].preview(), seed) for e in config.owners}
    alignments = [read_alignment(each, folder) for each in config.alignments]
    exchange = config.chosen_exchange(config.delta)
    Federation(list(owners.values()), alignments, exchange, allow_unprotected=True)  # its checks
    parties = {name: Party(owner, {}) for name, owner in owners.items()}
    for each in alignments:
        links = both_links(each, owners[each.first].graph, owners[each.second].graph)
        parties[each.first].links[each.second], parties[each.second].links[each.first] = links
    for name, party in parties.items():
        yield from _of_party(party, exchange, books[name], config.max_rounds, [])


def _of_peer(path: Path, _: Path, seed: int) -> Iterator[str]:
    require_federated()
    from torch_geometric_fair.federated.network.state.progress import Progress
    from torch_geometric_fair.federated.network.state.state_folder import StateFolder
    from torch_geometric_fair.federated.network.terms import setup_of, terms_of
    from torch_geometric_fair.io.storage.credentials import fingerprint
    from torch_geometric_fair.pipelines.federation.peer import network_of
    from torch_geometric_fair.pipelines.federation.peer_config import PeerConfig

    config, folder = read_config(path, PeerConfig), path.parent
    home, network, books = config.owner, network_of(config, folder), config.owner.books(folder)
    rules = Rules(config.chosen_exchange(home.delta), config.max_rounds, config.min_improvement)
    party, terms, unmet = Party(read_owner(home, folder, books.preview(), seed), {}), {}, []
    yield f"{home.name}'s key fits its certificate, {fingerprint(network.credentials.certificate)}."
    for each in network.remotes:
        own = {what: getattr(party.owner.graph, what) for what in same_id_parts(each.alignment)}
        if own:
            require_intersection()
            unmet.append(each.name)
        link = party.links[each.name] = own_link(each.alignment, home.name, party.owner.graph, own)
        terms[each.name] = terms_of(rules, party.owner, each.alignment, link)
        yield f"{each.name} ({each.address}) has the certificate {fingerprint(each.certificate)}."
        listed = "; ".join(
            f"{name} {value}" for name, value in terms[each.name].items() if value != "None"
        )
        yield f"  Its own check must show the same terms: {listed}."
    Progress.resume(StateFolder(home.state_folder(folder)), setup_of(party.owner), terms, False)
    yield from _of_party(party, rules.exchange, books, config.max_rounds, unmet)


def _of_party(
    party: Party, exchange: Exchange, books: Books, rounds: int, unmet: list[str]
) -> Iterator[str]:
    owner, graph = party.owner, party.owner.graph
    exchange.check(party)
    lines: list[Any] = [
        *(each.removeprefix(f"{owner.name}: ") for each in graph.notes),
        *books.notes(),
        *party.notes,
    ]
    for peer, link in party.links.items():
        entities, relations = (
            int((each.rows >= 0).sum()) for each in (link.entities, link.relations)
        )
        covered = int(torch.count_nonzero(link.covers(graph.train)))
        lines.append(
            f"With {peer}, {'up to ' * (peer in unmet)}{entities:,} entities and {relations:,} "
            f"relations are aligned. {covered:,} of its {len(graph.train):,} training triples lie "
            "among those."
        )
        if not link.is_declared:
            lines.append(f"{peer} would learn which ids the two share, and no ε covers that.")
    lines += [exchange.preview(party, rounds), budget_in_words(owner.ledger)]
    yield f"{owner.name}, whose ledger is {books.ledger}:"
    yield from (f"  {line}" for line in lines)
