"""The one report: a verdict, sections and notes, as text, as a page and as JSON."""

import html
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Rows, Section, aligned, render

_FORMAT = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What a job or an audit found. ``print`` it for a summary; a notebook shows its page.

    Args:
        title: The page's title.
        sentences: The findings, the most important first.
        advice: What to do next.
        tone: ``'leaks'``, ``'cannot tell'`` or ``'not found'``, which colours the page's top.
        summary: The rows of the table that is printed, with its header.
        sections: The body of the page.
        figures: What :meth:`to_dict` has beside the verdict, the settings and the notes.
        settings: Those of the run.
        notes: What was read, assumed and left out.
        gate: What :meth:`passes` checks.
        further_pages: The sections of other pages that :meth:`save` writes, by file name.
    """

    title: str
    sentences: Sequence[str]
    advice: str = ""
    tone: str | None = None
    summary: Rows = ()
    sections: Sequence[Section] = ()
    figures: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    gate: Gate = field(default_factory=Gate)
    further_pages: dict[str, Sequence[Section]] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        """The worst finding, how strong it is, and what to do next."""
        return " ".join(filter(None, [*self.sentences, self.advice]))

    @property
    def strongest_probe_auc(self) -> float | None:
        """The highest AUC of any probe on any attribute; ``None`` if no classes were probed.

        A probe that scores 0.3 counts as 0.7, since its answers can be turned round.
        Nodes outside ``seen`` have their own, under ``to_dict()['unseen']``.
        """
        return (self.figures.get("leakage") or {}).get("strongest_probe_auc")

    def passes(self, max_auc: float) -> bool:
        """Whether no probe scores over ``max_auc``, overall or for a class, seen or unseen.

        A score below 0.5 counts as its mirror image.
        A small class may be up to 0.1 over, as far as luck explains it. "Cannot tell" does not
        pass. A number has no AUC, and passes only if nothing was found.

        Args:
            max_auc: The highest AUC that is acceptable.
        """
        return not self.gate.objections(max_auc)

    def explain(self, max_auc: float) -> str:
        """Why ``passes(max_auc)`` answers as it does, and which output that answer covers.

        Args:
            max_auc: The highest AUC that is acceptable.
        """
        return self.gate.explain(max_auc)

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``report.json``."""
        run = {"settings": dict(self.settings), "notes": list(self.notes)}
        return {"format": _FORMAT, "verdict": self.verdict, **self.figures, **run}

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes ``report.html`` and ``report.json``, and returns the path of the first.

        Args:
            folder: Where to write them.
        """
        files = {name: render(self, each, False) for name, each in self.further_pages.items()}
        files["report.html"] = render(self, self.sections)
        text = json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        with staged(Path(folder)) as stage:
            for name, content in (files | {"report.json": text + "\n"}).items():
                (stage / name).write_text(content, encoding="utf-8")
        return Path(folder) / "report.html"

    def extended(self, **more: Any) -> Self:
        """A copy with more in some of its lists and dictionaries. New sections come first.

        Args:
            **more: The additions, by the name of the field. ``checks`` are for the gate.
        """
        changes: dict[str, Any] = {"gate": self.gate.with_checks(more.pop("checks", ()))}
        for name, added in more.items():
            own = getattr(self, name)
            first, second = (added, own) if name == "sections" else (own, added)
            changes[name] = own | added if isinstance(own, dict) else [*first, *second]
        return replace(self, **changes)

    def reworded(self, say: Callable[[str], str]) -> Self:
        """A copy whose verdict, notes and gate speak through a function.

        Args:
            say: From a text to the text that takes its place.
        """
        sentences, notes = ([*map(say, each)] for each in (self.sentences, self.notes))
        gate = replace(self.gate, say=say)
        return replace(self, sentences=sentences, advice=say(self.advice), notes=notes, gate=gate)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.verdict, aligned(self.summary)]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.verdict!r})"

    def _repr_html_(self) -> str:
        """In a frame, so that the styles stay apart."""
        page = html.escape(render(self, self.sections))
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{page}"></iframe>'
