import math
from dataclasses import asdict, dataclass
from typing import Any

from torch_geometric_fair.federated.exchanges.registry import detail_columns
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.results.origin import Split
from torch_geometric_fair.federated.results.owner_result import OwnerResult
from torch_geometric_fair.federated.results.statement import THIS_RUN_ALONE, rounded_up
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report

_PARTS = {
    "held": "test facts that a peer holds",
    "marked": "test facts that a peer's sketch marks",
    "others": "other test facts",
}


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
        rows.append(
            [name, *("-" if s is None else f"{s:.3f}" for s in scores), result.privacy.headline]
        )
        for part, each in (origins.get(name) or result.gain_by_mark or {}).items():
            if each["triples"]:
                about = f"on {each['triples']:,} {_PARTS[part]}"
                rows.append(["", f"{each['alone']:.3f}", f"{each['federated']:.3f}", about])
    shown = {"owners": owners, "origins": origins, "timeline": timeline, "parts": _PARTS}
    return FederationReport(
        title="Federation",
        sentences=[_verdict(owners)],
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
    results = owners.values()
    gains = [result.gain for result in results if result.gain]
    gained, exposed = (
        sum(g.low > 0 for g in gains),
        sum(not r.privacy.protected for r in results),
    )
    if len(results) == 1:
        ((name, result),) = owners.items()
        return f"{name} {_outcome(result)}. {result.privacy.headline}"
    words = f"{exposed} sent data without protection."
    if not exposed:
        words = f"The largest ε is {rounded_up(max(r.privacy.epsilon or 0 for r in results))}."
        if any(r.privacy.epsilon and not r.privacy.covers_all_runs for r in results):
            words += f" {THIS_RUN_ALONE}"
    if attack := max(r.privacy.attack_auc or 0 for r in results):
        words += f" An attack on what was sent tells which triples are held at AUC {attack:.3f}."
    return f"{gained} of {len(results)} owners gained measurably. {words}"


def _outcome(result: OwnerResult) -> str:
    gain = result.gain
    if gain is None:
        return "has no test triples to measure a gain on"
    if gain.low <= 0 <= gain.high:
        return "scores about as it would have alone"
    return f"{'gained' if gain.value > 0 else 'lost'} {abs(gain.value):.3f} in test MRR"
