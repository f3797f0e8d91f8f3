from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from torch_geometric_fair.audit.decisions.scoring import RULE, Judge
from torch_geometric_fair.audit.decisions.trials import Fitted
from torch_geometric_fair.reporting.charts import trade_off_figure
from torch_geometric_fair.reporting.page import Section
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
    """The report of :func:`compare_methods`. ``print`` it for a table, in points."""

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
    points = [[row[key] for key in keys] for row in table if row["method"] != "auto"]
    plot = partial(trade_off_figure, points, table[0][f"{criterion}_chance"] or 0, _GAPS[criterion])
    titles = ["Test", *_UTILITY.values(), *(f"{title} (chance)" for title in _GAPS.values())]
    rows = [titles, *([r["method"], *(_points(r, k) for k in (*_UTILITY, *_GAPS))] for r in table)]
    notes = sorted({note for run in runs for note in run["none"]["test"]["notes"]})
    return MethodComparison(
        title="Fair classifiers compared",
        sentences=[f"{len(table)} classifiers were compared, over {len(runs)} seeds.", *notes],
        summary=rows,
        sections=[Section("comparison", {"rows": rows, "plot": plot, "rule": RULE})],
        figures={"criterion": criterion, "rule": RULE, "table": table, "runs": runs},
        settings={"criterion": criterion, "seeds": len(runs)},
        notes=notes,
    )


def _means(name: str, tests: list[dict[str, Any]]) -> dict[str, Any]:
    row = dict[str, Any](method=name)
    for key in (*_UTILITY, *_GAPS):
        values = pl.Series([test[key] for test in tests], dtype=pl.Float64)
        row |= {key: values.mean(), f"{key}_std": values.std()}
    for key in _GAPS:
        chances = [test["chance"][key]["mean"] for test in tests if test["chance"][key]]
        row[f"{key}_chance"] = float(np.mean(chances)) if chances else None
    return row


def _points(row: dict[str, Any], key: str) -> str:
    spread, chance = row[f"{key}_std"], row.get(f"{key}_chance")
    if row[key] is None:
        return "undefined"
    text = f"{100 * row[key]:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")
    return text if chance is None else f"{text} ({100 * chance:.1f})"
