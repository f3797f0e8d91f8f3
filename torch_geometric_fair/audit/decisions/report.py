"""What a report says about decisions, ours or any other system's."""

from dataclasses import replace
from typing import Any

from torch_geometric_fair.audit.decisions.gaps import Gaps
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.picture import Panel
from torch_geometric_fair.reporting.report import Report

_ADVICE = {
    "differs": "Find out what drives the gap, and whether it is justified.",
    "cannot tell": "Audit more people's decisions, or merge small groups.",
    "not found": "Audit again when the system, or the people whom it decides on, change.",
}


def decisions_report(gaps: Gaps, whom: str = "people", before: Gaps | None = None) -> Report:
    """``before`` is the study of the same people under a model without a fairness method."""
    found = gaps.figures
    tables = [gaps, *(replace(gaps, figures=each) for each in found["by_attribute"].values())]
    worst = max(tables, key=lambda each: each.severity)
    others = [each for each in tables if each is not worst]
    has_outcomes = any(each["error_rate"] is not None for each in found["groups"].values())
    checked = (
        f"The decisions about {found['nodes']:,} {whom} were compared between the groups of "
        f"“{found['attribute']}”. The parity gap is the difference between the highest and the "
        "lowest of the groups' rates."
    )
    if gaps.criterion == "equal_opportunity":
        checked += " The opportunity gap is the same among people with a positive outcome."
    tiny = dict.fromkeys(text for each in tables[::-1] for text in each.on_tiny_groups())
    return Report(
        title="Audit of decisions",
        sentences=[worst.conclusion, *worst.sentences(), *(o.conclusion for o in others), *tiny],
        picture=[_rates_panel(worst, before)],
        checked=[checked],
        limits=_limits(found, has_outcomes),
        advice=_ADVICE[worst.finding],
        tone="leaks" if worst.finding == "differs" else worst.finding,
        summary=_summary(tables),
        sections=[Section("decisions", {"tables": tables, "has_outcomes": has_outcomes})],
        gate=Gate(tables, f"The gate covers these {found['nodes']:,} {whom}.", keyword="max_gap"),
    )


def _rates_panel(gaps: Gaps, before: Gaps | None) -> Panel:
    among = " with a positive outcome" * (gaps.criterion == "equal_opportunity")
    bars, caption = list(gaps.bars().values()), f"The share of each group's people{among}."
    if before:
        own = before.figures["by_attribute"].get(gaps.figures["attribute"], before.figures)
        own = own | {"compared_class": gaps.figures["compared_class"]}
        earlier = replace(before, figures=own).bars(", before", True)
        bars = [*earlier.values(), *gaps.bars(", after").values()]
        caption += " Before is the best model without a fairness method."
    return Panel(f"Who gets {gaps.decision}", caption, bars, "{:.0%}")


def _limits(found: dict[str, Any], has_outcomes: bool) -> list[str]:
    outcomes = (
        "Error rates take the recorded outcomes as true. Outcomes can be biased themselves, and "
        "are often known only for people who were accepted."
        if has_outcomes
        else "No outcomes were given (--label), so it is unknown whether the decisions were right."
    )
    unknown = f"{found['unknown']:,} people have no known group, and are in none of the rates."
    return [
        "A gap does not say why groups differ, and equal rates do not show that each person was "
        "treated fairly. No other attribute was looked at.",
        outcomes,
        *[unknown] * bool(found["unknown"]),
    ]


def _summary(tables: list[Gaps]) -> list[list[str]]:
    rows = [["Group", "People", "Selected", "95% interval", "Ratio to highest"]]
    for gaps in tables:
        for name, rate in gaps.rates("selection_rate").items():
            group = gaps.figures["groups"][name]
            ratio = "n/a" if group["impact_ratio"] is None else f"{group['impact_ratio']:.2f}"
            interval = "{:.1%} to {:.1%}".format(*group["selection_interval"])
            rows.append([name, f"{group['size']:,}", f"{rate:.1%}", interval, ratio])
    return rows if rows[1:] else []
