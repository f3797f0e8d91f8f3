"""The studies of one audit, and the report that they make."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from torch_geometric_fair.audit import opening, verdict
from torch_geometric_fair.audit.gate import AttributeCheck, scope
from torch_geometric_fair.audit.leanings import Leaning
from torch_geometric_fair.audit.stand_ins import StandIns
from torch_geometric_fair.audit.study import Comparison, Study, worst_finding
from torch_geometric_fair.audit.summary import (
    leakage_figures,
    side_by_side,
    utility_figures,
)
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT

_KEEP_INPUTS = "Keep the inputs to yourself, and do not choose among runs: the proof needs both."


@dataclass(frozen=True)
class Findings:
    main: Comparison
    wording: verdict.Wording = field(default_factory=verdict.Wording)
    removal: Removal | None = None  # as it was done, if it answers for its result
    stand_ins: StandIns | None = None  # for the nodes whose value is unknown
    unseen: Comparison | None = None  # for nodes that the debiasing did not see
    holds_unseen: bool = True  # whether the embeddings include such nodes
    curve: dict[float, Study] = field(default_factory=dict)
    leanings: list[Leaning] = field(default_factory=list)

    def report(self, settings: dict[str, Any], notes: Sequence[str]) -> Report:
        checks = self._checks()
        outside = self.unseen.after if self.unseen and not self.holds_unseen else None
        covered = scope(self.main.after, self._unchecked(), outside, self.wording)
        unproved = [(each.prefix, each.study) for each in checks if not each.is_proved]
        curve = [leakage_figures(study) | utility_figures(study) for study in self.curve.values()]
        shown = {"found": self, "curve": side_by_side(curve), "points": self._curve_points()}
        hidden = self.stand_ins and self.stand_ins.studies
        others = {"Value unknown": hidden, "New people": self.unseen}
        return Report(
            title="Audit of embeddings",
            sentences=self._sentences(),
            picture=opening.panels(self.main, {k: each for k, each in others.items() if each}),
            checked=opening.checked(self.main),
            costs=opening.costs(self.main),
            limits=self._limits(),
            advice=verdict.next_step(unproved, self.wording) or _KEEP_INPUTS * bool(checks),
            tone=worst_finding(each.study for each in checks),
            summary=self._summary(),
            sections=[Section("audit", shown | {"verdict": verdict, "utility": self._utility()})],
            figures={
                **self.main.to_dict(),
                "unseen": self.unseen and self.unseen.to_dict(),
                "unknown": self.stand_ins and self.stand_ins.to_dict(),
                "removal": self.removal and self.removal.to_dict(),
                "curve": [{"lambda": weight, **s.to_dict()} for weight, s in self.curve.items()],
                "leanings": list(map(asdict, self.leanings)),
            },
            settings=settings,
            notes=notes,
            gate=Gate(checks, covered, self.removal.limit if self.removal else None),
        )

    def _checks(self) -> list[AttributeCheck]:
        """The proof covers known classes. It says nothing within a bin, or beyond what is given."""
        has_proof = bool(self.removal and self.removal.is_provable)
        checks = [
            AttributeCheck(each, is_proved=has_proof and each.is_categorical and not each.given)
            for each in self.main.after.attributes
        ]
        others = {
            "On new people: ": self.holds_unseen and self.unseen,
            "On the stand-ins for unknown values: ": self.stand_ins and self.stand_ins.studies,
        }
        for prefix, other in others.items():
            checks += (
                [AttributeCheck(each, prefix) for each in other.after.attributes] if other else []
            )
        return checks

    def _unchecked(self) -> int:
        """The nodes with an unknown value, if no study stands for them."""
        if self.stand_ins or not self.wording.are_all_people:
            return 0
        others = self.unseen.after.attributes if self.unseen and self.holds_unseen else []
        known, study = {each.name: each.known_rows for each in others}, self.main.after
        rest = (study.shape[0] - a.known_rows - known.get(a.name, 0) for a in study.attributes)
        return max(rest, default=0)

    def _sentences(self) -> list[str]:
        study, before = self.main.after, self.main.before
        parts = verdict.headline(study, before)
        if not any(AttributeCheck(each).leak(LIMIT) for each in study.attributes):
            parts[:0] = self._on_the_others(study.finding == "leaks")
        if self.removal and self.removal.is_provable:
            parts += verdict.on_proof(self.removal.reason, study)
        if self.stand_ins:
            parts.append(verdict.on_unknown(self.stand_ins.nodes, self.stand_ins.studies.after))
        elif self._unchecked() and study.finding == "not found":
            parts.append(verdict.on_unknown(self._unchecked(), None))
        if self.unseen:
            remover = None if self.holds_unseen else self.wording.remover
            parts.append(verdict.on_unseen(self.unseen.after, remover))
        return list(filter(None, parts))

    def _on_the_others(self, is_slight: bool) -> list[str]:
        """The conclusion, where further people fare worse than the audited ones."""
        others = {
            "whose value was not given": self.stand_ins and self.stand_ins.studies,
            "whom the removal never saw": self.holds_unseen and self.unseen,
        }
        return [
            f"These embeddings reveal “{each.name}” for people {whom}."
            for whom, other in others.items()
            for each in (other.after.attributes if other else [])
            if (AttributeCheck(each).leak(LIMIT) if is_slight else each.finding == "leaks")
        ][:1]

    def _limits(self) -> list[str]:
        if self.main.after.finding is None:
            return ["The embeddings may reveal anything that the graph does."]
        limits = ["No other attribute was checked, and nothing here hides the links themselves."]
        if not (self.removal and self.removal.is_provable):
            limits.append("A test that nobody has tried may read more than these do.")
        if self.main.after.utility is None and self.wording.needs_utility:
            limits.append(
                "Usefulness was not measured, and useless embeddings leak nothing either."
            )
        return [*limits, "Hiding an attribute does not by itself make decisions equal."]

    def _utility(self) -> list[list[str]]:
        rows = side_by_side([*map(utility_figures, self.main.columns.values())])
        named = [[name.removeprefix("Utility: "), *cells] for name, *cells in rows]
        return [["", *self.main.columns], *named] if rows else []

    def _summary(self) -> list[list[str]]:
        studies = self.main.columns.values()
        rows = [["", *self.main.columns], *side_by_side([*map(leakage_figures, studies)])]
        hidden = self.stand_ins.studies if self.stand_ins else None
        for whom, others in (("value hidden", hidden), ("new people", self.unseen)):
            if others:
                rows += side_by_side([leakage_figures(s, whom) for s in others.columns.values()])
        return rows + side_by_side([*map(utility_figures, studies)])

    def _curve_points(self) -> list[tuple[float, float, float, str, str]]:
        """λ, the leakage and the utility, and what those two are called."""
        points = []
        for weight, study in self.curve.items():
            auc, utility = study.strongest(categorical=True), utility_figures(study)
            leakage = study.strongest(categorical=False) if auc is None else auc
            if leakage is not None and utility:
                name, value = next(iter(utility.items()))
                unit = "R²" if auc is None else "AUC"
                points.append((weight, leakage, value, f"Strongest probe's {unit}", name))
        return points
