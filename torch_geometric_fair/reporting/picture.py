"""The bars at the top of a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    value: float
    is_earlier: bool = False  # or a baseline, and so grey


@dataclass(frozen=True)
class Panel:
    title: str
    caption: str
    bars: Sequence[Bar]
    form: str = "{:.2f}"
    floor: float = 0.0  # of the scale, which ends at 1


def before_and_after(before: float | None, after: float | None, whom: str = "") -> list[Bar]:
    if after is None:
        return []
    if before is None:
        return [Bar(whom or "Result", after)]
    labels = (f"{whom}, before", f"{whom}, after") if whom else ("Before", "After")
    return [Bar(labels[0], before, True), Bar(labels[1], after)]
