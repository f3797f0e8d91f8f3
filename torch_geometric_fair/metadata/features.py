"""A table's columns as a model's features, and whether a new table still fits them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtrc

from torch_geometric_fair.io.tables.columns import YES_NO, Column, read_column
from torch_geometric_fair.io.tables.table import Table
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import fold

_MOST_WORDS, _FARTHEST = 50, 5.0
_FEWEST_USES = 10  # a saved word, or a column's mean, must not be about a handful of people
_RESCALING, _RESCALING_OF_FEW = 5, 100  # how far a typical value may move, as a factor


@dataclass(frozen=True)
class Feature:
    """It holds aggregates and common words only, so it may be saved."""

    name: str
    words: list[str] | None = None  # each gets a column, and any other value is all zeros
    centre: float = 0.0
    scale: float = 1.0
    marks_missing: bool = False
    # Models of format 2 and earlier have none of these.
    type: str | None = None
    unit: str = ""
    gaps: float | None = None  # the share of rows that gave no value, or no common word
    typical: float | None = None  # the rough median size of the values that are not 0

    def read(self, table: Table, number: int) -> Column:
        """By the fitted type. It refuses a column that is no longer what it was."""
        kind = "category" if self.words is not None else "any-number"
        kind = self.type if self.type in ("categories", "yes-no") else kind
        kind = "time" if self.type and self.type.startswith("time") else kind
        is_flag = self.words is None and (self.scale, self.typical) == (0.5, 1)
        if is_flag and (flags := read_column(table, number, "yes-no")).strays == 0:
            column = Column("number", (flags.values == "yes").cast(pl.Float64))
        else:
            column = read_column(table, number, kind, self.type)
        if (self.words is None) != (column.is_number or column.is_time):
            raise InputError(f"{table.path}: the model was fitted on “{self.name}” as another type")
        if not table.declared(number) and (change := self._change(column)):
            raise InputError(
                f"{table.path}: “{self.name}” {change}. Correct the column; if it is right as it "
                f"is, pass --column-type {table.key(number)}={column.type}"
            )
        return column

    def encode(self, column: Column) -> np.ndarray:
        """A row for each row of the table, and a last one for a node that has none."""
        if self.words is None:
            return self.scaled(np.append(column.values.to_numpy(), np.nan))
        rows, words = _words_of(column)
        own = (
            [YES_NO.get(word, word) for word in self.words]
            if column.type == "yes-no"
            else self.words
        )
        places = words.replace_strict(own, range(len(own)), default=-1).to_numpy()
        matrix = np.zeros((len(column.values) + 1, len(own)), bool)
        matrix[rows[places >= 0], places[places >= 0]] = True
        return matrix

    def scaled(self, values: np.ndarray) -> np.ndarray:
        scaled = np.nan_to_num((values - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)
        return np.stack([scaled, np.isnan(values)][: 1 + self.marks_missing], axis=1)

    def _change(self, column: Column) -> str | None:
        rows, gaps = len(column.values), _gaps(self, column)
        usual = 0.3 * (self.marks_missing or bool(self.words)) if self.gaps is None else self.gaps
        is_new_word = (
            self.words is not None and rows < _FEWEST_USES and column.values.null_count() == 0
        )
        is_new_word &= column.type != "yes-no"  # which one person may well have
        if (
            gaps > rows * (usual + (1 - usual) / 3)
            and bdtrc(gaps - 1, rows, usual) < 1e-3
            and not is_new_word
        ):
            lost = f"has none of the words {self.words[:5]}" if self.words else "has no number"
            lost = "is empty" if column.values.null_count() - column.strays >= gaps else lost
            return f"{lost} in {gaps:,} of {rows:,} rows, unlike when the model was fitted"
        if self.words is not None or column.is_time or column.values.is_null().all():
            return None
        if column.unit and self.unit and column.unit != self.unit:
            return f"is in {column.unit}, and the model was fitted on {self.unit}"
        values = column.values.drop_nulls().to_numpy()
        sizes, distance = np.abs(values[values != 0]), np.median(np.abs(values - self.centre))
        factor = np.median(sizes) / self.typical if self.typical and len(sizes) else 1.0
        most = _RESCALING if len(sizes) >= 2 * _FEWEST_USES else _RESCALING_OF_FEW
        is_small = factor < 1 / most and (most == _RESCALING or abs(self.centre) > 2 * self.scale)
        if (
            factor > most
            or is_small
            or (distance > _FARTHEST * self.scale and len(values) >= _FEWEST_USES)
        ):
            return (
                f"seems to have another unit: its median is {np.median(values):.3g}, and the "
                f"model was fitted on values round {self.centre:.3g}"
            )
        return None


def feature_of(name: str, column: Column) -> Feature | None:
    """``None`` if it is constant, or has no value that is common enough."""
    if column.is_number or column.is_time:
        found = number_feature(name, column.values.to_numpy())
    else:
        counts = _words_of(column)[1].alias("word").value_counts()
        counts = counts.sort(["count", "word"], descending=[True, False])
        common = counts.filter(pl.col("count").is_between(_FEWEST_USES, len(column.values) - 1))
        found = Feature(name, common["word"][:_MOST_WORDS].to_list()) if len(common) else None
    if found is None:
        return None
    gaps = round(_gaps(found, column) / len(column.values), 2)
    return replace(found, type=column.type, unit=column.unit, gaps=gaps)


def number_feature(name: str, values: np.ndarray) -> Feature | None:
    known = values[~np.isnan(values)]
    distinct, has_missing = np.unique(known), len(known) < len(values)
    if len(distinct) + has_missing < 2 or len(known) < _FEWEST_USES:
        return None
    sizes = np.abs(known[known != 0])
    typical: Any = float(f"{np.median(sizes):.1g}") if len(sizes) >= _FEWEST_USES else None
    # A rare flag, divided by its own spread, would outweigh the other features.
    centre, scale = known.mean(), np.ptp(distinct) / 2 or 1.0
    if len(distinct) > 2:
        tamed = known.clip(*np.quantile(known, [0.01, 0.99]))
        centre, scale = tamed.mean(), tamed.std() or known.std()
    return Feature(name, None, float(centre), float(scale), has_missing, typical=typical)


def _words_of(column: Column) -> tuple[np.ndarray, pl.Series]:
    """Each word with its row. A code is the same word whether or not it ends in .0."""
    table = column.values.alias("word").to_frame().with_row_index()
    if column.type == "categories":
        table = table.filter(pl.col("word").list.len() > 0).explode("word")
    table = table.drop_nulls()
    return table["index"].to_numpy(), fold(table["word"]).str.replace(r"^(\d+)\.0$", "${1}")


def _gaps(feature: Feature, column: Column) -> int:
    if feature.words is None:
        return column.values.null_count()
    return int((~feature.encode(column)[:-1].any(axis=1)).sum())
