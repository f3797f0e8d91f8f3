"""What the table of ``--items`` says about the targets."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import as_shown, read_column, show
from torch_geometric_fair.metadata.features import feature_of
from torch_geometric_fair.metadata.node_table import NodeTable, NodeTableSpec, read_node_table
from torch_geometric_fair.settings.inputs import RecommendInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import fold

_MOST_GROUPS = 200


class Floor(NamedTuple):
    name: str
    members: np.ndarray
    counted: np.ndarray  # the targets of whose exposure it is a share
    share: float


@dataclass(frozen=True)
class Items:
    """Masks and rows are for ``ids``: the targets, and then any that only the table has."""

    ids: pl.Series
    allowed: np.ndarray
    groups: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # by column and value
    floors: list[Floor] = field(default_factory=list)
    features: np.ndarray | None = None  # NaN for a target without a row
    notes: list[str] = field(default_factory=list)


def read_items(inputs: RecommendInputs, ids: pl.Series, rated: int, choices: Choices) -> Items:
    """The first ``rated`` of the ``ids`` have an edge."""
    if inputs.items is None:
        return Items(ids, np.full(len(ids), True))
    floors = [text.rpartition(":") for text in inputs.min_exposure or ()]
    columns = [*(inputs.item_group or ()), *(rule.partition("=")[0] for rule, _, _ in floors)]
    spec = NodeTableSpec(inputs.items, list(dict.fromkeys(columns)), choices=choices)
    table = read_node_table(spec, ids, inputs.edges)
    notes = table.join_notes()
    features = _features(table) if len(ids) > rated or len(table.other_ids) else None
    if features is not None:
        ids = pl.concat([ids, table.other_ids])
        table = table.about(ids)
        features = features[table.rows]

    allowed = np.full(len(ids), not inputs.among)
    for rules, state in ((inputs.among, True), (inputs.exclude, False)):
        for rule in rules or ():
            allowed[_matching(table, rule, may_miss=not state)] = state
    groups = {name: item_groups(table, name) for name in spec.sensitive}
    least = []
    for rule, _, share in floors:
        counted = np.any(list(groups[rule.partition("=")[0]].values()), axis=0)
        members = _matching(table, rule, may_miss=False)
        least.append(Floor(rule, members, counted | members, float(share)))
    return Items(ids, allowed, groups, least, features, [*table.notes, *notes])


def item_groups(table: NodeTable, name: str) -> dict[str, np.ndarray]:
    pairs, labels = table.labels(name, "item group")
    numbers, sizes = np.unique(pairs[:, 1], return_counts=True)
    return {
        labels[each]: np.bincount(pairs[pairs[:, 1] == each, 0], minlength=len(table.ids)) > 0
        for each in np.sort(numbers[np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]])
    }


def _matching(items: NodeTable, rule: str, may_miss: bool) -> np.ndarray:
    name, _, value = rule.partition("=")
    number = items.table.find(name)
    if number == items.id_column:
        rows = np.flatnonzero(items.row_ids == value)
    else:
        column = read_column(items.table, number, "categories")
        cells = column.values.alias("word").to_frame().with_row_index()
        cells = cells.filter(pl.col("word").list.len() > 0).explode("word")
        rows = cells["index"].filter(fold(cells["word"]) == fold(pl.Series([value]))[0]).to_numpy()
        show(items.table, {number: as_shown("item group", column)})
    found = np.isin(np.arange(len(items.ids)), items.node_of_row[rows])
    if not found.any() and not may_miss:
        raise InputError(f"{items.spec.path}: no item has {rule}")
    items.notes.append(f"{found.sum():,} items have {rule}.")
    return found


def _features(items: NodeTable) -> np.ndarray | None:
    """A row for each row of the table, and a last one of NaN."""
    table, parts = items.table, []
    for number in table.content():
        if number == items.id_column or table.declared(number) in ("ignore", "id"):
            continue
        with suppress(InputError):  # a doubtful column is shown as left out
            column = read_column(table, number)
            if column.type != "text" and (feature := feature_of(table.title(number), column)):
                parts.append(feature.encode(column).astype(np.float32))
                show(table, {number: as_shown("feature", column)})
    if not parts:
        return None
    features = np.hstack(parts)
    features[-1] = np.nan
    return features
