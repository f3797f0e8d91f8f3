"""What a report says about lists."""

from dataclasses import dataclass, replace
from typing import Any

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.lists.study import ListAuditor, ListStudy
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT

_BASELINES = {"most_popular": "Most popular", "common_neighbours": "Common neighbours"}
_FEWEST_TO_NAME = 20  # sources in the group that the verdict says pays most


@dataclass(frozen=True)
class ListCheck:
    name: str
    auc: dict[str, float] | None

    def leak(self, limit: float) -> str | None:
        if self.auc and self.auc["value"] > limit and self.auc["low"] > 0.5:
            return f"A probe reads “{self.name}” from the lists at AUC {self.auc['value']:.3f}."
        return None

    def objection(self, limit: float) -> str | None:
        if self.auc and self.auc["value"] <= limit:
            return None
        return (
            self.leak(limit) or f"There are too few lists to check “{self.name}” at AUC {limit:g}."
        )

    def remarks(self, limit: float) -> list[str]:
        return []

    @property
    def sentence(self) -> str:
        if self.auc is None:
            return f"There are too few lists to probe for “{self.name}”."
        if self.auc["low"] > 0.5:
            return f"The lists reveal “{self.name}” at AUC {self.auc['value']:.2f}."
        return f"A probe finds no sign of “{self.name}” in the lists (AUC {self.auc['value']:.2f})."


def with_lists(
    report: Report,
    auditor: ListAuditor,
    lists: ListStudy,
    before: ListStudy | None,
    baselines: dict[str, ListStudy],
) -> Report:
    """``report`` is that of the sources' embeddings."""
    k, cost = auditor.k, auditor.cost(before, lists) if before else []
    checks = [ListCheck(*each) for each in lists.lists["probe_auc"].items()]
    studies = {"Before": before, "After" if before else "Model": lists}
    studies |= {_BASELINES[name]: study for name, study in baselines.items()}
    columns = {title: _figures(each, k) for title, each in studies.items() if each}
    rows = [
        [name, *(each.get(name, "") for each in columns.values())] for name in _figures(lists, k)
    ]
    figures = lists.to_dict() | {"baselines": {n: b.to_dict() for n, b in baselines.items()}}
    figures |= {"before": report.figures["before"] | before.to_dict()} if before else {}
    if any(each.leak(LIMIT) for each in checks):
        advice = "Keep the lists from anyone who must not learn the attribute."
        advice = verdict.remedy("recommend", None) if report.gate.promised is None else advice
        report = replace(report, tone="leaks", advice=advice)
    return replace(report, title="Recommendations").extended(
        sentences=filter(
            None,
            [*(each.sentence for each in checks), _on_quality(lists, baselines, k), _on_cost(cost)],
        ),
        summary=[
            [name, *((cell or "n/a").split()[0] for cell in cells[: 1 + bool(before)])]
            for name, *cells in rows
            if name.startswith(("NDCG", "Recall")) or "probe" in name
        ],
        sections=[Section("lists", {"rows": [["", *columns], *rows], "cost": cost, "k": k})],
        figures=figures | {"cost": cost},
        checks=checks,
    )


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
        text += f"; on {len(rival):,} of the sources it is {own[: len(rival)].mean():.3f}"
    relation = "below the" if leads[best] > 0 else "against"
    return f"{text}, {relation} {rival.mean():.3f} of {name} lists."


def _on_cost(cost: list[dict[str, Any]]) -> str:
    rows = [row | {"kept": row["after"] / row["before"]} for row in cost if row["before"]]
    if not rows:
        return ""
    text = f"The removal keeps {rows[0]['kept']:.0%} of it"
    if groups := [row for row in rows[1:] if row["sources"] >= _FEWEST_TO_NAME]:
        worst = min(groups, key=lambda row: row["kept"])
        text += f", and least for {worst['attribute']} “{worst['group']}”: {worst['kept']:.0%}"
    return f"{text}."


def _figures(study: ListStudy, k: int) -> dict[str, str]:
    figures, test, lists = {}, study.test or {}, study.lists
    if test:
        figures["Sources tested"] = f"{test['sources']:,}"
        for title in ("NDCG", "Recall"):
            figures[f"{title}@{k}"] = _with_interval(test["intervals"][f"{title.lower()}@{k}"])
    for name, groups in test.get("groups", {}).items():
        ranked = sorted(groups.items(), key=lambda item: -item[1]["sources"])[:6]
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
    return figures | {"Coverage": f"{lists['coverage']:.1%}"}


def _with_interval(estimate: dict[str, float]) -> str:
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**estimate)


def _with_neutral(shares: dict[str, float]) -> str:
    return "{share:.1%} (neutral {neutral:.1%})".format(**shares)
