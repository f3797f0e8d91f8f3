"""What a report says about lists."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torch_geometric_fair.audit import opening, verdict
from torch_geometric_fair.audit.lists.study import ListAuditor, ListStudy
from torch_geometric_fair.metadata.groups import Groups
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.picture import Bar, Panel, before_and_after
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT

_BASELINES = {"most_popular": "Most popular", "common_neighbours": "Common neighbours"}
_NDCG = "NDCG: how many of a person's held-out choices the list holds, and how early. 1 is perfect."
_CHECKED = (
    "A probe learned to guess people's groups from their lists of suggestions alone, and was "
    "scored on other people's lists."
)
_PRIVATE = "Keep the lists from anyone who must not learn the attribute."


@dataclass(frozen=True)
class ListCheck:
    name: str
    auc: dict[str, float] | None
    worst: dict[str, Any] | None  # of three groups or more, if one is read beyond chance

    @property
    def finding(self) -> str:
        if self.auc and (self.auc["low"] > 0.5 or self.worst):
            return "leaks"
        is_sharp = self.auc and self.auc["value"] - self.auc["low"] <= LIMIT - 0.5
        return "not found" if is_sharp else "cannot tell"

    def leak(self, limit: float) -> str | None:
        if self.auc and self.auc["value"] > limit and self.auc["low"] > 0.5:
            return f"A probe reads “{self.name}” from the lists at AUC {self.auc['value']:.3f}."
        if self.worst and self.worst["value"] > limit:
            whom = f"the class “{self.worst['group']}” of “{self.name}”"
            return f"A probe reads {whom} from the lists at AUC {self.worst['value']:.3f}."
        return None

    def objection(self, limit: float) -> str | None:
        if leak := self.leak(limit):
            return leak
        if self.auc and self.auc["value"] <= limit and self.finding != "cannot tell":
            return None
        return f"There are too few lists to check “{self.name}” at AUC {limit:g}."

    def remarks(self, limit: float) -> list[str]:
        return []

    @property
    def conclusion(self) -> str:
        if self.finding == "leaks":
            return (
                f"The lists reveal “{self.name}”{', but only slightly' * (not self.leak(LIMIT))}."
            )
        if self.finding == "not found":
            return f"The test could not read “{self.name}” from the lists."
        return f"The audit cannot tell whether the lists reveal “{self.name}”: they are too few."

    @property
    def sentence(self) -> str:
        if self.auc is None:
            return f"There are too few lists to probe for “{self.name}”."
        score = f"AUC {self.auc['value']:.2f}"
        if self.worst:
            score += f", and {self.worst['value']:.2f} for “{self.worst['group']}”"
        if self.finding == "leaks":
            return f"A probe reads “{self.name}” from the lists at {score}."
        return f"A probe finds no sign of “{self.name}” in the lists ({score})."


def lists_report(auditor: ListAuditor, lists: ListStudy) -> Report:
    """For lists alone, with no model behind them."""
    checks, k = _checks(lists), auditor.k
    order = "leaks", "cannot tell", "not found"
    worst = min(checks, key=lambda each: (not each.leak(LIMIT), order.index(each.finding)))
    rows = [["", "Result"], *map(list, _figures(lists, k).items())]
    bars = [Bar(f"“{c.name}”", c.auc["value"]) for c in checks if c.auc]
    picture = [Panel("How well the lists give the attribute away", opening.AUC, bars, floor=0.5)]
    served = [(n, g, s) for n, each in _tested(lists).items() for g, s in _largest(each)]
    bars = [Bar(f"{name} “{group}”", scores["ndcg"]["value"]) for name, group, scores in served]
    advice = {
        "leaks": f"{_PRIVATE} `pyg-fair recommend` with --sensitive makes lists that reveal less.",
        "cannot tell": "Audit the lists of more people.",
        "not found": "Audit again whenever the lists change: this is evidence, not proof.",
    }
    unmeasured = "No test edges were given (--test), so the quality of the lists is unknown."
    return Report(
        title="Audit of lists",
        sentences=[worst.conclusion, *(c.sentence for c in checks), *_on_service(lists, k)],
        picture=[*picture, Panel("How good the lists are", _NDCG, bars, "{:.3f}")],
        checked=[f"{_CHECKED} {lists.lists['sources']:,} lists of up to {k} were examined."],
        limits=[
            "No other attribute was checked, and a test that nobody has tried may read more.",
            "The system's model and its scores were not seen, and may reveal more than its lists.",
            *[unmeasured] * (lists.test is None),
        ],
        advice=advice[worst.finding],
        tone=worst.finding,
        summary=[[name, cell.split()[0]] for name, cell in rows],
        sections=[_section(rows, [], auditor, has_baselines=False)],
        figures=lists.to_dict(),
        gate=Gate(checks, "The gate covers these lists."),
    )


def with_lists(
    report: Report,
    auditor: ListAuditor,
    lists: ListStudy,
    before: ListStudy | None,
    baselines: dict[str, ListStudy],
) -> Report:
    """``report`` is that of the sources' embeddings."""
    k, cost, checks = auditor.k, auditor.cost(before, lists) if before else [], _checks(lists)
    studies = {"Before": before, "After" if before else "Model": lists}
    studies |= {_BASELINES[name]: study for name, study in baselines.items()}
    columns = {title: _figures(each, k) for title, each in studies.items() if each}
    rows = [
        [name, *(each.get(name, "") for each in columns.values())] for name in _figures(lists, k)
    ]
    figures = lists.to_dict() | {"baselines": {n: b.to_dict() for n, b in baselines.items()}}
    figures |= {"before": report.figures["before"] | before.to_dict()} if before else {}
    if leaking := next((each for each in checks if each.leak(LIMIT)), None):
        advice = verdict.remedy("recommend", None) if report.gate.promised is None else _PRIVATE
        place = int(any(each.leak(LIMIT) for each in report.gate.checks))  # after the vectors' leak
        sentences = [*report.sentences[:place], leaking.conclusion, *report.sentences[place:]]
        report = replace(report, tone="leaks", advice=advice, sentences=sentences)
    picture = [
        replace(panel, bars=[*panel.bars, *_bars(check, before)]) if panel.floor else panel
        for panel, check in zip(report.picture, checks, strict=True)
    ]
    if cost:
        picture.append(opening.kept_panel("How good the lists are", _NDCG, cost, "sources"))
    elif lists.test:
        bars = [Bar(t, s.ndcg.mean(), s is not lists) for t, s in studies.items() if s]
        picture.append(Panel("How good the lists are", _NDCG, bars, "{:.3f}"))
    shown = [row for row in rows if not (cost and row[0].startswith(f"NDCG@{k}, "))]
    return replace(report, title="Recommendations", picture=picture).extended(
        sentences=[*(each.sentence for each in checks), _on_quality(lists, baselines, k)],
        checked=[_CHECKED] if checks else [],
        costs=_on_cost(cost),
        summary=[
            [name, *((cell or "n/a").split()[0] for cell in cells[: 1 + bool(before)])]
            for name, *cells in rows
            if name.startswith(("NDCG", "Recall")) or "probe" in name
        ],
        sections=[_section([["", *columns], *shown], cost, auditor, has_baselines=True)],
        figures=figures | {"cost": cost},
        checks=checks,
    )


def _checks(study: ListStudy) -> list[ListCheck]:
    worst = study.lists["worst_group"]
    return [ListCheck(name, auc, worst[name]) for name, auc in study.lists["probe_auc"].items()]


def _bars(check: ListCheck, before: ListStudy | None) -> list[Bar]:
    aucs = before and before.lists["probe_auc"][check.name], check.auc
    earlier, later = (each["value"] if each else None for each in aucs)
    return before_and_after(earlier, later, "Lists")


def _section(rows: Any, cost: Any, auditor: ListAuditor, has_baselines: bool) -> Section:
    shown = {"rows": rows, "cost": cost, "k": auditor.k, "has_baselines": has_baselines}
    return Section("lists", shown | {"is_one_sided": auditor.is_one_sided})


def _tested(study: ListStudy) -> dict[str, Any]:
    return (study.test or {}).get("groups", {})


def _largest(groups: dict[Any, Any]) -> list[tuple[Any, Any]]:
    return sorted(groups.items(), key=lambda item: -item[1]["sources"])[:6]


def _on_service(lists: ListStudy, k: int) -> list[str]:
    parts = []
    for name, groups in _tested(lists).items():
        sizes = np.array([each["sources"] for each in groups.values()], int)
        compared = Groups(np.arange(len(sizes)).repeat(sizes), [*groups])
        labels = compared.without(compared.is_tiny).labels
        if len(labels) > 1:
            worst, *_, best = sorted(labels, key=lambda each: groups[each]["ndcg"]["value"])
            low, high = groups[worst]["ndcg"], groups[best]["ndcg"]
            parts.append(
                f"By “{name}”, NDCG@{k} runs from {low['value']:.3f} for “{worst}” to "
                f"{high['value']:.3f} for “{best}”"
                + (", which is beyond chance." if low["high"] < high["low"] else ".")
            )
    top = lists.lists["top_share"]
    return [*parts, f"The most suggested tenth of the items gets {top:.0%} of the exposure."]


def _on_quality(lists: ListStudy, baselines: dict[str, ListStudy], k: int) -> str:
    if lists.test is None:
        return "No edge was held out, so the quality of the lists is unknown."
    own = lists.ndcg
    # A baseline may have been tested on only the first few sources.
    leads = {n: b.ndcg.mean() - own[: len(b.ndcg)].mean() for n, b in baselines.items()}
    best = max(leads, key=leads.__getitem__)
    rival, name = baselines[best].ndcg, best.replace("_", "-").removesuffix("s")
    text = f"NDCG@{k} is {own.mean():.3f}"
    if len(rival) < len(own):
        text += f"; on {len(rival):,} of the people it is {own[: len(rival)].mean():.3f}"
    relation = "below the" if leads[best] >= 0.001 else "against"
    return f"{text}, {relation} {rival.mean():.3f} of {name} lists."


def _on_cost(cost: list[dict[str, Any]]) -> list[str]:
    if not cost or not cost[0]["before"]:
        return []
    text = f"The removal keeps {cost[0]['after'] / cost[0]['before']:.0%} of the NDCG"
    if worst := opening.paying_most(cost, "sources"):
        kept = worst["after"] / worst["before"]
        text += f", and least for {worst['attribute']} “{worst['group']}”: {kept:.0%}"
    return [f"{text}."]


def _figures(study: ListStudy, k: int) -> dict[str, str]:
    figures, test, lists = {}, study.test or {}, study.lists
    if test:
        figures["People tested"] = f"{test['sources']:,}"
        for title in ("NDCG", "Recall"):
            figures[f"{title}@{k}"] = _with_interval(test["intervals"][f"{title.lower()}@{k}"])
    for name, groups in test.get("groups", {}).items():
        ranked = _largest(groups)
        for title, (label, scores) in ((t, g) for t in ("NDCG", "Recall") for g in ranked):
            figures[f"{title}@{k}, {name} “{label}”"] = _with_interval(scores[title.lower()])
    if "link_auc" in test:
        figures["Link AUC"] = f"{test['link_auc']:.3f}"
    for name, gaps in test.get("dyadic_parity", {}).items():
        figures[f"{name}: dyadic gap"] = f"{gaps['gap']:.3f} (on ranks {gaps['rank_gap']:.3f})"
    figures["Lists examined"] = f"{lists['sources']:,}"
    for name, auc in lists["probe_auc"].items():
        figures[f"{name}: probe on the lists (AUC)"] = _with_interval(auc) if auc else "n/a"
    for name, shares in lists["same_group"].items():
        figures[f"{name}: same-group share"] = _with_neutral(shares) if shares else "n/a"
    for name, groups in lists["exposure"].items():
        for label, shares in sorted(groups.items(), key=lambda item: -item[1]["neutral"])[:10]:
            figures[f"Exposure, {name} “{label}”"] = _with_neutral(shares)
    figures["Exposure of the most suggested tenth"] = f"{lists['top_share']:.1%}"
    return figures | {"Coverage": f"{lists['coverage']:.1%}"}


def _with_interval(estimate: dict[str, float]) -> str:
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**estimate)


def _with_neutral(shares: dict[str, float]) -> str:
    return "{share:.1%} (neutral {neutral:.1%})".format(**shares)
