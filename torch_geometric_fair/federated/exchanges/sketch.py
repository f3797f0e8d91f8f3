import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from torch_geometric_fair.federated.alignment import Link
from torch_geometric_fair.federated.exchanges.base import Call, Exchange, Outcome, Party, expect
from torch_geometric_fair.federated.exchanges.sketch_rules import learn_evidence
from torch_geometric_fair.federated.learner import Scored
from torch_geometric_fair.federated.messages import Message, PeerError, SketchBits, SketchRequest
from torch_geometric_fair.metrics.candidate_scores import without_sketches
from torch_geometric_fair.nn.kge import SketchedModel
from torch_geometric_fair.privacy.sketch import NoisySketch, noisy_bits, triple_keys
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError

_BYTES_PER_ENTITY = 128
_MOST_BYTES = 2**28
# In units of the training temperature, at which scores are about log-odds.
_WEIGHTS = (0.25, 0.5, 0.75, 1.0, 1.4, 2.0)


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
            if self.num_bytes > _MOST_BYTES:
                raise InputError(f"num_bytes is at most {_MOST_BYTES:,}, got {self.num_bytes:,}")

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

    def prepare(self, party: Party) -> None:
        owner, links = party.owner, party.links.values()
        if not (owner.sends and links) or (epsilon := owner.ledger.epsilon) is None:
            return
        stored = owner.ledger._stored_sketch()
        if stored is None:
            # The size comes from the alignment, since the number of triples is private.
            names = {name for link in links for name in link.entities.own}
            size = self.num_bytes or min(_BYTES_PER_ENTITY * len(names), _MOST_BYTES)
            bits = noisy_bits(_shared_keys(party), size, epsilon, owner._noise)
            fresh = NoisySketch(bits, epsilon, all(link.is_declared for link in links))
            stored = owner.ledger._store_sketch(epsilon, fresh.to_bytes())
        else:
            party.notes.append(
                f"{owner.name} sent the sketch that its ledger holds, at no new cost. It shows the "
                "triples, the alignments and the ε of the run that made it."
            )
        sketch = NoisySketch.from_bytes(stored)
        if sketch.epsilon > epsilon:
            raise InputError(
                f"{owner.name}'s ledger holds a sketch at ε = {sketch.epsilon:g}, which is over "
                f"its budget of {epsilon:g}"
            )
        party.sessions.update(dict.fromkeys(party.links, SketchBits(sketch.bits, sketch.epsilon)))

    def answer(self, party: Party, link: Link, request: Message) -> Message:
        expect(SketchRequest, request)
        return party.sessions[link.peer]

    def fetch(self, party: Party, link: Link, call: Call) -> Outcome:
        bits = expect(SketchBits, call(SketchRequest())).bits
        if bits.dtype != np.uint8 or bits.ndim != 1 or not 0 < len(bits) <= _MOST_BYTES:
            raise PeerError("the peer's sketch is not an array of bytes within the limit")
        evidence = learn_evidence(bits, party.owner.graph, link)
        model, earlier = without_sketches(party.learner.best.model)
        temperature = party.owner.training(model).hparams["temperature"]

        def weighted(weight: float) -> tuple[Scored, float]:
            scaled = copy.deepcopy(evidence)
            scaled.weights.mul_(weight * temperature)
            return party.learner.scored(SketchedModel(model, [*earlier, scaled])), weight

        candidate, weight = max(map(weighted, _WEIGHTS), key=lambda pair: pair[0].score)
        return Outcome(candidate, {"weight": weight})


def _shared_keys(party: Party) -> np.ndarray:
    """Of the triples that some peer can name, under the sender's own names: so each has one bit."""
    graph = party.owner.graph
    shared = torch.zeros(len(graph.train), dtype=torch.bool)
    for link in party.links.values():
        shared |= link.covers(graph.train)
    return triple_keys(graph, graph.train[shared])
