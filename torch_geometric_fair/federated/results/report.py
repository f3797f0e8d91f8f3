import math
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from torch_geometric_fair.federated.exchanges.registry import detail_columns
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.results.origin import Split
from torch_geometric_fair.federated.results.owner_result import OwnerResult
from torch_geometric_fair.federated.results.statement import THIS_RUN_ALONE, rounded_up
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.picture import Bar, Panel
from torch_geometric_fair.reporting.report import Report

_PRIVACY_WIDTH = 70
_PARTS = {
    "held": "test facts that a peer holds",
    "marked": "test facts that a peer's sketch marks",
    "others": "other test facts",
}
_MRR = "MRR: the mean of one over the true answer's rank in test facts, so that 1 is perfect."
_CHECKED = (
    "Each owner's model was measured on facts that it never trained on, beside a twin that trained "
    "as long without any peer. What was sent was also attacked, to see which facts it gives away."
)


@dataclass(frozen=True, kw_only=True, repr=False)
class FederationReport(Report):
    """The report of :meth:`Federation.run`. :meth:`save` also writes ``privacy.html``, the one page
    for a privacy officer."""

    def for_owner(self, name: str) -> "FederationReport":
        """The part that this owner would know on a machine of its own.

        Args:
            name: The owner's name.
        """
        result = self.sections[0].data["owners"][name]
        return federation_report({name: result}, result.handshakes, self.settings)


def federation_report(
    owners: dict[str, OwnerResult],
    timeline: list[Handshake],
    settings: dict[str, Any],
    origins: dict[str, Split | None] | None = None,
) -> FederationReport:
    origins, rows = origins or {}, [["Test MRR", "alone", "federated", ""]]
    for name, result in owners.items():
        scores = (each["mrr"] for each in (result.alone, result.federated))
        first, *rest = textwrap.wrap(result.privacy.headline, _PRIVACY_WIDTH)
        rows.append([name, *("-" if s is None else f"{s:.3f}" for s in scores), first])
        rows += [["", "", "", line] for line in rest]
        split = origins.get(name) or result.gain_by_mark or {}
        for part, each in split.items() if all(p["triples"] for p in split.values()) else ():
            about = f"on {each['triples']:,} {_PARTS[part]}"
            rows.append(["", f"{each['alone']:.3f}", f"{each['federated']:.3f}", about])
    bars = [
        Bar(f"{name}, {title}", scores["mrr"], title == "alone")
        for name, each in owners.items()
        for title, scores in (("alone", each.alone), ("federated", each.federated))
        if scores["mrr"] is not None
    ]
    shown = {"owners": owners, "origins": origins, "timeline": timeline, "parts": _PARTS}
    return FederationReport(
        title="Federation",
        sentences=[_verdict(owners), *_without_common_facts(origins, settings)],
        picture=[Panel("How well each owner predicts its own facts", _MRR, bars, "{:.3f}")],
        checked=[_CHECKED],
        costs=_cost(owners),
        limits=["Peers learn which entities they share, and a better attack than ours may exist."],
        advice="Before the next run, have each owner read privacy.html.",
        tone=None if all(each.privacy.protected for each in owners.values()) else "leaks",
        summary=rows,
        sections=[
            Section("federation", shown | {"outcome": _outcome, "columns": detail_columns()})
        ],
        figures={
            "owners": {name: asdict(result) for name, result in owners.items()},
            "gain_by_origin": origins,
            "timeline": list(map(asdict, timeline)),
        },
        settings={k: "inf" if v == math.inf else v for k, v in settings.items()},  # JSON has none
        notes=[note for each in owners.values() for note in each.notes],
        further_pages={
            "privacy.html": [
                Section("what_left", {"name": n, "owner": o}) for n, o in owners.items()
            ]
        },
    )


def _verdict(owners: dict[str, OwnerResult]) -> str:
    exposed = sum(not each.privacy.protected for each in owners.values())
    if len(owners) == 1:
        ((name, result),) = owners.items()
        return f"{name} {_outcome(result)}{', and sent data without protection' * exposed}."
    gained = sum(each.gain.low > 0 for each in owners.values() if each.gain)
    risk = f", and {exposed} sent data without protection" * bool(exposed)
    return f"{gained} of {len(owners)} owners gained measurably{risk}."


def _without_common_facts(origins: dict[str, Split | None], settings: dict[str, Any]) -> list[str]:
    names = [name for name, split in origins.items() if split and not split["held"]["triples"]]
    if not names or settings.get("exchange") != "sketch":
        return []
    whom = " or ".join(names)
    return [f"A sketch helps with facts that a peer holds. No peer has a test fact of {whom}."]


def _cost(owners: dict[str, OwnerResult]) -> list[str]:
    privacies = [each.privacy for each in owners.values()]
    if len(privacies) == 1:
        return [privacies[0].headline]
    parts = []
    if all(each.protected for each in privacies):
        largest = rounded_up(max(each.epsilon or 0 for each in privacies))
        parts.append(f"The largest ε is {largest}. It bounds what a peer can learn about one fact.")
        if any(each.epsilon and not each.covers_all_runs for each in privacies):
            parts.append(THIS_RUN_ALONE)
    if attack := max(each.attack_auc or 0 for each in privacies):
        parts.append(
            f"An attack on what was sent tells which triples are held at AUC {attack:.3f}, where "
            "guessing gives 0.5."
        )
    return parts


def _outcome(result: OwnerResult) -> str:
    gain = result.gain
    if gain is None:
        return "has no test triples to measure a gain on"
    if gain.low <= 0 <= gain.high:
        return "predicts its facts about as well as it would have alone"
    return f"predicts its facts {'better' if gain.value > 0 else 'worse'} than it would have alone"
