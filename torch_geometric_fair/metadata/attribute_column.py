"""A column of a node table as classes or as a number."""

from dataclasses import replace

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.io.tables.columns import read_column, stray_note, without_gaps
from torch_geometric_fair.io.tables.table import MAX_NUMBER, Table, parse_numbers
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.utils.names import fold

_MAX_CODED_CLASSES = 32
_MAX_LISTED = 10


def parse_attribute(table: Table, number: int, kind: str) -> tuple[Attribute, list[str]]:
    name, text = table.title(number), table.column(number)
    known, numbers = without_gaps(table, text).is_not_null(), parse_numbers(text)
    distinct = numbers.filter(known).drop_nulls().unique()
    if kind != "categorical":
        column = read_column(table, number, "any-number" if kind == "continuous" else None)
        values = column.values.drop_nulls()
        if column.is_number or column.is_time:
            are_codes = values.n_unique() <= _MAX_CODED_CLASSES and (values % 1 == 0).all()
            are_codes &= not (values.abs() > MAX_NUMBER).any() and not column.strays
            if kind == "continuous" or table.declared(number) or not are_codes:
                found = torch.from_numpy(column.values.to_numpy(writable=True))
                return Attribute(found, False, name), stray_note(table, number, column)

    # Among class codes -1 means unknown, unless it is one of only two classes.
    if "-1" not in table.choices.kept and len(distinct) > 2 and (distinct < 0).sum() == 1:
        known &= (numbers != -1).fill_null(True)
    skipped = text.filter(~known & (text != "")).unique(maintain_order=True).to_list()
    notes = (
        [f"“{name}”: {skipped} taken as unknown; see --unknown and --keep-value."]
        if skipped
        else []
    )
    all_numbers = numbers.filter(known).is_finite().fill_null(False).all()
    keys = (numbers if all_numbers else fold(text)).filter(known)
    spellings = pl.DataFrame({"key": keys, "text": text.filter(known)})
    classes = spellings.group_by("key").agg(pl.col("text").unique(maintain_order=True)).sort("key")
    for merged in classes["text"].filter(classes["text"].list.len() > 1)[:5]:
        notes.append(f"“{name}”: {merged.to_list()} taken as one class.")
    codes = np.full(len(text), np.nan)
    codes[known.to_numpy()] = (keys.rank("dense") - 1).to_numpy()
    labels = classes["text"].list.first().to_list()
    return Attribute(torch.from_numpy(codes), True, name, labels), notes


def spelled_as(attribute: Attribute, fitted: list[str]) -> Attribute:
    """Each class under the fitted name that differs from its own in spelling alone."""
    if attribute.labels is None:
        return attribute
    own, known = (
        fold(pl.Series(each, dtype=pl.String)).str.replace(r"^(-?\d+)[.,]0+$", "${1}")
        for each in (attribute.labels, fitted)
    )
    names = dict(zip(known, fitted, strict=True))
    return replace(attribute, labels=list(map(names.get, own, attribute.labels)))


def describe(attribute: Attribute) -> str:
    taken_as = "a number"
    if attribute.categorical:
        labels = [attribute.label(value) for value in attribute.distinct.tolist()]
        taken_as = f"{len(labels)} classes{f' {labels}' if len(labels) <= _MAX_LISTED else ''}"
    return (
        f"“{attribute.name}” is taken as {taken_as} (--kind sets this), "
        f"known for {int(attribute.known.sum()):,} of {len(attribute.values):,}."
    )
