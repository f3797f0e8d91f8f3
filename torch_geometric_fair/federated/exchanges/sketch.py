import copy
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
import torch
from scipy.special import expit

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.exchanges.base import (
    Call,
    Exchange,
    Outcome,
    Party,
    Settings,
    Traits,
    expect,
)
from torch_geometric_fair.federated.exchanges.sketch_rules import learn_evidence
from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.federated.protocol.messages import (
    MOST_SKETCH_BYTES,
    Message,
    SketchBits,
    SketchRequest,
)
from torch_geometric_fair.federated.training.learner import Scored
from torch_geometric_fair.metrics import Ranks
from torch_geometric_fair.nn.kge import SketchedModel
from torch_geometric_fair.nn.kge.candidate_scores import without_sketches
from torch_geometric_fair.privacy.ledger import SKETCH, Charge
from torch_geometric_fair.privacy.sketch import NoisySketch, noisy_bits, triple_keys
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError

_BYTES_PER_ENTITY = 128
# Of a set bit, in units of the training temperature, at which scores are about log-odds.
# An unset bit gets at least 1, which costs the other facts next to nothing.
_WEIGHTS = (0.25, 0.5, 0.65, 0.8, 1.0, 1.4, 2.0)
# A false mark pushes true facts down. Their loss counts this much more than the others' gain.
_SPARING = 0.75


@dataclass(frozen=True, kw_only=True)
class Sketch(Exchange):
    """The sender makes one noisy bit array of its training triples, and all peers get the same.

    It is ε-private for adding or removing any one triple, at the owner's whole ``epsilon``. The
    receiver adds the evidence of the bits to its scores, and ends with a :class:`SketchedModel`.

    Args:
        num_bytes: The array's size, up to 2²⁸. The default is 128 for each aligned entity.
    """

    name: ClassVar[str] = "sketch"
    protects_sender: ClassVar[bool] = True
    num_bytes: int | None = None

    def __post_init__(self) -> None:
        if self.num_bytes is not None:
            check_at_least(1, num_bytes=self.num_bytes)
            if self.num_bytes > MOST_SKETCH_BYTES:
                raise InputError(
                    f"num_bytes is at most {MOST_SKETCH_BYTES:,}, got {self.num_bytes:,}"
                )

    @property
    def traits(self) -> Traits:
        return Traits(SketchBits, repeats=False)  # a second round would bring the same bits

    def check(self, party: Party) -> None:
        owner = party.owner
        if owner.sends and party.links and owner.ledger.epsilon is None:
            raise InputError(f"a sketch needs an epsilon, and {owner.name} has none")
        for link in party.links.values():
            if not link.relations.own:
                raise InputError(
                    f"{owner.name} and {link.peer} share no relation, so a sketch of one's "
                    "triples means nothing to the other; align their relations"
                )
        if owner.sends and party.links and (budget := owner.ledger.epsilon) is not None:
            self._check_ledger(party, budget)

    def _check_ledger(self, party: Party, budget: float) -> None:
        name, ledger = party.owner.name, party.owner.ledger
        if (stored := ledger.released(SKETCH)) is None:
            ledger.check_budget(Charge(SKETCH, None, budget, 1))
        elif (epsilon := NoisySketch.from_bytes(stored).epsilon) > budget:
            raise InputError(
                f"{name}'s ledger holds a sketch at ε = {epsilon:g}, which is over its budget of "
                f"{budget:g}"
            )
        else:
            party.notes.append(
                f"{name} sends the sketch that its ledger holds, at no new cost. It shows the "
                "triples, the alignments and the ε of the run that made it."
            )

    def answer(self, party: Party, link: Link, request: Message) -> Message:
        expect(SketchRequest, request)
        sketch = NoisySketch.from_bytes(party.owner.ledger.released(SKETCH) or self._make(party))
        return SketchBits(sketch.bits, sketch.epsilon)

    def _make(self, party: Party) -> bytes:
        owner, links = party.owner, list(party.links.values())
        epsilon = cast(float, owner.ledger.epsilon)
        size = self._size(party)
        bits = noisy_bits(_shared_keys(owner.graph, links), size, epsilon, owner.noise)
        fresh = NoisySketch(bits, epsilon, all(link.is_declared for link in links))
        return owner.ledger.release_once(SKETCH, Charge(SKETCH, None, epsilon, 1), fresh.to_bytes())

    def preview(self, party: Party, max_rounds: int) -> str:
        owner, peers = party.owner, ", ".join(party.links)
        if not (owner.sends and party.links):
            return "It would send only requests, at no cost."
        if stored := owner.ledger.released(SKETCH):
            size = len(NoisySketch.from_bytes(stored).bits)
            return f"It would send its stored sketch of {size:,} bytes to {peers}, at no new cost."
        epsilon = cast(float, owner.ledger.epsilon)
        return (
            f"It would send one sketch of up to {self._size(party):,} bytes to {peers}, and spend "
            f"its whole budget, ε = {epsilon:g}, for good. An attack would tell which of those "
            f"triples it holds at an AUC of about {expit(epsilon):.2f}, where a coin has 0.5. "
            "A peer gains from it only on the facts that this owner holds."
        )

    def _size(self, party: Party) -> int:
        """From the alignment, since the number of triples is private."""
        names = {name for link in party.links.values() for name in link.entities.own}
        return self.num_bytes or min(_BYTES_PER_ENTITY * len(names), MOST_SKETCH_BYTES)

    def epsilon_of(self, message: Message) -> float | None:
        return message.epsilon if isinstance(message, SketchBits) else None

    def fetch(self, party: Party, link: Link, round_: int, call: Call) -> Outcome:
        sketch = expect(SketchBits, call(SketchRequest()))
        sketch.check(link)
        evidence = learn_evidence(sketch.bits, party.owner.graph, link)
        model, earlier = without_sketches(party.learner.best.model)
        temperature = party.owner.training(model).hparams["temperature"]

        learner = party.learner
        unmarked = ~SketchedModel(model, [*earlier, evidence]).marks(learner.valid)

        def weighted(weight: float) -> tuple[float, Scored, float]:
            scaled = copy.deepcopy(evidence)
            scaled.weights.mul_(temperature * torch.tensor([max(weight, 1.0), weight]))
            ranks = learner.ranks(sketched := SketchedModel(model, [*earlier, scaled]))
            spared = Ranks(ranks.head[unmarked], ranks.tail[unmarked]).mrr if unmarked.any() else 0
            merit = ranks.mrr + _SPARING * float(unmarked.double().mean()) * spared
            return merit, Scored(sketched, ranks.mrr), weight

        _, candidate, weight = max(map(weighted, _WEIGHTS), key=lambda found: found[0])
        return Outcome(candidate, {"weight": weight})


class SketchSettings(Settings):
    exchange = Sketch
    num_bytes: int | None = Sketch.num_bytes


def _shared_keys(graph: KnowledgeGraph, links: list[Link]) -> np.ndarray:
    """Of the triples that some peer can name, under the sender's own names: so each has one bit."""
    shared = torch.zeros(len(graph.train), dtype=torch.bool)
    for link in links:
        shared |= link.covers(graph.train)
    return triple_keys(graph, graph.train[shared])
