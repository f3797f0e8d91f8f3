"""What the user said about all tables, and what the readers made of each column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torch_geometric_fair.utils.sources import Source

LEFT_OUT = "left out"


class Use(NamedTuple):
    table: str
    column: str
    role: str
    type: str
    gaps: int | None


@dataclass(frozen=True)
class Choices:
    encoding: str | None = None
    types: dict[str, str] = field(default_factory=dict)  # by a column's name, number or FILE:NUMBER
    main: Source | None = None  # the table that a bare number means
    unknown: Sequence[str] = ()  # further words for a gap
    kept: Sequence[str] = ()  # usual words for a gap that are values here
    uses: dict[tuple[Source, int], Use] = field(default_factory=dict)  # which the readers fill in
    found: set[str] = field(default_factory=set)  # those of ``types`` that some table has
