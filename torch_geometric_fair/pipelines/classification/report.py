"""What a report says about decisions."""

from typing import Any

from torch_geometric_fair.audit import MethodComparison
from torch_geometric_fair.audit.decisions.scoring import RULE
from torch_geometric_fair.pipelines.classification.model import DecisionModel
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report

_NAMES = {"statistical_parity": "parity gap", "equal_opportunity": "opportunity gap"}
_LEGAL = (
    "These decisions use each person's attribute, and treat equal scores differently by group. "
    "That is unlawful in some uses."
)


def decision_report(
    model: DecisionModel,
    all_nodes: dict[str, Any] | None,
    settings: dict[str, Any],
    notes: list[str],
    comparison: MethodComparison | None = None,
    proxies: dict[str, list[dict[str, Any]]] | None = None,
) -> Report:
    """A saved model that is only applied has no comparison, and so no test."""
    methods, gap, proxies = (
        comparison.runs[0] if comparison else {},
        settings["criterion"],
        proxies or {},
    )
    test = methods[model.method]["test"] if methods else None
    found, title = (test, "On the test nodes") if test else (all_nodes, "On all nodes")
    gaps = {title: found} if found else {}
    for name, alone in found["by_attribute"].items() if found else ():
        gaps[f"{title}, by “{name}” alone"] = alone
    is_beyond = bool(found and found[gap] and found[gap] > found["chance"][gap]["high"])

    opening = "The saved model has decided for every node"
    if test:
        opening = f"With the method “{model.method}” the test AUC is {100 * test['auc']:.1f}"
    if found and found[gap] is not None:
        opening += (
            f", and the {_NAMES[gap]} is {100 * found[gap]:.1f} points: "
            f"{'beyond' if is_beyond else 'within'} the {100 * found['chance'][gap]['high']:.1f} "
            f"that chance can give on {found['nodes']:,} nodes"
        )
    sentences = [f"{opening}."]
    if test and test[gap] is not None and not is_beyond:
        highest = 100 * test["intervals"][gap][1]
        sentences.append(f"So few nodes cannot rule out a true gap of up to {highest:.1f}.")
    if methods and (plain := methods["none"]["test"])[gap] is not None and model.method != "none":
        sentences.append(
            f"The plain model has AUC {100 * plain['auc']:.1f}, and a gap of "
            f"{100 * plain[gap]:.1f}."
        )
    for name, each in proxies.items():
        if listed := ", ".join(f"{p['feature']} ({p['auc']:.2f})" for p in each[:5]):
            sentences.append(f"These stand in for “{name}”, by AUC: {listed}.")
    return Report(
        title="Decisions",
        sentences=sentences + [_LEGAL] * (model.method == "equalize"),
        tone="leaks" if is_beyond else None,
        summary=comparison.summary if comparison else (),
        sections=[
            Section("decisions", {"gaps": gaps, "proxies": proxies}),
            *(comparison.sections if comparison else ()),
        ],
        figures={
            "method": model.method,
            "uses_attribute_when_deciding": model.method == "equalize",
            "classes": model.classes,
            "test": test,
            "all_nodes": all_nodes,
            "methods": methods,
            "rule": RULE,
            "proxies": proxies,
        },
        settings=settings,
        notes=notes,
    )
