"""What the exchanges of vectors share: packing them, and merging them in."""

import hashlib
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.exchanges.base import (
    Column,
    Exchange,
    Outcome,
    Party,
    Traits,
    expect,
)
from torch_geometric_fair.federated.protocol.alignment import Link, Pairs
from torch_geometric_fair.federated.protocol.messages import (
    Batch,
    Message,
    PeerError,
    Vectors,
    check_floats,
)
from torch_geometric_fair.federated.training import tables
from torch_geometric_fair.federated.training.owner import plain_model
from torch_geometric_fair.metrics.kge.csls import csls
from torch_geometric_fair.nn.kge.descriptions import describe
from torch_geometric_fair.privacy.ledger import VECTORS, Charge
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.triples import renumbered

_MOST_CSLS_ROWS = 2000


class Table(NamedTuple):
    """Entities or relations as they travel: a vector for each pair, then the virtual ones."""

    pairs: Tensor
    vectors: Tensor


class Parcel(NamedTuple):
    entities: Table
    relations: Table
    triples: Tensor

    def mapped(self, matrix: Tensor, shift: Tensor | float = 0.0) -> "Parcel":
        """Relations are differences of entities, so they turn but do not shift."""
        entities, relations = self.entities.vectors @ matrix + shift, self.relations.vectors
        return Parcel(
            Table(self.entities.pairs, entities),
            Table(self.relations.pairs, relations @ matrix if relations.size(1) else relations),
            self.triples,
        )

    def to_message(self) -> Vectors:
        return Vectors(*(x.numpy() for x in (*self.entities, *self.relations, self.triples)))


class VectorExchange(Exchange):
    protects_sender = False
    virtual_entities: bool

    @property
    def traits(self) -> Traits:
        columns = {"csls": Column("CSLS of aligned pairs", "%.3f")}
        return Traits(
            Vectors, repeats=True, sends_unnamed_rows=self.virtual_entities, columns=columns
        )

    def preview(self, party: Party, max_rounds: int) -> str:
        if not party.owner.sends:
            return "It would send no vectors."
        extra = (
            ", with their unnamed neighbours and the triples that link them" * self.virtual_entities
        )
        return (
            f"It would send the vectors of its aligned entities and relations{extra}, up to "
            f"{max_rounds} times to each peer, WITHOUT NOISE. It would then have no finite ε."
        )

    def check(self, party: Party) -> None:
        model = plain_model(party.owner)
        if reason := describe(model).why_not_rotated:
            raise InputError(
                f"{self.name} rotates one owner's vectors into another's, so it cannot serve "
                f"{party.owner.name}'s {type(model).__name__}: {reason}. Use the sketch exchange"
            )
        if not tables.has_plain_tables(model):
            raise InputError(
                f"{party.owner.name}'s model has a wrapped table, into which {self.name} cannot "
                "merge; federate the plain model, and wrap the result"
            )

    def epsilon_of(self, message: Message) -> float | None:
        return math.inf if isinstance(message, Vectors | Batch) else None

    def _record(self, party: Party, link: Link, parcel: Parcel) -> None:
        digest = hashlib.sha256(link.peer.encode())
        for part in (*parcel.entities, *parcel.relations, parcel.triples):
            digest.update(part.contiguous().numpy().data)
        party.owner.ledger.release_once(digest.hexdigest(), Charge(VECTORS, link.peer, None, 1))

    def _pack(self, party: Party, link: Link) -> Parcel:
        """Only what training has seen: any other row is noise."""
        model, graph = party.learner.best.model, party.owner.graph
        triples = graph.train[:0]
        if self.virtual_entities:
            is_aligned = torch.isin(graph.train[:, ::2], link.entities.rows)
            triples = graph.train[is_aligned.sum(dim=1) == 1].unique(dim=0)
        (entities, entity_rows), (relations, relation_rows) = (
            _table(vectors, pairs, graph.train[:, columns], triples[:, columns])
            for vectors, pairs, columns in (
                (tables.read_entities(model), link.entities, [0, 2]),
                (tables.read_relations(model), link.relations, [1]),
            )
        )
        return Parcel(entities, relations, renumbered(triples, entity_rows, relation_rows))

    def _unpack(self, link: Link, reply: Message, channels: int | None = None) -> Parcel:
        sent = expect(Vectors, reply)
        check_floats("entities", sent.entities, None, channels)
        sent.check(link)
        entities = Table(torch.from_numpy(sent.entity_pairs), torch.from_numpy(sent.entities))
        relations = Table(torch.from_numpy(sent.relation_pairs), torch.from_numpy(sent.relations))
        if not (link.entities.rows[entities.pairs] >= 0).any():
            raise PeerError("the peer has trained none of the entities that are in both graphs")
        return Parcel(entities, relations, torch.from_numpy(sent.triples))

    def _merge(self, party: Party, link: Link, parcel: Parcel, **details: float) -> Outcome:
        """``parcel`` is in the receiver's space. Aligned rows move halfway towards it."""
        graph, best = party.owner.graph, party.learner.best.model
        theirs, rows = aligned(parcel.entities, link.entities)
        entities, relations = tables.read_entities(best), tables.read_relations(best)
        step = -(-len(rows) // _MOST_CSLS_ROWS)
        details["csls"] = float(csls(theirs[::step], entities[rows[::step]]).diagonal().mean())

        entity_rows, num_nodes = _rows(parcel.entities, link.entities, graph.num_nodes)
        relation_rows, num_relations = _rows(parcel.relations, link.relations, graph.num_relations)
        model: Any = tables.resized(best, num_nodes, num_relations)
        merged = _halfway(entities, parcel.entities.vectors, entity_rows)
        tables.write_entities(model, *merged)
        if relations.size(1) and parcel.relations.vectors.size(1):
            merged = _halfway(relations, parcel.relations.vectors, relation_rows)
            tables.write_relations(model, *merged)

        if (num_nodes, num_relations) != (graph.num_nodes, graph.num_relations):
            triples = renumbered(parcel.triples, entity_rows, relation_rows)
            train = torch.cat([graph.train, triples[(triples >= 0).all(dim=1)]])
            names = (list(map(str, range(size))) for size in (num_nodes, num_relations))
            graph = KnowledgeGraph(next(names), next(names), train)
        return Outcome(party.learner.retrain(model, graph), details)


def aligned(table: Table, pairs: Pairs) -> tuple[Tensor, Tensor]:
    """The peer's vectors for the pairs that the receiver has too, and the receiver's rows."""
    rows = pairs.rows[table.pairs]
    return table.vectors[: len(rows)][rows >= 0], rows[rows >= 0]


def _table(vectors: Tensor, pairs: Pairs, trained: Tensor, needed: Tensor) -> tuple[Table, Tensor]:
    """Also returns where each of the sender's rows lies in the table."""
    sent = torch.isin(pairs.rows, trained).nonzero()[:, 0]
    virtual = needed[~torch.isin(needed, pairs.rows)].unique()
    rows = torch.cat([pairs.rows[sent], virtual])
    places = torch.full((len(vectors),), -1).scatter_reduce(
        0, rows, torch.arange(len(rows)), "amax"
    )
    return Table(sent, vectors[rows]), places


def _rows(table: Table, pairs: Pairs, size: int) -> tuple[Tensor, int]:
    """The receiver's row for each of the table's, or -1, and its size with the virtual ones."""
    grown = size + len(table.vectors) - len(table.pairs)
    return torch.cat([pairs.rows[table.pairs], torch.arange(size, grown)]), grown


def _halfway(own: Tensor, theirs: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """A row with several partners takes their mean, and a virtual row the peer's vector."""
    distinct, slot, counts = rows[rows >= 0].unique(return_inverse=True, return_counts=True)
    sums = theirs.new_zeros(len(distinct), theirs.size(1)).index_add(0, slot, theirs[rows >= 0])
    merged, is_own = sums / counts[:, None], distinct < len(own)
    merged[is_own] = (merged[is_own] + own[distinct[is_own]]) / 2
    return distinct, merged
