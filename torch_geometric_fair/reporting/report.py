"""The one report: a verdict, sections and notes, as text, as a page and as JSON."""

import datetime
import html
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from torch_geometric_fair import __version__
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.reporting.page import Rows, Section, aligned, render
from torch_geometric_fair.reporting.picture import Panel
from torch_geometric_fair.utils.errors import InputError

_FORMAT = 1


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What a job or an audit found. ``print`` it for a summary; a notebook shows its page.

    Args:
        title: The page's title.
        sentences: The conclusion in one sentence, and then the other findings.
        picture: The bars under the conclusion.
        checked: What was checked, in plain words.
        costs: What the result cost, and whom.
        limits: What the report does not cover.
        advice: What to do next.
        tone: ``'leaks'``, ``'cannot tell'`` or ``'not found'``, which colours the page's top.
        summary: The rows of the table that is printed, with its header.
        sections: The body of the page.
        figures: What :meth:`to_dict` has beside the verdict, the settings and the notes.
        settings: Those of the run.
        notes: What was read, assumed and left out.
        gate: What :meth:`passes` checks.
        further_pages: The sections of other pages that :meth:`save` writes, by file name.
        checksums: Those of the files that were read and written.
        date: The day on which it was made.
    """

    title: str
    sentences: Sequence[str]
    picture: Sequence[Panel] = ()
    checked: Sequence[str] = ()
    costs: Sequence[str] = ()
    limits: Sequence[str] = ()
    advice: str = ""
    tone: str | None = None
    summary: Rows = ()
    sections: Sequence[Section] = ()
    figures: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    gate: Gate = field(default_factory=Gate)
    further_pages: dict[str, Sequence[Section]] = field(default_factory=dict)
    checksums: Sequence[dict[str, str]] = ()
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())

    @property
    def verdict(self) -> str:
        """The worst finding, how strong it is, what it cost, and what to do next."""
        return " ".join(filter(None, [*self.sentences, *self.costs, self.advice]))

    @property
    def strongest_probe_auc(self) -> float | None:
        """The highest AUC of any probe on any attribute; ``None`` if no classes were probed.

        A probe that scores 0.3 counts as 0.7, since its answers can be turned round.
        Nodes outside ``seen`` have their own, under ``to_dict()['unseen']``.
        """
        return (self.figures.get("leakage") or {}).get("strongest_probe_auc")

    def passes(self, max_auc: float | None = None, *, max_gap: float | None = None) -> bool:
        """Whether the result is within a limit. "Cannot tell" does not pass.

        A probe's score below 0.5 counts as its mirror image. A small class may be up to 0.1 over,
        as far as chance explains it. A number has no AUC, and passes only if nothing was found.

        Args:
            max_auc: For embeddings and lists, the highest AUC that a probe may have, overall or
                for a class, seen or unseen.
            max_gap: For decisions, the largest gap between groups, from 0 to 1.
        """
        return not self.gate.objections(self._limit(max_auc=max_auc, max_gap=max_gap))

    def explain(self, max_auc: float | None = None, *, max_gap: float | None = None) -> str:
        """Why :meth:`passes` answers as it does, and which output that answer covers.

        Args:
            max_auc: The highest AUC that is acceptable.
            max_gap: The largest gap that is acceptable.
        """
        return self.gate.explain(self._limit(max_auc=max_auc, max_gap=max_gap))

    def _limit(self, **limits: float | None) -> float:
        limit = limits.pop(self.gate.keyword)
        if limit is None or any(each is not None for each in limits.values()):
            raise InputError(f"the gate of this report takes {self.gate.keyword}=, and no other")
        return limit

    def to_dict(self) -> dict[str, Any]:
        """The contents of ``report.json``."""
        run = {"date": self.date, "version": __version__, "checksums": list(self.checksums)}
        rest = {"settings": dict(self.settings), "notes": list(self.notes), "run": run}
        words = {"verdict": self.verdict, "not_covered": list(self.limits)}
        return {"format": _FORMAT, **words, **self.figures, **rest}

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
        names = "sentences", "checked", "costs", "limits", "notes"
        texts: Any = {name: [*map(say, getattr(self, name))] for name in names}
        return replace(self, **texts, advice=say(self.advice), gate=replace(self.gate, say=say))

    def __str__(self) -> str:
        lines = filter(None, [*self.sentences, *self.costs, self.advice])
        table = aligned(self.summary) if len(self.summary) > 1 else ""  # or a bare header
        return "\n\n".join(filter(None, ["\n".join(lines), table]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.verdict!r})"

    def _repr_html_(self) -> str:
        """In a frame, so that the styles stay apart."""
        page = html.escape(render(self, self.sections))
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{page}"></iframe>'
