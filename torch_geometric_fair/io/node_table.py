"""Sensitive attributes from a table with a row for each node."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.io.edge_list import positions
from torch_geometric_fair.io.table import MISSING, HeaderChoice, Table, parse_numbers, read_table
from torch_geometric_fair.utils.attributes import Attribute, check_some_vary
from torch_geometric_fair.utils.errors import InputError

_MAX_CODED_CLASSES = 32
_MAX_LISTED = 10


@dataclass(frozen=True)
class NodeTableSpec:
    path: Path
    sensitive: list[str]
    kinds: list[str] = field(default_factory=list)  # none, one for all, or one for each
    id_column: str | None = None
    unknown: list[str] | None = None  # replaces the usual markers of a missing value
    header: HeaderChoice = field(default_factory=HeaderChoice)


@dataclass(frozen=True)
class NodeAttributes:
    attributes: list[Attribute]  # with a row for each of the ids that were asked for
    other_ids: pl.Series  # in the table, but not asked for
    notes: list[str]


def read_node_attributes(spec: NodeTableSpec, ids: pl.Series, holder: Path) -> NodeAttributes:
    """``ids`` are the nodes of the file ``holder``."""
    wanted = (*spec.sensitive, *filter(None, [spec.id_column]))
    table = read_table(spec.path, spec.header, wanted=wanted, known_ids=ids)
    id_column = 0 if spec.id_column is None else table.find(spec.id_column)
    columns = [table.find(name) for name in spec.sensitive]
    if id_column in columns:
        raise InputError(
            f"{spec.path}: {table.title(id_column)} holds the node ids, so it cannot be sensitive; "
            "columns count from 1, and --id-column names another id column"
        )
    if len(set(columns)) < len(columns):
        raise InputError("--sensitive names the same column twice")
    if len(spec.kinds) not in (0, 1, len(columns)):
        raise InputError("give --kind once, or once for each --sensitive")
    kinds = (spec.kinds or ["auto"]) * len(columns)

    (table_ids,) = table.ids(id_column)
    node_of_row = positions(table_ids, ids)
    matched = node_of_row >= 0
    if not matched.any():
        raise InputError(
            f"{spec.path}: no id in {table.title(id_column)} matches a node of {holder}; the table "
            f"has {table_ids[:3].to_list()} and the nodes are {ids[:3].to_list()} "
            "(--id-column names another column)"
        )

    attributes, notes = [], []
    for column, kind in zip(columns, kinds, strict=False):
        attribute, remarks = _parse_column(table, column, kind, spec.unknown)
        _check_repeats(table, table_ids, column, attribute)
        values = np.full(len(ids), np.nan)
        values[node_of_row[matched]] = attribute.values.numpy()[matched]
        attribute = replace(attribute, values=torch.from_numpy(values))
        check_some_vary([replace(attribute, name=f"{spec.path}: {attribute.name}")])
        attributes.append(attribute)
        notes += [_describe(attribute), *remarks]

    absent = ids.filter(~ids.is_in(table_ids.implode()))
    if len(absent):
        notes.append(
            f"{len(absent):,} of {len(ids):,} nodes have no row in {spec.path.name}; "
            "their attribute is unknown."
        )
    return NodeAttributes(attributes, table_ids.filter(~matched).unique(maintain_order=True), notes)


def _parse_column(
    table: Table, column: int, kind: str, unknown: list[str] | None
) -> tuple[Attribute, list[str]]:
    name, text = table.title(column), table.cells.to_series(column)
    folded, markers = (
        _folded(text),
        _folded(pl.Series(MISSING if unknown is None else ["", *unknown])),
    )
    known = ~folded.is_in(markers.implode())
    numbers = parse_numbers(text)
    distinct = numbers.filter(known).drop_nulls().unique()
    all_numbers = numbers.filter(known).is_finite().fill_null(False).all()
    are_codes = len(distinct) <= _MAX_CODED_CLASSES and (distinct == distinct.floor()).all()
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


def _folded(text: pl.Series) -> pl.Series:
    """Without spaces and invisible marks. By way of capitals, so that ß is ss."""
    plain = text.str.normalize("NFKC").str.replace_all(r"[\s\p{Cc}\p{Cf}]", "")
    return plain.str.to_uppercase().str.to_lowercase()


def _check_repeats(table: Table, ids: pl.Series, column: int, attribute: Attribute) -> None:
    rows = pl.DataFrame({"id": ids, "value": attribute.values.numpy()})
    differs = rows.select(pl.col("value") != pl.col("value").first().over("id")).to_series()
    table.refuse(differs, column, "differs from an earlier row with the same id")


def _describe(attribute: Attribute) -> str:
    taken_as = "a number"
    if attribute.categorical:
        labels = [attribute.label(value) for value in attribute.distinct.tolist()]
        taken_as = f"{len(labels)} classes{f' {labels}' if len(labels) <= _MAX_LISTED else ''}"
    return (
        f"“{attribute.name}” is taken as {taken_as} (--kind sets this), "
        f"known for {int(attribute.known.sum()):,} of {len(attribute.values):,} nodes."
    )
