"""What an owner's ledger allows it to claim, in figures and in plain words."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from scipy.special import expit

from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.privacy import Ledger
from torch_geometric_fair.privacy.ledger import SKETCH, VECTORS, VOTES
from torch_geometric_fair.privacy.sketch import NoisySketch, expected_attack

_WEAK_EPSILON = 5
THIS_RUN_ALONE = "That is for this run alone: without a ledger on disk, nothing holds across runs."


@dataclass(frozen=True)
class Statement:
    protected: bool
    unit: str | None
    epsilon: float | None
    delta: float | None
    conditional: bool
    covers_all_runs: bool
    budget: float | None
    votes: int
    votes_epsilon: float | None  # with any sketch; a detail, once vectors have left
    headline: str
    explanation: list[str]
    attack_auc: float | None  # the highest, on anything that it has sent
    remaining: float | None
    budget_in_words: str


def statement(
    ledger: Ledger, links: Collection[Link], warnings: list[str], attacks: Collection[float] = ()
) -> Statement:
    """It covers the whole ledger: on disk, that has earlier runs too, whichever their exchange."""
    charges, epsilon, noise_epsilon = ledger.charges(), ledger.spent, ledger.spent_on_noise
    votes = sum(charge.number for charge in charges if charge.kind == VOTES)
    receivers = sorted({str(charge.peer) for charge in charges if charge.kind == VECTORS})
    stored = ledger.released(SKETCH)
    sketch = None if stored is None else NoisySketch.from_bytes(stored)
    unknown = sorted({charge.kind for charge in charges} - {SKETCH, VECTORS, VOTES})
    protected = math.isfinite(epsilon) and not unknown
    if sketch and not attacks:
        attacks = [expected_attack(sketch.bits, sketch.epsilon)]
    attack = max(attacks, default=None)
    is_declared = all(link.is_declared for link in links) and (not sketch or sketch.is_declared)
    unit, delta = ("embedding row", ledger.delta) if votes else ("triple", 0.0)

    is_on_disk, words = ledger.path is not None, []
    if receivers:
        words.append(
            f"Its vectors, the numbers that its model learned for each aligned entity, went to "
            f"{', '.join(receivers)} without noise. They show which entities are linked, and no ε "
            "covers them."
        )
    words += warnings
    if unknown:
        words.append(f"Its ledger has charges of the kinds {unknown}, of which nothing is known.")
    if votes:
        words.append(_votes(votes, noise_epsilon, ledger.delta, bool(receivers)))
    if sketch:
        words.append(_sketch(sketch.epsilon))
    if (sketches := sum(charge.number for charge in charges if charge.kind == SKETCH)) > 1:
        words.append(f"In all, its ledgers record {sketches} sketches. Their ε add up.")
    if not charges:
        words.append("It sent requests, and no vectors, votes or sketch.")
    if protected and not is_declared:
        words.append(
            "This holds only if its lists of entities and relations are public anyway: “same-ids” "
            "works the alignment out from the triples. Files of id pairs lift the condition."
        )
    if not is_on_disk:
        words.append(
            "It keeps no ledger on disk, so what it sent in any other run is not counted here. "
            "The ε of all runs add up, and no budget limits their sum."
        )

    headline = "Not protected: " + (
        "nothing is claimed." if math.isfinite(epsilon) else "it has no finite ε."
    )
    if protected:
        headline = (
            _bound(epsilon, delta, unit) if charges else "Nothing has left but requests (ε = 0)."
        )
        headline += " No triple is covered." * bool(votes)
        headline += " That holds only if its lists of ids are public." * (not is_declared)
        headline += f" {THIS_RUN_ALONE}" * (not is_on_disk)
    if attack is not None:
        headline += (
            f" An attack on what it sent tells a triple that it holds from one that it does not "
            f"{attack:.0%} of the time (AUC {attack:.3f}; a coin has 0.5)."
        )
    return Statement(
        protected=protected,
        unit=unit if protected else None,
        epsilon=epsilon if protected else None,
        delta=delta if protected else None,
        conditional=protected and not is_declared,
        covers_all_runs=is_on_disk,
        budget=ledger.epsilon,
        votes=votes,
        votes_epsilon=noise_epsilon if votes and math.isfinite(noise_epsilon) else None,
        headline=headline,
        explanation=words,
        attack_auc=attack,
        remaining=_remaining(ledger) if is_on_disk else None,
        budget_in_words=budget_in_words(ledger) + f" {THIS_RUN_ALONE}" * (not is_on_disk),
    )


def _bound(epsilon: float, delta: float, unit: str) -> str:
    factor = f"{math.exp(epsilon):,.{0 if epsilon > 2.3 else 2}f}" if epsilon < 20 else "very many"
    return (
        f"At ε = {rounded_up(epsilon)}{f', δ = {delta:g}' * bool(delta)}, a peer's odds on any one "
        f"{unit} can change up to {factor} times: a 50% suspicion can become {expit(epsilon):.0%}."
    )


def _remaining(ledger: Ledger) -> float | None:
    if ledger.epsilon is None:
        return None
    return math.floor(round(max(ledger.epsilon - ledger.spent_on_noise, 0) * 1000, 6)) / 1000


def budget_in_words(ledger: Ledger) -> str:
    spent = ledger.spent_on_noise
    shown = rounded_up(spent) if math.isfinite(spent) else "inf"
    words = f"No budget is set. Votes and sketches have spent ε = {shown}."
    if ledger.epsilon is not None:
        words = f"Budget: ε = {ledger.epsilon:g}; spent {shown}, remaining {_remaining(ledger):g}."
    exposed = " It has sent data without protection, so it has no finite ε, whatever remains."
    return words + exposed * math.isinf(ledger.spent)


def rounded_up(epsilon: float) -> str:
    return f"{math.ceil(round(epsilon * 1000, 6)) / 1000:g}"


def _votes(votes: int, epsilon: float, delta: float, has_sent_vectors: bool) -> str:
    if not math.isfinite(epsilon):
        return f"As a host it cast {votes:,} votes, some or all without noise."
    cost = (
        f"As a host, which receives vectors, it cast {votes:,} noisy votes on whether they look "
        f"like its own (ε = {rounded_up(epsilon)}, δ = {delta:g})."
    )
    if has_sent_vectors:
        return f"{cost} That is a detail, since its vectors have left anyway."
    return (
        f"{cost} That limits what a peer learns about one row of its embedding table. A triple "
        "moves every row, so it says nothing about any triple."
    )


def _sketch(epsilon: float) -> str:
    return (
        "It made a sketch: its triples hashed into an array of bits, flipped at random, and "
        f"the same for all peers and runs. A triple's bit is set {expit(epsilon):.1%} "
        f"of the time if it holds that triple, and about {expit(-epsilon):.1%} if not, so a peer's "
        "odds on any one triple change by a factor of e^ε at most. The ε of several triples about "
        "one person add up."
        + " At this ε that is close to handing the triples over."
        * (epsilon >= _WEAK_EPSILON)
    )
