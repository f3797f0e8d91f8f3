"""Another system's lists, joined to people's groups, and perhaps to items and test edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from torch_geometric_fair.inputs.graph import node_spec
from torch_geometric_fair.inputs.items import item_groups
from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.header import Clues, HeaderChoice, read_table
from torch_geometric_fair.io.tables.list_table import ListColumns, read_list_table
from torch_geometric_fair.metadata.groups import Groups, groups_of
from torch_geometric_fair.metadata.node_table import NodeTable, NodeTableSpec, read_node_table
from torch_geometric_fair.settings.audit import ListSettings
from torch_geometric_fair.settings.inputs import ListInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.pairs import Pairs, as_pairs

_BYTES_PER_PLACE = 50


@dataclass(frozen=True)
class Listed:
    targets: np.ndarray  # [people, k], the best first, padded with -1
    test: Pairs
    groups: dict[str, Groups]
    target_groups: dict[str, dict[Any, np.ndarray]]
    is_one_sided: bool
    notes: list[str]


def read_lists(inputs: ListInputs, settings: ListSettings, choices: Choices) -> Listed:
    named = inputs.source_column, inputs.target_column, inputs.rank_column, inputs.score_column
    header, clues = (
        HeaderChoice(inputs.table_header, inputs.header),
        Clues(1, (*filter(None, named),)),
    )
    rows, notes = read_list_table(
        read_table(inputs.table, header, clues, choices), ListColumns(*named)
    )
    rows = rows.filter(pl.col("place") < (settings.top or len(rows)))
    people, items = (rows[name].unique().sort() for name in ("source", "target"))
    nodes = read_node_table(node_spec(inputs, None, choices), people, inputs.table)
    is_one_sided = inputs.bipartite is False or (
        inputs.bipartite is None and inputs.items is None and _are_people(items, nodes)
    )
    if is_one_sided:
        notes.append("The lists are taken to suggest people; --bipartite says that they are items.")
        nodes = nodes.about(pl.concat([people, nodes.other_ids, items]).unique(maintain_order=True))
        people = items = nodes.ids
    read = nodes.sensitive()
    groups, notes = {each.name: groups_of(each) for each in read.attributes}, notes + read.notes
    shown = {name: dict(each.members()) for name, each in groups.items() if is_one_sided}
    test = _test(inputs, choices, rows["source"], items, notes) if inputs.test else rows.clear()
    if not is_one_sided:
        items = pl.concat([items, test["target"]]).unique(maintain_order=True)
    if inputs.items:
        spec = NodeTableSpec(inputs.items, inputs.item_group or [], choices=choices)
        table = read_node_table(spec, items, inputs.table)
        table = table.about(items := pl.concat([items, table.other_ids]))
        shown |= {name: item_groups(table, name) for name in spec.sensitive}
        notes += table.notes

    shape = len(people), int(rows["place"].to_numpy().max()) + 1
    check_memory("this audit", _BYTES_PER_PLACE * shape[0] * shape[1], "lower --top")
    targets = np.full(shape, -1)
    targets[positions(rows["source"], people), rows["place"]] = positions(rows["target"], items)
    held = np.stack([positions(test["source"], people), positions(test["target"], items)])
    held = as_pairs(held[:, held[1] >= 0], (len(people), len(items)))
    return Listed(targets, held, groups, shown, is_one_sided, notes)


def _are_people(items: pl.Series, nodes: NodeTable) -> bool:
    """Item 7 need not be person 7, but no item shares a person's name by chance."""
    are_listed = (positions(items, nodes.row_ids.unique()) >= 0).all()
    return bool(are_listed) and not items.str.contains(r"^\d+$").any()


def _test(
    inputs: ListInputs, choices: Choices, people: pl.Series, items: pl.Series, notes: list[str]
) -> pl.DataFrame:
    """The edges of people with a list. A rating of 0 or less is no choice."""
    assert inputs.test is not None
    header = HeaderChoice(inputs.edges_header, inputs.header)
    spec = EdgeListSpec(inputs.test, header, bipartite=True, ratings=True, choices=choices)
    edges = read_edge_list(spec)
    index = edges.index if edges.weight is None else edges.index[:, edges.weight > 0]
    pairs = pl.DataFrame({"source": edges.ids[index[0]], "target": edges.ids[index[1]]})
    listed = pairs.filter(positions(pairs["source"], people.unique()) >= 0)
    if (positions(listed["target"], items) < 0).all():
        raise InputError(
            f"{inputs.test} does not fit the lists: it pairs {edges.source_ids[:3].to_list()} with "
            f"{edges.target_ids[:3].to_list()}, and they pair "
            f"{people[:1].to_list()} with {items[:3].to_list()}"
        )
    notes += edges.notes
    if lost := len(pairs) - len(listed):
        notes.append(f"{lost:,} test edges are of people without a list, and are left out.")
    return listed
