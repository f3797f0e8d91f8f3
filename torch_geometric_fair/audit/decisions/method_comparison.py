from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from torch_geometric_fair.audit.decisions.gaps import points
from torch_geometric_fair.audit.decisions.scoring import RULE, Fitted, Judge
from torch_geometric_fair.reporting.charts import trade_off_figure
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.picture import Panel, before_and_after
from torch_geometric_fair.reporting.report import Report

Run = dict[str, dict[str, Any]]

_UTILITY = {"auc": "AUC", "f1": "F1", "balanced_accuracy": "Balanced accuracy"}
_GAPS = {"statistical_parity": "Parity gap", "equal_opportunity": "Opportunity gap"}


def results_of(fitted: dict[str, Fitted], judge: Judge) -> Run:
    return {
        name: {
            "method": next(first for first in fitted if fitted[first] is each),
            "setting": each.setting,
            "epoch": each.epoch,
            "validation": asdict(each.validation),
            "test": judge.on_test(each.probabilities),
        }
        for name, each in fitted.items()
    }


@dataclass(frozen=True, kw_only=True, repr=False)
class MethodComparison(Report):
    """The report of :func:`compare_methods`. ``print`` it for a table, with gaps in points."""

    @property
    def runs(self) -> list[Run]:
        """For each seed and method: the chosen ``setting`` and ``epoch``, the ``validation``
        figures that chose them, and all ``test`` figures, each group's rates among them."""
        return self.figures["runs"]

    @property
    def criterion(self) -> str:
        """The gap that the selection went by."""
        return self.figures["criterion"]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each method, with the test figures' means over the seeds. Each has a ``_std``,
        and each gap the mean ``_chance`` gap of a fair classifier. An undefined one is null."""
        return pl.DataFrame(self.figures["table"])

    def plot(self) -> Figure:
        """Test AUC against the gap, with the gaps that chance gives the plain model shaded."""
        return self.sections[0].data["plot"]()


def comparison_of(runs: list[Run], criterion: str) -> MethodComparison:
    table = [_means(name, [run[name]["test"] for run in runs]) for name in runs[0]]
    keys = "method", criterion, f"{criterion}_std", "auc", "auc_std"
    places = [[row[key] for key in keys] for row in table if row["method"] != "auto"]
    plot = partial(trade_off_figure, places, table[0][f"{criterion}_chance"] or 0, _GAPS[criterion])
    titles = ["Test", *_UTILITY.values(), *(f"{title} (chance)" for title in _GAPS.values())]
    rows = [titles, *([r["method"], *(_cell(r, k) for k in (*_UTILITY, *_GAPS))] for r in table)]
    notes = sorted({note for run in runs for note in run["none"]["test"]["notes"]})
    return MethodComparison(
        title="Fair classifiers compared",
        **_opening({row["method"]: row for row in table}, criterion, len(runs)),
        summary=rows,
        sections=[Section("comparison", {"rows": rows, "plot": plot, "rule": RULE})],
        figures={"criterion": criterion, "rule": RULE, "table": table, "runs": runs},
        settings={"criterion": criterion, "seeds": len(runs)},
        notes=notes,
    )


def _opening(rows: dict[str, Any], criterion: str, seeds: int) -> dict[str, Any]:
    plain, chosen, name = rows["none"], rows.get("auto", rows["none"]), _GAPS[criterion].lower()
    conclusion = f"{len(rows)} classifiers were compared, and the people are too few for a gap."
    if None not in (plain[criterion], chosen[criterion]):
        conclusion = (
            f"The method that validation chose takes the gap between groups from "
            f"{points(plain[criterion])} to {points(chosen[criterion])} percentage points."
        )
    gaps = before_and_after(plain[criterion], chosen[criterion])
    return {
        "sentences": [conclusion],
        "picture": [
            Panel(f"The {name}", "Between the highest and the lowest rate.", gaps, "{:.1%}"),
            auc_panel(plain["auc"], chosen["auc"]),
        ],
        "checked": [
            f"{len(rows)} classifiers were trained alike with each of {seeds} seeds, and measured "
            "on people whom no training or choice had seen."
        ],
        "costs": [f"AUC goes from {plain['auc']:.2f} to {chosen['auc']:.2f}."],
        "limits": ["The figures are for this graph and these attributes alone."],
        "advice": "Choose by validation: picking the best test figure would flatter it.",
    }


def auc_panel(before: float | None, after: float) -> Panel:
    caption = (
        "AUC: the chance that a person with a positive outcome scores above one without. 0.50 is a "
        "guess, and 1 is perfect."
    )
    return Panel("How well the model predicts", caption, before_and_after(before, after), floor=0.5)


def _means(name: str, tests: list[dict[str, Any]]) -> dict[str, Any]:
    row = dict[str, Any](method=name)
    for key in (*_UTILITY, *_GAPS):
        values = pl.Series([test[key] for test in tests], dtype=pl.Float64)
        row |= {key: values.mean(), f"{key}_std": values.std()}
    for key in _GAPS:
        chances = [test["chance"][key]["mean"] for test in tests if test["chance"][key]]
        row[f"{key}_chance"] = float(np.mean(chances)) if chances else None
    return row


def _cell(row: dict[str, Any], key: str) -> str:
    spread, chance = row[f"{key}_std"], row.get(f"{key}_chance")
    if row[key] is None:
        return "undefined"
    form = points if key in _GAPS else "{:.3f}".format
    text = form(row[key]) + ("" if spread is None else f" ± {form(spread)}")
    return text if chance is None else f"{text} ({points(chance)})"
