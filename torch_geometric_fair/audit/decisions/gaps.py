"""One comparison of groups' decisions: its finding, its words and its gate."""

from dataclasses import dataclass
from typing import Any

from torch_geometric_fair.reporting.picture import Bar

NAMES = {"statistical_parity": "parity gap", "equal_opportunity": "opportunity gap"}
_RATES = {"statistical_parity": "selection_rate", "equal_opportunity": "true_positive_rate"}
# A gap under the first is negligible. Rates are nearly the same if they are within the second,
# and the interval of their gap reaches no further than the third beyond it.
_NEGLIGIBLE, _NEAR, _WIDEST = 0.02, 0.05, 0.15
_MOST_BARS, _FOUR_FIFTHS = 8, 0.8


@dataclass(frozen=True)
class Gaps:
    figures: dict[str, Any]  # of a study, for one attribute or for their intersections
    criterion: str = "statistical_parity"
    threshold: float | None = None  # if the decisions were made from scores by us
    covers_thresholds: bool = False  # as it must, if nobody said which one is in use

    @property
    def gap(self) -> float | None:
        return self.figures[self.criterion]

    @property
    def interval(self) -> tuple[float, float]:
        return self.figures["intervals"][self.criterion] or (0.0, 1.0)

    @property
    def finding(self) -> str:
        low, high = self.interval
        if self.gap is None:
            return "cannot tell"
        if low > 0 and self.gap >= _NEGLIGIBLE:
            return "differs"
        return "not found" if self.gap <= _NEAR and high - self.gap <= _WIDEST else "cannot tell"

    @property
    def severity(self) -> tuple[int, float]:
        return ("not found", "cannot tell", "differs").index(self.finding), self.interval[0]

    def rates(self, kind: str | None = None) -> dict[str, Any]:
        """Each group's, for the class that is compared."""
        found = {n: g[kind or _RATES[self.criterion]] for n, g in self.figures["groups"].items()}
        shown = self.figures["compared_class"]
        return {n: each[shown] if isinstance(each, dict) else each for n, each in found.items()}

    def bars(self, suffix: str = "", is_earlier: bool = False) -> dict[str, Bar]:
        """With many groups, those at the two ends."""
        rates = self._ranked()
        ends = {*rates[: _MOST_BARS // 2], *rates[-_MOST_BARS // 2 :]}
        return {name: Bar(name + suffix, rate, is_earlier) for name, rate in sorted(ends)}

    @property
    def decision(self) -> str:
        if self.threshold is not None:
            return f"a score of {self.threshold:g} or more"
        return f"the decision “{self.figures['compared_class']}”"

    @property
    def conclusion(self) -> str:
        name, rates = f"“{self.figures['attribute']}”", self._ranked()
        if self.gap is None or len(rates) < 2:
            return (
                f"The audit cannot tell whether decisions differ by {name}: that takes two groups "
                f"of at least ten people{' with a positive outcome' * self._is_among_positives}."
            )
        (lower, low), (higher, high) = rates[0], rates[-1]
        among = " among people with a positive outcome" * self._is_among_positives
        if self.finding == "differs":
            return (
                f"Decisions differ by {name}{among}: {low:.0%} of “{lower}” get {self.decision}, "
                f"against {high:.0%} of “{higher}”."
            )
        both = f"({low:.0%} of “{lower}”, and {high:.0%} of “{higher}”)"
        if self.finding == "not found":
            return (
                f"The groups of {name} get {self.decision} at nearly the same rate{among} {both}."
            )
        return (
            f"The audit cannot tell whether decisions differ by {name}{among}: the people are too "
            f"few to judge the rates of {self.decision} {both}."
        )

    def sentences(self) -> list[str]:
        found, parts = self.figures, []
        if self.gap is not None:
            size = sum(each["size"] for each in found["groups"].values())
            low, high = map(points, self.interval)
            text = f"The {NAMES[self.criterion]} is {points(self.gap)} percentage points."
            if self.finding == "differs":
                parts.append(f"{text} Allowing for chance, it lies between {low} and {high}.")
            else:
                parts.append(
                    f"{text} With {size:,} people, one of up to {high} could go unnoticed."
                )
        if (ratio := found["impact_ratio"]) is not None and not self._is_among_positives:
            side = "under" if ratio < _FOUR_FIFTHS else "not under"
            parts.append(
                f"The lowest rate is {ratio:.2f} of the highest, which is {side} the four-fifths "
                "(0.80) rule of thumb."
            )
        every = found.get("thresholds")
        if every and every["largest_gap"] > max(every["chance"], (self.gap or 0) + _NEAR):
            parts.append(
                f"Over all thresholds, the parity gap is largest at a score of {every['at']:g}: "
                f"{points(every['largest_gap'])} points."
            )
        if (odds := found["intervals"]["equalized_odds"]) and odds[0] > 0:
            parts.append(
                "Mistakes fall unevenly: among people with the same outcome, the groups' rates "
                f"differ by up to {points(found['equalized_odds'])} points."
            )
        return parts

    def on_tiny_groups(self) -> list[str]:
        small, hidden = self.figures["small_groups"], self.figures["hidden_groups"]
        # A small group makes many small intersections, so of several attributes few are named.
        most = 2 if self.figures["by_attribute"] else _MOST_BARS
        names = [f"“{name}”" for name in (*small, *hidden["names"])][:most]
        if rest := len(small) + hidden["count"] - len(names):
            names.append(f"{rest:,}{' more' if names else ' groups'}")
        parts = [f"Too small to compare, and left out of the gap: {', '.join(names)}."] * bool(
            names
        )
        return parts + [
            f"Still, “{name}” stands out beyond chance: {each['selection_rate']:.0%} of its "
            f"{each['size']} people get {self.decision}."
            for name, each in small.items()
            if each["stands_out"]
        ]

    def objection(self, limit: float) -> str | None:
        if leak := self.leak(limit):
            return leak
        name = f"“{self.figures['attribute']}”"
        if self.gap is None:
            return self.conclusion
        if self.gap > limit or self.interval[1] - self.gap > limit:
            low, high = self.interval
            return (
                f"It cannot tell for {name}: the gap is {self.gap:.3f}, and with so few people the "
                f"true one may lie anywhere from {low:.3f} to {high:.3f}."
            )
        return None

    def leak(self, limit: float) -> str | None:
        name, every = f"“{self.figures['attribute']}”", self.figures.get("thresholds")
        if self.gap is not None and self.gap > limit and self.interval[0] > 0:
            return f"The {NAMES[self.criterion]} of {name} is {self.gap:.3f}."
        if self.covers_thresholds and every and every["largest_gap"] > max(limit, every["chance"]):
            return (
                f"At a score of {every['at']:g}, the gap of {name} is {every['largest_gap']:.3f}; "
                "name the threshold that is in use with --threshold."
            )
        return None

    def remarks(self, limit: float) -> list[str]:
        gap = f"{self.gap:.3f}, and the true one may be up to {self.interval[1]:.3f}"
        return [f"The gap of “{self.figures['attribute']}” is {gap}.", *self.on_tiny_groups()]

    @property
    def _is_among_positives(self) -> bool:
        return self.criterion == "equal_opportunity"

    def _ranked(self) -> list[tuple[str, float]]:
        known = ((name, rate) for name, rate in self.rates().items() if rate is not None)
        return sorted(known, key=lambda each: each[1])


def points(share: float) -> str:
    return f"{100 * share:.1f}"
