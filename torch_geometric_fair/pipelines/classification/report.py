"""What a report says about our own classifier, beside what it says about any decisions."""

from dataclasses import replace
from typing import Any

from torch_geometric_fair.audit import MethodComparison
from torch_geometric_fair.audit.decisions.gaps import NAMES, Gaps, points
from torch_geometric_fair.audit.decisions.method_comparison import auc_panel
from torch_geometric_fair.audit.decisions.report import decisions_report
from torch_geometric_fair.audit.decisions.scoring import RULE
from torch_geometric_fair.pipelines.classification.model import DecisionModel
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report

_USES_ATTRIBUTE = (
    "These decisions use each person's attribute, and treat equal scores differently by group. "
    "Ask whether that is allowed in your use."
)
_MONITOR = "Check the model on later outcomes, with --from, --label and --sensitive."
_CLOSE = (
    "Compare the methods under Details. `--method equalize` can close a gap that they leave, but "
    "it uses the attribute when deciding."
)


def trained_report(
    model: DecisionModel,
    all_nodes: dict[str, Any],
    comparison: MethodComparison,
    proxies: dict[str, list[dict[str, Any]]],
) -> Report:
    methods, criterion = comparison.runs[0], comparison.criterion
    test, plain = methods[model.method]["test"], methods["none"]["test"]
    before = None if model.method == "none" else Gaps(plain, criterion)
    report = decisions_report(Gaps(test, criterion), "people in the test set", before)
    sentences = [f"With the method “{model.method}”, the test AUC is {test['auc']:.3f}."]
    for name, each in proxies.items():
        if listed := ", ".join(f"{p['feature']} ({p['auc']:.2f})" for p in each[:5]):
            sentences.append(f"These features give “{name}” away, by AUC: {listed}.")
    is_open = report.tone == "leaks" and model.method != "equalize"
    report = replace(
        _of_model(report, model, test, all_nodes),
        summary=comparison.summary,
        advice=_CLOSE if is_open else _MONITOR,
        sections=[*report.sections, *comparison.sections, Section("proxies", {"proxies": proxies})],
    )
    return report.extended(
        sentences=sentences,
        picture=[auc_panel(plain["auc"] if before else None, test["auc"])],
        costs=_costs(plain, test, criterion) if before else [],
        figures={"methods": methods, "proxies": proxies},
    )


def applied_report(
    model: DecisionModel,
    count: int,
    gaps: dict[str, Any] | None,
    quality: dict[str, Any] | None,
    criterion: str,
) -> Report:
    """``quality`` is measured on those people whose outcome is known."""
    done = f"The saved model has decided for {count:,} {'person' if count == 1 else 'people'}."
    limits = ["The decisions were not compared between groups, which takes several groups' people."]
    report = Report(
        title="", sentences=[done], limits=limits, advice=_MONITOR, gate=Gate(keyword="max_gap")
    )
    if gaps and gaps["statistical_parity"] is not None:
        report = decisions_report(Gaps(gaps, criterion))
    elif gaps:
        report, gaps = report.extended(checks=[Gaps(gaps, criterion)]), None
    report = _of_model(report, model, quality and quality | (gaps or {}), gaps)
    if quality is None:
        return report
    found = f"On the known outcomes, its AUC is {quality['auc']:.3f}."
    return report.extended(sentences=[found], picture=[auc_panel(None, quality["auc"])])


def _of_model(report: Report, model: DecisionModel, test: Any, all_nodes: Any) -> Report:
    return replace(report, title="Decisions").extended(
        sentences=[_USES_ATTRIBUTE] * (model.method == "equalize"),
        figures={
            "method": model.method,
            "uses_attribute_when_deciding": model.method == "equalize",
            "classes": model.classes,
            "test": test,
            "all_nodes": all_nodes,
            "methods": {},
            "rule": RULE,
            "proxies": {},
        },
    )


def _costs(plain: dict[str, Any], test: dict[str, Any], criterion: str) -> list[str]:
    text = f"The best model without a fairness method has AUC {plain['auc']:.3f}"
    if plain[criterion] is not None:
        text += f", and its {NAMES[criterion]} is {points(plain[criterion])} points"
    errors = {
        name: (plain["groups"][name]["error_rate"], each["error_rate"])
        for name, each in test["groups"].items()
        if each["error_rate"] is not None
    }
    if not errors:
        return [f"{text}."]
    worst = max(errors, key=lambda name: errors[name][1] - errors[name][0])
    change = "from {:.1%} to {:.1%}".format(*errors[worst])
    return [
        f"{text}.",
        f"The share of wrong decisions changes least favourably for “{worst}”: {change}.",
    ]
