"""Whether a result passes a limit, and why."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

from torch_geometric_fair.utils.checks import check_fraction

_CLAIMS = {"max_auc": ("every probe", "AUC "), "max_gap": ("the gap", "")}


class Check(Protocol):
    def objection(self, limit: float) -> str | None:
        """Why it does not pass. Too few people to tell is a reason."""

    def leak(self, limit: float) -> str | None:
        """Only what was shown to be over the limit, where no proof says otherwise."""

    def remarks(self, limit: float) -> list[str]:
        """What a reader of a passed gate might else take for a contradiction."""


@dataclass(frozen=True)
class Gate:
    checks: Sequence[Check] = ()
    scope: str = ""  # which output it covers
    promised: float | None = None  # the limit that a removal answers for
    say: Callable[[str], str] = str
    keyword: Literal["max_auc", "max_gap"] = "max_auc"

    def with_checks(self, more: Sequence[Check]) -> Self:
        return replace(self, checks=[*self.checks, *more])

    def objections(self, limit: float) -> list[str]:
        check_fraction(**{self.keyword: limit})
        found = [text for each in self.checks if (text := each.objection(limit))]
        return found if self.checks else ["No sensitive attribute was named."]

    def explain(self, limit: float) -> str:
        claim, unit = _CLAIMS[self.keyword]
        if details := self.objections(limit):
            opening = f"failed: the audit does not show that {claim} is at most {limit:g}."
        else:
            opening = f"passed, at a limit of {unit}{limit:g}."
            details = [remark for each in self.checks for remark in each.remarks(limit)]
        return self.say(" ".join([opening, *details, self.scope]))

    @property
    def failure(self) -> str:
        """What the audit found that the removal should not have left, if anything."""
        limit = self.promised
        leaks = [text for each in self.checks if limit is not None and (text := each.leak(limit))]
        return " ".join([f"the removal left more than AUC {limit:g}.", *leaks]) if leaks else ""
