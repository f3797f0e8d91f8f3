from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from torch_geometric_fair.audit.leakage.attribute_study import Finding
from torch_geometric_fair.audit.lists.study import ListStudy
from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.settings.audit import LIMIT

_BASELINES = {"most_popular": "Most popular", "common_neighbours": "Common neighbours"}
_FEWEST_TO_NAME = 20  # sources in the group that the verdict says pays most


@dataclass(frozen=True, repr=False, kw_only=True)
class ListReport(AuditReport):
    """The audit of a recommender's embeddings, and of its lists."""

    _template: ClassVar = "recommend.html"

    k: int
    lists: ListStudy
    lists_before: ListStudy | None
    baselines: dict[str, ListStudy]
    cost: list[dict[str, Any]] = field(default_factory=list)
    counts: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        figures = super().to_dict() | self.lists.to_dict()
        if self.lists_before is not None:
            figures["before"] |= self.lists_before.to_dict()
        baselines = {name: study.to_dict() for name, study in self.baselines.items()}
        return figures | {"baselines": baselines, "cost": self.cost, "counts": self.counts}

    def _headline(self) -> str:
        parts = super()._headline(), *self._on_lists(), self._on_quality(), self._on_cost()
        return " ".join(filter(None, parts))

    def _on_quality(self) -> str:
        if self.lists.test is None:
            return "No edge was held out, so the quality of the lists is unknown."
        own = self.lists.ndcg
        # A baseline may have been tested on only the first few sources.
        leads = {n: b.ndcg.mean() - own[: len(b.ndcg)].mean() for n, b in self.baselines.items()}
        best = max(leads, key=leads.__getitem__)
        rival, name = self.baselines[best].ndcg, best.replace("_", "-").removesuffix("s")
        text = f"NDCG@{self.k} is {own.mean():.3f}"
        if len(rival) < len(own):
            text += f"; on {len(rival):,} of the sources it is {own[: len(rival)].mean():.3f}"
        relation = "below the" if leads[best] > 0 else "against"
        return f"{text}, {relation} {rival.mean():.3f} of {name} lists."

    def _on_cost(self) -> str:
        rows = [row | {"kept": row["after"] / row["before"]} for row in self.cost if row["before"]]
        if not rows:
            return ""
        text = f"The removal keeps {rows[0]['kept']:.0%} of it"
        if groups := [row for row in rows[1:] if row["sources"] >= _FEWEST_TO_NAME]:
            worst = min(groups, key=lambda row: row["kept"])
            text += f", and least for {worst['attribute']} “{worst['group']}”: {worst['kept']:.0%}"
        return f"{text}."

    def _on_lists(self) -> Iterator[str]:
        for name, auc in self.lists.lists["probe_auc"].items():
            if auc is None:
                yield f"There are too few lists to probe for “{name}”."
            elif auc["low"] > 0.5:
                yield f"The lists reveal “{name}” at AUC {auc['value']:.2f}."
            else:
                yield f"A probe finds no sign of “{name}” in the lists (AUC {auc['value']:.2f})."

    def _list_leaks(self, limit: float) -> list[str]:
        return [
            f"A probe reads “{name}” from the lists at AUC {auc['value']:.3f}."
            for name, auc in self.lists.lists["probe_auc"].items()
            if auc and auc["value"] > limit and auc["low"] > 0.5
        ]

    def _leaks(self, limit: float) -> list[str]:
        return super()._leaks(limit) + self._list_leaks(limit)

    def _objections(self, max_auc: float) -> list[str]:
        unsure = [
            f"There are too few lists to check “{name}” at AUC {max_auc:g}."
            for name, auc in self.lists.lists["probe_auc"].items()
            if auc is None or (auc["value"] > max_auc and auc["low"] <= 0.5)
        ]
        return super()._objections(max_auc) + self._list_leaks(max_auc) + unsure

    def _finding(self) -> Finding | None:
        return "leaks" if self._list_leaks(LIMIT) else super()._finding()

    def _next_step(self) -> str:
        if self._removal and self._list_leaks(LIMIT):
            return "Keep the lists from anyone who must not learn the attribute."
        return self._wording.remedy if self._list_leaks(LIMIT) else super()._next_step()

    def _summary_rows(self) -> Iterator[list[str]]:
        yield from super()._summary_rows()
        columns = [_figures(each, self.k) for each in (self.lists_before, self.lists) if each]
        for name in columns[-1]:
            if name.startswith(("NDCG", "Recall")) or "probe" in name:
                yield [name, *(column.get(name, "n/a").split()[0] for column in columns)]

    def _page_context(self) -> dict[str, Any]:
        own = {"Before": self.lists_before, "After" if self.lists_before else "Model": self.lists}
        studies = own | {_BASELINES[name]: study for name, study in self.baselines.items()}
        columns = {title: _figures(each, self.k) for title, each in studies.items() if each}
        rows = [
            [name, *(column.get(name, "") for column in columns.values())]
            for name in _figures(self.lists, self.k)
        ]
        return {"list_titles": list(columns), "list_rows": rows, "cost": self.cost, "k": self.k}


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
