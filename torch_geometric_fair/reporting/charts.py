"""Line charts for the report. Users' names stay out of them, and go into the page as text."""

import base64
import io
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter


def png_base64(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode("ascii")


def _axes() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def trend_chart(trends: dict[str, list[Any]], label: str) -> Figure:
    """Each trend is its bins."""
    figure, axes = _axes()
    colours = ("#0072b2", "#8a8a8a")
    for (title, bins), colour in zip(reversed(trends.items()), colours, strict=False):
        degrees = [max(part.median_degree, 0.5) for part in bins]
        value, low, high = (
            [getattr(part.score, key) for part in bins] for key in ("value", "low", "high")
        )
        axes.plot(degrees, value, "o-", color=colour, label=title)
        axes.fill_between(degrees, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xscale="log", xlabel="Degree (median of each bin)", ylabel=label)
    axes.set_xticks(
        sorted({round(max(p.median_degree, 1)) for t in trends.values() for p in t[::2]})
    )
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    if len(trends) > 1:
        axes.legend(frameon=False)
    return figure


def curve_chart(points: list[Any]) -> Figure:
    """Each point is λ, the leakage and the utility, and what those two are called."""
    figure, axes = _axes()
    axes.plot([point[1] for point in points], [point[2] for point in points], "o-", color="#0072b2")
    for weight, *place in points:
        axes.annotate(
            f"λ = {weight:g}", (place[0], place[1]), xytext=(5, -11), textcoords="offset points"
        )
    axes.set(xlabel=points[0][3], ylabel=points[0][4])
    axes.margins(0.2)
    return figure


def threshold_chart(thresholds: dict[str, Any]) -> Figure:
    figure, axes = _axes()
    axes.axhspan(0, 100 * thresholds["chance"], color="#dde2e9", label="what chance can give")
    curve = [(each["threshold"], 100 * each["gap"]) for each in thresholds["curve"]]
    axes.plot(*zip(*curve, strict=True), color="#0072b2")
    axes.set(xlabel="Threshold", ylabel="Parity gap (percentage points)", ylim=(0, None))
    figure.legend(loc="outside upper right", frameon=False)
    return figure


def trade_off_figure(points: list[Any], chance: float, gap: str) -> Figure:
    """Each point is a method's name, its gap and that's spread, and its AUC and that's spread."""
    figure, axes = _axes()
    figure.set_figwidth(6)
    axes.axvspan(0, 100 * chance, color="#dde2e9", label="mean gap by chance")
    for (name, *figures), marker in zip(points, cycle("osD^v<>PX*"), strict=False):
        x, across, y, upward = (value or 0 for value in figures)
        x, across = 100 * x, 100 * across
        label = name.replace("$", r"\$")
        axes.errorbar(x, y, upward, across, marker, elinewidth=0.7, label=label, clip_on=x > 0)
    axes.set(xlabel=f"{gap} (percentage points)", ylabel="Test AUC", xlim=(0, None))
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    return figure


def training_curves(epochs: list[dict[str, float]]) -> Figure:
    titles = {"loss": "Training loss", "valid_mrr": "Validation MRR"}
    curves = {key: [(each["epoch"], each[key]) for each in epochs if key in each] for key in titles}
    shown = {key: points for key, points in curves.items() if points}
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = figure.subplots(1, len(shown), squeeze=False)[0]
    for (key, points), axes in zip(shown.items(), panels, strict=True):
        axes.plot(*zip(*points, strict=True), ".-", color="#0072b2")
        if key == "valid_mrr":
            axes.plot(*max(points, key=lambda point: point[1]), "o", color="#e69f00", label="kept")
            axes.legend(frameon=False, loc="lower right")
        axes.set(xlabel="Epoch", title=titles[key])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def handshake_chart(result: Any) -> Figure:
    figure = Figure(figsize=(6.4, 2.8), layout="constrained")
    axes, best = figure.subplots(), [result.starting_valid_mrr]
    for each in result.handshakes:
        best.append(each.after if each.kept and each.after else best[-1])
    axes.plot(best, "o-", color="#0072b2", label="kept")
    dropped = [(i, h.after) for i, h in enumerate(result.handshakes, 1) if h.after and not h.kept]
    if dropped:
        axes.plot(*zip(*dropped, strict=True), "x", color="#c2410c", label="backtracked")
    axes.axhline(result.alone["valid_mrr"] or 0, color="#8a8a8a", linestyle="--", label="alone")
    axes.set(xlabel="Handshake", ylabel="Validation MRR")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right center")
    return figure
