"""A table's columns of numbers and words, as a model's features."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from torch_geometric_fair.io.tables.table import MISSING, Table, parse_numbers
from torch_geometric_fair.metadata.attribute_column import fold

_MOST_WORDS, _FARTHEST = 50, 5.0
_FEWEST_USES = 10  # a saved word, or a column's mean, must not be about a handful of people


@dataclass(frozen=True)
class Feature:
    """It holds aggregates and common words only, so it may be saved."""

    name: str
    words: list[str] | None = None  # each gets a column, and any other value is all zeros
    centre: float = 0.0
    scale: float = 1.0
    marks_missing: bool = False

    def encode(self, table: Table, column: int) -> np.ndarray:
        """A row for each row of the table, and a last one for a node that has none."""
        known = _known(table.column(column))
        if self.words is not None:
            text = fold(table.column(column)).set(~known, "").append(pl.Series([""]))
            return np.stack([(text == word).to_numpy() for word in self.words], axis=1)
        return self.scaled(np.append(table.numbers(column, known).to_numpy(), np.nan))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        scaled = np.nan_to_num((values - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)
        return np.stack([scaled, np.isnan(values)][: 1 + self.marks_missing], axis=1)


@dataclass
class FeatureFinder:
    table: Table
    features: dict[int, Feature] = field(default_factory=dict)
    useless: list[int] = field(default_factory=list)

    def add(self, column: int) -> None:
        text, name = self.table.column(column), self.table.title(column)
        known = _known(text)
        numbers = parse_numbers(text.filter(known))
        # Many different numbers with a few words among them are numbers with a mistake.
        is_mostly_numbers = (
            numbers.n_unique() > _MOST_WORDS and numbers.null_count() < len(text) / 10
        )
        if numbers.null_count() == 0 or is_mostly_numbers:
            feature = number_feature(name, self.table.numbers(column, known).to_numpy())
        else:
            feature = _words(name, fold(text.filter(known)), len(text))
        if feature is None:
            self.useless.append(column)
        else:
            self.features[column] = feature


def _known(text: pl.Series) -> pl.Series:
    return ~text.str.to_lowercase().is_in(MISSING)


def number_feature(name: str, values: np.ndarray) -> Feature | None:
    known = values[~np.isnan(values)]
    distinct, has_missing = np.unique(known), len(known) < len(values)
    if len(distinct) + has_missing < 2 or len(known) < _FEWEST_USES:
        return None
    # A rare flag, divided by its own spread, would outweigh the other features.
    if len(distinct) <= 2:
        return Feature(
            name, None, float(known.mean()), float(np.ptp(distinct)) / 2 or 1.0, has_missing
        )
    tamed = known.clip(*np.quantile(known, [0.01, 0.99]))
    return Feature(name, None, float(tamed.mean()), float(tamed.std() or known.std()), has_missing)


def _words(name: str, text: pl.Series, rows: int) -> Feature | None:
    counts = text.alias("word").value_counts().sort(["count", "word"], descending=[True, False])
    common = counts.filter(pl.col("count").is_between(_FEWEST_USES, rows - 1))[:_MOST_WORDS]
    return Feature(name, common["word"].to_list()) if len(common) else None
