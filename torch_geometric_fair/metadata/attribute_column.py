"""A column of a node table as classes or as a number."""

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.io.tables.table import MAX_NUMBER, MISSING, Table, parse_numbers
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.utils.names import fold

_MAX_CODED_CLASSES = 32
_MAX_LISTED = 10


def parse_attribute(
    table: Table, column: int, kind: str, unknown: list[str] | None
) -> tuple[Attribute, list[str]]:
    name, text = table.title(column), table.column(column)
    folded, markers = (
        fold(text),
        fold(pl.Series(MISSING if unknown is None else ["", *unknown])),
    )
    known = ~folded.is_in(markers.implode())
    numbers = parse_numbers(text)
    distinct = numbers.filter(known).drop_nulls().unique()
    all_numbers = numbers.filter(known).is_finite().fill_null(False).all()
    are_codes = len(distinct) <= _MAX_CODED_CLASSES and (distinct == distinct.floor()).all()
    are_codes &= not (distinct.abs() > MAX_NUMBER).any()
    # Fractions or many different numbers, with a stray word among them, are numbers with a mistake.
    categorical = kind == "categorical" or (kind == "auto" and are_codes)

    # Among class codes -1 means unknown, unless it is one of only two classes.
    if categorical and unknown is None and len(distinct) > 2 and (distinct < 0).sum() == 1:
        known &= (numbers != -1).fill_null(True)
    skipped = text.filter(~known & (text != "")).unique(maintain_order=True).to_list()
    notes = [f"“{name}”: {skipped} taken as unknown (--unknown sets this)."] if skipped else []

    if not categorical:
        values = table.numbers(column, known).to_numpy(writable=True)
        return Attribute(torch.from_numpy(values), False, name), notes

    keys = (numbers if all_numbers else folded).filter(known)
    spellings = pl.DataFrame({"key": keys, "text": text.filter(known)})
    classes = spellings.group_by("key").agg(pl.col("text").unique(maintain_order=True)).sort("key")
    for merged in classes["text"].filter(classes["text"].list.len() > 1)[:5]:
        notes.append(f"“{name}”: {merged.to_list()} taken as one class.")
    values = np.full(len(text), np.nan)
    values[known.to_numpy()] = (keys.rank("dense") - 1).to_numpy()
    labels = classes["text"].list.first().to_list()
    return Attribute(torch.from_numpy(values), True, name, labels), notes


def describe(attribute: Attribute) -> str:
    taken_as = "a number"
    if attribute.categorical:
        labels = [attribute.label(value) for value in attribute.distinct.tolist()]
        taken_as = f"{len(labels)} classes{f' {labels}' if len(labels) <= _MAX_LISTED else ''}"
    return (
        f"“{attribute.name}” is taken as {taken_as} (--kind sets this), "
        f"known for {int(attribute.known.sum()):,} of {len(attribute.values):,} nodes."
    )
