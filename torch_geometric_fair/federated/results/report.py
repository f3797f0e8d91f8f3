import math
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from torch_geometric_fair.federated.exchanges.registry import detail_columns
from torch_geometric_fair.federated.protocol.handshake import Handshake
from torch_geometric_fair.federated.results.origin import Split
from torch_geometric_fair.federated.results.owner_result import OwnerResult
from torch_geometric_fair.federated.results.statement import THIS_RUN_ALONE, rounded_up
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.reporting.page import (
    REPORT_FORMAT,
    ShownInNotebooks,
    png_base64,
    render_page,
    save_report,
)

_PARTS = {
    "held": "test facts that a peer holds",
    "marked": "test facts that a peer's sketch marks",
    "others": "other test facts",
}


@dataclass(frozen=True)
class FederationReport(ShownInNotebooks):
    """The result of :meth:`Federation.run`. Print it, save it, or read :meth:`to_dict`."""

    _owners: dict[str, OwnerResult]
    _timeline: list[Handshake]
    _settings: dict[str, Any]
    _origins: dict[str, Split | None] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        results = self._owners.values()
        gains = [result.gain for result in results if result.gain]
        gained, exposed = (
            sum(g.low > 0 for g in gains),
            sum(not r.privacy.protected for r in results),
        )
        if len(results) == 1:
            ((name, result),) = self._owners.items()
            return f"{name} {_outcome(result)}. {result.privacy.headline}"
        words = f"{exposed} sent data without protection."
        if not exposed:
            words = f"The largest ε is {rounded_up(max(r.privacy.epsilon or 0 for r in results))}."
            if any(r.privacy.epsilon and not r.privacy.covers_all_runs for r in results):
                words += f" {THIS_RUN_ALONE}"
        if attack := max(r.privacy.attack_auc or 0 for r in results):
            words += (
                f" An attack on what was sent tells which triples are held at AUC {attack:.3f}."
            )
        return f"{gained} of {len(results)} owners gained measurably. {words}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": REPORT_FORMAT,
            "verdict": self.verdict,
            "owners": {name: asdict(result) for name, result in self._owners.items()},
            "gain_by_origin": dict(self._origins),
            "timeline": [asdict(handshake) for handshake in self._timeline],
            # JSON has no infinity.
            "settings": {k: "inf" if v == math.inf else v for k, v in self._settings.items()},
            "notes": [note for each in self._owners.values() for note in each.notes],
        }

    def for_owner(self, name: str) -> "FederationReport":
        """The part that this owner would know on a machine of its own.

        Args:
            name: The owner's name.
        """
        result = self._owners[name]
        return replace(self, _owners={name: result}, _timeline=result.handshakes, _origins={})

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes ``report.html``, ``report.json`` and ``privacy.html``, the one page for a privacy
        officer. Returns the path of the first.

        Args:
            folder: Where they go.
        """
        figures = self.to_dict()
        page = render_page(
            "federation.html",
            verdict=self.verdict,
            owners=self._owners,
            outcomes={name: _outcome(result) for name, result in self._owners.items()},
            pictures={name: _picture(result) for name, result in self._owners.items()},
            origins=self._origins,
            parts=_PARTS,
            timeline=self._timeline,
            columns=detail_columns(),
            settings=figures["settings"],
            notes=figures["notes"],
        )
        context = {key: figures[key] for key in ("settings", "notes")}
        privacy = render_page("privacy.html", owners=self._owners, **context)
        with staged(Path(folder)) as stage:
            (stage / "privacy.html").write_text(privacy, encoding="utf-8")
            save_report(stage, figures, page)
        return Path(folder) / "report.html"

    def __str__(self) -> str:
        width = max(map(len, ["Test MRR", *self._owners]))
        lines = [f"{'Test MRR':{width}}   alone  federated"]
        for name, result in self._owners.items():
            alone, federated = (
                "-" if each["mrr"] is None else f"{each['mrr']:.3f}"
                for each in (result.alone, result.federated)
            )
            lines.append(f"{name:{width}} {alone:>7} {federated:>10}  {result.privacy.headline}")
            for part, each in (self._origins.get(name) or result.gain_by_mark or {}).items():
                if each["triples"]:
                    figures = f"{each['alone']:7.3f} {each['federated']:10.3f}"
                    lines.append(f"{'':{width}} {figures}  on {each['triples']:,} {_PARTS[part]}")
        return "\n".join([self.verdict, "", *lines])


def _outcome(result: OwnerResult) -> str:
    gain = result.gain
    if gain is None:
        return "has no test triples to measure a gain on"
    if gain.low <= 0 <= gain.high:
        return "scores about as it would have alone"
    return f"{'gained' if gain.value > 0 else 'lost'} {abs(gain.value):.3f} in test MRR"


def _picture(result: OwnerResult) -> str | None:
    if not result.handshakes:
        return None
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
    return png_base64(figure)
