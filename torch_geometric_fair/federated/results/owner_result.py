"""What one owner has to show for a run."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.exchanges.base import Party
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.results.origin import Split, split_gain
from torch_geometric_fair.federated.results.statement import Statement, statement
from torch_geometric_fair.federated.training.learner import Scored
from torch_geometric_fair.federated.training.owner import Owner
from torch_geometric_fair.metrics import Ranks, classify_triples, rank_triples
from torch_geometric_fair.metrics.intervals import Estimate, z_score
from torch_geometric_fair.nn.kge import SketchedModel
from torch_geometric_fair.utils.triples import is_among

_TRIES = 10


@dataclass(frozen=True)
class OwnerResult:
    model: str
    triples: dict[str, int]
    aligned: dict[str, dict[str, int]]  # by peer
    alone: dict[str, float | None]
    federated: dict[str, float | None]
    gain: Estimate | None  # in test MRR; the interval is over test triples
    gain_by_mark: Split | None  # on test triples that a sketch speaks for, and on the others
    starting_valid_mrr: float
    handshakes: list[Handshake]
    bytes_sent: dict[str, int]
    privacy: Statement
    membership: dict[str, Estimate | None]
    notes: list[str]


def owner_result(
    party: Party, timeline: list[Handshake], bytes_sent: dict[str, int], held: Tensor | None = None
) -> tuple[OwnerResult, Split | None]:
    """With the gain on the test triples that a peer ``held``, which is not for the owner's eyes."""
    owner, graph, learner = party.owner, party.owner.graph, party.learner
    generator = torch.Generator().manual_seed(owner.seed)
    negatives = [
        _false_triples(owner.whole_graph, split, generator) for split in (graph.valid, graph.test)
    ]
    (alone, alone_ranks), (federated, ranks) = (
        _figures(scored, owner, *negatives) for scored in (learner.control(), learner.best)
    )
    sent = [message for _, message in owner.last_sent.values()]
    warnings = list(dict.fromkeys(warning for each in sent for warning in each.warnings))
    notes = [*graph.notes, *party.notes]
    by_mark, by_holder, membership = None, None, owner.membership_test()
    if isinstance(model := learner.best.model, SketchedModel):
        notes.append(
            f"{owner.name}'s model carries its peers' sketches, so whoever gets them can test "
            "for their triples. They are saved in model.private.safetensors; pass on only "
            "model.safetensors, or in Python `.model`, which has none of their gain."
        )
        if alone_ranks and ranks:
            marked = model.marks(graph.test)
            by_mark = split_gain(alone_ranks, ranks, {"marked": marked, "others": ~marked})
    if held is not None and alone_ranks and ranks:
        by_holder = split_gain(alone_ranks, ranks, {"held": held, "others": ~held})
    attacks = [each.value for each in membership.values() if each]
    result = OwnerResult(
        model=f"{type(learner.start.model).__name__}, {owner.model.hidden_channels} channels",
        triples={name: len(getattr(graph, name)) for name in ("train", "valid", "test")},
        aligned={
            peer: {
                "entities": int((link.entities.rows >= 0).sum()),
                "relations": int((link.relations.rows >= 0).sum()),
            }
            for peer, link in party.links.items()
        },
        alone=alone,
        federated=federated,
        gain=_gain(alone_ranks, ranks) if alone_ranks and ranks else None,
        gain_by_mark=by_mark,
        starting_valid_mrr=learner.start.score,
        handshakes=[each for each in timeline if each.owner == owner.name],
        bytes_sent=dict(bytes_sent),
        privacy=statement(owner.ledger, party.links.values(), warnings, attacks),
        membership=membership,
        notes=notes,
    )
    return result, by_holder


def _figures(
    scored: Scored, owner: Owner, valid_negatives: Tensor, test_negatives: Tensor
) -> tuple[dict[str, float | None], Ranks | None]:
    figures: dict[str, float | None] = {"valid_mrr": scored.score, "mrr": None, "accuracy": None}
    if len((graph := owner.graph).test) == 0:
        return figures, None
    ranks = rank_triples(scored.model, graph.test, owner.whole_graph.triples)
    if len(valid_negatives) and len(test_negatives):
        splits = graph.valid, valid_negatives, graph.test, test_negatives
        figures["accuracy"] = classify_triples(scored.model, *splits).accuracy
    return {**figures, **ranks.to_dict()}, ranks


def _gain(alone: Ranks, federated: Ranks) -> Estimate:
    gains = (1 / federated.head - 1 / alone.head + 1 / federated.tail - 1 / alone.tail) / 2
    mean = float(gains.mean())
    half = z_score() * float(gains.std()) / len(gains) ** 0.5 if len(gains) > 1 else 1.0
    return Estimate(mean, mean - half, mean + half)


def _false_triples(graph: KnowledgeGraph, triples: Tensor, generator: torch.Generator) -> Tensor:
    """Each has one end replaced by that of another triple of its relation, so types still fit.

    Where that keeps giving true triples, any entity will do.
    """
    known = graph.triples
    known = known[known[:, 1].argsort(stable=True)]
    counts = known[:, 1].bincount(minlength=graph.num_relations)
    starts, found = counts.cumsum(0) - counts, [triples[:0]]
    for attempt in range(2 * _TRIES):
        if len(triples) == 0:
            break
        relation, rows = triples[:, 1], torch.arange(len(triples))
        side = 2 * torch.randint(2, rows.shape, generator=generator)
        drawn = torch.randint(2**62, rows.shape, generator=generator)
        typed = known[starts[relation] + drawn % counts[relation], side]
        candidates = triples.index_put(
            (rows, side), typed if attempt < _TRIES else drawn % graph.num_nodes
        )
        is_true = is_among(candidates, known)
        found.append(candidates[~is_true])
        triples = triples[is_true]
    return torch.cat(found)
