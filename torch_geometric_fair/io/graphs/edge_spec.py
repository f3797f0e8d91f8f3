"""What the user said about an edge list."""

from dataclasses import dataclass, field

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.header import HeaderChoice
from torch_geometric_fair.utils.sources import Source


@dataclass(frozen=True)
class EdgeListSpec:
    path: Source
    header: HeaderChoice = field(default_factory=HeaderChoice)
    weight_column: str | None = None
    weighted: bool = True
    source_column: str | None = None
    target_column: str | None = None
    layout: str | None = None  # "pairs", "lists" or "matrix"
    bipartite: bool | None = None
    ratings: bool = False  # a rating serves as a weight, which may be negative, and times are read
    time_column: str | None = None
    takes_weights: bool = True  # whether the job has any use for them
    choices: Choices = field(default_factory=Choices)

    @property
    def named_columns(self) -> tuple[str, ...]:
        return tuple(
            filter(
                None, (self.source_column, self.target_column, self.weight_column, self.time_column)
            )
        )
