"""What two owners must agree on, and what one must not change in the middle of a run."""

import hashlib
import json
from collections.abc import Mapping

from torch_geometric_fair.federated.protocol.alignment import (
    PARTS,
    SAME_IDS,
    Alignment,
    Link,
    same_id_parts,
)
from torch_geometric_fair.federated.protocol.rules import Rules
from torch_geometric_fair.federated.training.owner import Owner


def terms_of(rules: Rules, owner: Owner, alignment: Alignment, link: Link) -> dict[str, str]:
    """They are sent, so they hold nothing that comes from the triples."""
    terms = {  # rounded, as machines may calibrate λ to different last digits
        name: f"{value:.6g}" if isinstance(value, float) else str(value)
        for name, value in {**rules.to_dict(), "seed": owner.seed}.items()
    }
    for what in PARTS:
        if what in same_id_parts(alignment):
            terms[what] = SAME_IDS
        else:
            pairs = getattr(link, what)
            sides = sorted([(owner.name, pairs.own), (link.peer, pairs.theirs)])
            terms[what] = f"{len(pairs.own):,} pairs with digest {_digest(sides)}"
    return terms


def setup_of(owner: Owner) -> dict[str, str]:
    graph, model = owner.whole_graph, owner.model
    splits = [hashlib.sha256(x.numpy().tobytes()).hexdigest() for x in (graph.train, graph.valid)]
    return {
        "triples": _digest([graph.entities, graph.relations, splits]),
        "model": type(model).__name__,
        "dim": str(model.hidden_channels),
        "epochs": str(owner.epochs),
        "seed": str(owner.seed),
        "sends": str(owner.sends),
    }


def differences(
    first: Mapping[str, str], second: Mapping[str, str], places: tuple[str, str]
) -> str | None:
    keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    keys = ["exchange"] if "exchange" in keys else keys[:3]  # the rest then follows from it
    words = (
        f"{key} is {first.get(key, 'unset')} {places[0]} and {second.get(key, 'unset')} {places[1]}"
        for key in keys
    )
    return "; ".join(words) or None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
