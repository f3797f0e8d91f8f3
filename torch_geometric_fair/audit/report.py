from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from torch_geometric_fair.audit import gate, verdict
from torch_geometric_fair.audit.leakage.attribute_study import Finding
from torch_geometric_fair.audit.leanings import Leaning
from torch_geometric_fair.audit.stand_ins import StandIns
from torch_geometric_fair.audit.study import Comparison, Study, worst_finding
from torch_geometric_fair.audit.summary import cost_in_words, leakage_figures, utility_figures
from torch_geometric_fair.metrics.degree_trend import Trend
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.reporting.charts import curve_chart, trend_chart
from torch_geometric_fair.reporting.page import (
    REPORT_FORMAT,
    ShownInNotebooks,
    render_page,
    save_report,
)
from torch_geometric_fair.utils.checks import check_fraction


@dataclass(frozen=True, repr=False)
class AuditReport(ShownInNotebooks):
    """What an audit found. ``print`` it for a summary."""

    _template: ClassVar = "audit.html"

    _study: Study
    _before: Study | None = None
    _settings: dict[str, Any] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)
    _unseen: Comparison | None = None  # the same, for nodes that the debiasing did not see
    _unseen_count: bool = True  # whether the embeddings include such nodes
    _wording: verdict.Wording = field(default_factory=verdict.Wording)
    _curve: dict[float, Study] = field(default_factory=dict)
    _leanings: list[Leaning] = field(default_factory=list)
    _stand_ins: StandIns | None = None  # for the nodes whose value is unknown
    _removal: Removal | None = None  # as it was done, if it answers for its result

    @property
    def verdict(self) -> str:
        """The worst finding, how strong it is, and what to do next."""
        return " ".join(filter(None, (self._headline(), self._next_step())))

    @property
    def strongest_probe_auc(self) -> float | None:
        """The highest AUC of any probe on any attribute; ``None`` if no classes were probed.

        A probe that scores 0.3 counts as 0.7, since its answers can be turned round.
        Nodes outside ``seen`` have their own, under ``to_dict()['unseen']``.
        """
        return self._study.strongest(categorical=True)

    def passes(self, max_auc: float) -> bool:
        """Whether no probe scores over ``max_auc``, overall or for a class, seen or unseen.

        A score below 0.5 counts as its mirror image.
        A small class may be up to 0.1 over, as far as luck explains it. "Cannot tell" does not
        pass. A number has no AUC, and passes only if nothing was found.

        Args:
            max_auc: The highest AUC that is acceptable.
        """
        return not self._objections(max_auc)

    def explain(self, max_auc: float) -> str:
        """Why ``passes(max_auc)`` answers as it does, and which output that answer covers.

        Args:
            max_auc: The highest AUC that is acceptable.
        """
        if objections := self._objections(max_auc):
            opening = f"failed: the audit does not show that every probe is at most {max_auc:g}."
            return " ".join([opening, *objections, self._scope()])
        attributes = (each for study in self._gated().values() for each in study.attributes)
        remarks = [remark for each in attributes for remark in gate.remarks(each, max_auc)]
        return " ".join([f"passed, at a limit of AUC {max_auc:g}.", *remarks, self._scope()])

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``report.json``."""
        return {
            "format": REPORT_FORMAT,
            "verdict": self.verdict,
            **Comparison(self._study, self._before).to_dict(),
            "unseen": self._unseen.to_dict() if self._unseen else None,
            "unknown": self._stand_ins.to_dict() if self._stand_ins else None,
            "removal": self._removal.to_dict() if self._removal else None,
            "curve": [{"lambda": weight, **s.to_dict()} for weight, s in self._curve.items()],
            "leanings": [asdict(leaning) for leaning in self._leanings],
            "settings": dict(self._settings),
            "notes": list(self._notes),
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes ``report.html`` and ``report.json``, and returns the path of the first.

        Args:
            folder: Where to write them.
        """
        columns = self._columns()
        popularity = {
            t: s.utility.popularity
            for t, s in columns.items()
            if s.utility and s.utility.popularity and s.utility.popularity.bins
        }
        is_ranking = bool(self._study.utility and self._study.utility.ranking)
        page = render_page(
            self._template,
            **self._page_context(),
            headline=self._headline(),
            next_step=self._next_step(),
            finding=self._finding(),
            explanations=[verdict.explanation(study) for study in self._study.attributes],
            study=self._study,
            columns=columns,
            unseen=self._unseen.columns if self._unseen else None,
            stand_ins=self._stand_ins,
            summary=list(self._summary_rows()),
            degree_charts=[self._degree_chart(i) for i in range(len(self._study.attributes))],
            popularity=popularity,
            popularity_chart=popularity
            and _trend_chart(
                popularity, "MRR as an answer" if is_ranking else "Link AUC of a node"
            ),
            curve=self._curve_table(),
            curve_chart=self._curve_chart(),
            leanings=self._leanings,
            probe_names=verdict.PROBE_NAMES,
            settings=self._settings,
            notes=self._notes,
        )
        return save_report(folder, self.to_dict(), page)

    def _page_context(self) -> dict[str, Any]:
        return {}

    def _finding(self) -> Finding | None:
        return worst_finding(each for study in self._gated().values() for each in study.attributes)

    def _gated(self) -> dict[str, Study]:
        studies = {"": self._study}
        if self._unseen and self._unseen_count:
            studies["On unseen nodes: "] = self._unseen.after
        if self._stand_ins:
            studies["On the stand-ins for unknown values: "] = self._stand_ins.studies.after
        return studies

    def _unproved(self) -> dict[str, Study]:
        """The proof covers known classes. It says nothing within a bin, or beyond what is given."""
        if not (self._removal and self._removal.is_provable):
            return self._gated()
        rest = [each for each in self._study.attributes if each.given or not each.is_categorical]
        return self._gated() | {"": replace(self._study, attributes=rest)}

    def _leaks(self, limit: float) -> list[str]:
        return [
            f"{prefix}{leak}"
            for prefix, study in self._unproved().items()
            for attribute in study.attributes
            if (leak := gate.leak(attribute, limit))
        ]

    def _failure(self) -> str:
        """What the audit found that the removal should not have left, if anything."""
        if self._removal is None or not (leaks := self._leaks(self._removal.limit)):
            return ""
        opening = f"failed: the removal left more than AUC {self._removal.limit:g}."
        return " ".join([opening, *leaks, "The files were written; do not pass them on."])

    def _objections(self, max_auc: float) -> list[str]:
        check_fraction(max_auc=max_auc)
        if not self._study.attributes:
            return ["No sensitive attribute was named."]
        return [
            f"{prefix}{objection}"
            for prefix, study in self._gated().items()
            for attribute in study.attributes
            if (objection := gate.objection(attribute, max_auc))
        ]

    def _scope(self) -> str:
        outside = self._unseen.after if self._unseen and not self._unseen_count else None
        return gate.scope(self._study, self._unchecked(), outside, self._wording)

    def _unchecked(self) -> int:
        """The nodes with an unknown value, if no study stands for them."""
        if self._stand_ins or not self._wording.are_all_people:
            return 0
        others = self._unseen.after.attributes if self._unseen and self._unseen_count else []
        known = {each.name: each.known_rows for each in others}
        rows, attributes = self._study.shape[0], self._study.attributes
        return max((rows - a.known_rows - known.get(a.name, 0) for a in attributes), default=0)

    def _headline(self) -> str:
        parts = [verdict.headline(self._study)]
        if self._removal and self._removal.is_provable:
            parts += verdict.on_proof(self._removal.reason, self._study)
            parts += [cost_in_words(self._before, self._study)] if self._before else []
        if self._stand_ins:
            parts.append(verdict.on_unknown(self._stand_ins.nodes, self._stand_ins.studies.after))
        elif self._unchecked() and self._study.finding == "not found":
            parts.append(verdict.on_unknown(self._unchecked(), None))
        if self._unseen:
            remover = None if self._unseen_count else self._wording.remover
            parts.append(verdict.on_unseen(self._unseen.after, remover))
        return " ".join(filter(None, parts))

    def _next_step(self) -> str:
        return verdict.next_step(self._unproved(), self._wording)

    def _columns(self) -> dict[str, Study]:
        return Comparison(self._study, self._before).columns

    def _summary_rows(self) -> Iterator[list[str]]:
        studies = self._columns().values()
        yield from _side_by_side([leakage_figures(study) for study in studies])
        stand_ins = self._stand_ins.studies if self._stand_ins else None
        for whom, others in (("value hidden", stand_ins), ("unseen nodes", self._unseen)):
            if others:
                yield from _side_by_side(
                    [leakage_figures(s, whom) for s in others.columns.values()]
                )
        yield from _side_by_side([utility_figures(study) for study in studies])

    def _degree_chart(self, number: int) -> str | None:
        trends = {
            title: study.attributes[number].by_degree for title, study in self._columns().items()
        }
        found = {title: trend for title, trend in trends.items() if trend and trend.bins}
        return _trend_chart(found, "Balanced accuracy") if found else None

    def _curve_table(self) -> list[list[str]]:
        columns = [leakage_figures(s) | utility_figures(s) for s in self._curve.values()]
        return (
            [["λ", *(f"{weight:g}" for weight in self._curve)], *_side_by_side(columns)]
            if columns
            else []
        )

    def _curve_chart(self) -> str | None:
        points, labels = [], ("", "")
        for weight, study in self._curve.items():
            auc, utility = study.strongest(categorical=True), utility_figures(study)
            leakage = study.strongest(categorical=False) if auc is None else auc
            if leakage is not None and utility:
                name, value = next(iter(utility.items()))
                labels = f"Strongest probe's {'R²' if auc is None else 'AUC'}", name
                points.append((weight, leakage, value))
        return curve_chart(points, *labels) if points else None

    def __str__(self) -> str:
        rows = [["", *self._columns()], *self._summary_rows()]
        width = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(width) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows]
        return "\n".join([self.verdict, "", *lines])

    def __repr__(self) -> str:
        return f"AuditReport({self.verdict!r})"


def _trend_chart(trends: dict[str, Trend], label: str) -> str:
    return trend_chart({title: asdict(trend)["bins"] for title, trend in trends.items()}, label)


def _side_by_side(columns: list[dict[str, float]]) -> Iterator[list[str]]:
    for name in columns[-1]:
        yield [name, *(f"{column[name]:.3f}" if name in column else "n/a" for column in columns)]
