from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.page import REPORT_FORMAT, render_page, save_report
from torch_geometric_fair.audit.study import Study


@dataclass(frozen=True, repr=False)
class AuditReport:
    """What :func:`audit_embeddings` found. ``print`` it for a summary."""

    _study: Study
    _before: Study | None = None
    _settings: dict[str, Any] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        """The worst finding, as a sentence."""
        return verdict.headline(self._study)

    @property
    def strongest_probe_auc(self) -> float | None:
        """The highest AUC of any probe on any attribute; ``None`` if no classes were probed."""
        return self._study.strongest(categorical=True)

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``report.json``."""
        return {
            "format": REPORT_FORMAT,
            "verdict": self.verdict,
            **self._study.to_dict(),
            "before": self._before.to_dict() if self._before else None,
            "settings": dict(self._settings),
            "notes": list(self._notes),
        }

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes ``report.html`` and ``report.json``, and returns the path of the first."""
        page = render_page(
            "audit.html",
            headline=self.verdict,
            explanations=[verdict.explanation(study) for study in self._study.attributes],
            study=self._study,
            columns=self._columns(),
            summary=list(self._summary_rows()),
            probe_names=verdict.PROBE_NAMES,
            settings=self._settings,
            notes=self._notes,
        )
        return save_report(folder, self.to_dict(), page)

    def _columns(self) -> dict[str, Study]:
        if self._before is None:
            return {"Result": self._study}
        return {"Before": self._before, "After": self._study}

    def _summary_rows(self) -> Iterator[list[str]]:
        columns = [dict(_figures(study)) for study in self._columns().values()]
        for name in columns[-1]:
            yield [name, *(column.get(name, "n/a") for column in columns)]

    def __str__(self) -> str:
        rows = [["", *self._columns()], *self._summary_rows()]
        width = max(len(row[0]) for row in rows)
        lines = [row[0].ljust(width) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows]
        return "\n".join([self.verdict, "", *lines])

    def __repr__(self) -> str:
        return f"AuditReport({self.verdict!r})"


def _figures(study: Study) -> Iterator[tuple[str, str]]:
    if study.relative_leakage is not None:
        yield "Linear leakage ‖MᵀW‖ / (‖M‖ ‖W‖)", f"{study.relative_leakage:.2g}"
    for attribute in study.attributes:
        if attribute.strongest:
            unit = f"{'AUC' if attribute.is_categorical else 'R²'}, chance {attribute.chance:g}"
            for name, score in (
                ("linear", attribute.probes[0]),
                ("strongest", attribute.strongest),
            ):
                yield f"{attribute.name}: {name} probe ({unit})", f"{score.headline.value:.3f}"
    if study.utility:
        edges = "held-out edges" if study.utility.held_out else "given edges"
        if study.utility.link_auc:
            yield f"Utility: link AUC on {edges}", f"{study.utility.link_auc.value:.3f}"
        for name, auc in study.utility.link_auc_within.items():
            if auc:
                yield f"Utility: link AUC within one {name}", f"{auc.value:.3f}"
