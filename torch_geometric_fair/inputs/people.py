"""A graph and its node table, joined: a row for every node that either of them names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.decisions.splits import SPLITS
from torch_geometric_fair.datasets.published_graph import simple_edges
from torch_geometric_fair.inputs.graph import edge_spec, node_spec
from torch_geometric_fair.inputs.in_memory import FEATURE, SPLIT
from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.storage.models import given_model
from torch_geometric_fair.metadata.features import Feature, FeatureFinder
from torch_geometric_fair.metadata.groups import Groups, groups_of
from torch_geometric_fair.metadata.node_table import NodeTable, read_node_table
from torch_geometric_fair.metrics.decisions.labels import plain_positive, positive_last
from torch_geometric_fair.settings.inputs import ClassifyInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.names import fold
from torch_geometric_fair.utils.sources import InMemory

_BYTES_PER_NODE, _BYTES_PER_EDGE = 2500, 55  # of the trainings
_MOST_CLASSES = 100
_FAVOURABLE = ("good", "approved", "accepted", "granted", "hired", "pass", "passed", "high")
_SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}


@dataclass(frozen=True)
class People:
    nodes: NodeTable
    edge_index: Tensor
    rows: np.ndarray  # each node's row of the table, or -1
    inputs: ClassifyInputs
    model: Any  # to apply, or None to train one

    def groups(self) -> dict[str, Groups]:
        if not self.nodes.spec.sensitive:
            return {}
        return {each.name: groups_of(each) for each in self.nodes.sensitive().attributes}

    def labels(self) -> Groups:
        """Of two classes, the positive one is the second."""
        name, positive, table = str(self.inputs.label), self.inputs.positive, self.nodes.table
        if table.find(name) in map(table.find, self.nodes.spec.sensitive):
            raise InputError("--label and --sensitive name the same column")
        attribute = self.nodes.attribute(name, "categorical")
        labels = groups_of(attribute)
        if len(labels.labels) > _MOST_CLASSES:
            raise InputError(
                f"“{attribute.name}” has {len(labels.labels):,} different values, over the limit "
                f"of {_MOST_CLASSES} classes; cut a number into classes"
            )
        spelled = dict(zip(fold(pl.Series(labels.labels)), labels.labels, strict=True))
        if positive is not None:
            positive = spelled.get(fold(pl.Series([positive]))[0], positive)
        elif len(spelled) == 2:
            favourable = (spelled[word] for word in _FAVOURABLE if word in spelled)
            positive = plain_positive(labels.labels) or next(favourable, labels.labels[1])
        labels = positive_last(labels, positive)
        if positive is not None:
            self.nodes.notes.append(f"“{positive}” is the positive class (--positive sets this).")
        return labels

    def masks(self, name: str) -> list[np.ndarray]:
        table = self.nodes.table
        column = table.find(name)
        words = fold(table.column(column))
        parts = words.replace_strict(_SPLIT_WORDS, default=-1)
        is_odd = (parts < 0) & ~words.is_in(["", "unlabelled"])
        table.refuse(is_odd, column, "is not train, val, test or empty")
        return [np.append(parts.to_numpy(), -1)[self.rows] == part for part in range(len(SPLITS))]

    def find_features(self) -> list[Feature]:
        asked = self.inputs
        without = filter(None, [asked.label, asked.split_column, *(asked.ignore or [])])
        table, finder = self.nodes.table, FeatureFinder(self.nodes.table)
        taken = {self.nodes.id_column, *map(table.find, [*without, *self.nodes.spec.sensitive])}
        for column in table.content():
            if column not in taken:
                finder.add(column)
        if finder.useless:
            self.nodes.notes.append(
                f"Not used, as constant or hardly repeated: {table.listed(finder.useless)}."
            )
        return list(finder.features.values())

    def encode(self, features: list[Feature], trains: bool = False) -> dict[str, np.ndarray]:
        table, found = self.nodes.table, {}
        width = sum(len(each.words or "12") for each in features)
        needed = 40 * len(self.rows) * width
        if trains:
            needed += _BYTES_PER_NODE * len(self.rows) + _BYTES_PER_EDGE * self.edge_index.size(1)
        check_memory("this job", needed, "leave some features out with --ignore")
        for feature in features:
            name = feature.name if table.names else feature.name.removeprefix("column ")
            values = feature.encode(table, column := table.find(name)).astype(np.float32)
            found[feature.name] = values[self.rows]
            differs = (values[:-1] != found[feature.name][self.nodes.node_of_row]).any(axis=1)
            table.refuse(pl.Series(differs), column, "differs from a later row with the same id")
        return found


def read_people(inputs: ClassifyInputs, _: object) -> People:
    model = given_model(inputs.from_, "classifier") if inputs.from_ else None
    spec, graph = node_spec(inputs, inputs.edges), read_edge_list(edge_spec(inputs, inputs.edges))
    nodes = read_node_table(spec, graph.ids, inputs.edges, [inputs.label] if inputs.label else [])
    notes = [*graph.notes, *nodes.join_notes()]
    ids = pl.concat([nodes.row_ids, graph.ids]).unique(maintain_order=True)
    nodes = replace(nodes, ids=ids, node_of_row=positions(nodes.row_ids, ids), notes=notes)
    rows = np.full(len(ids), -1)
    rows[nodes.node_of_row] = np.arange(len(nodes.row_ids))
    if isinstance(spec.path, InMemory) and spec.path is inputs.edges:  # only PyG's x has features
        names = nodes.table.names or []
        others = [name for name in names if not name.startswith(FEATURE)]
        inputs = replace(inputs, ignore=[*(inputs.ignore or []), *others])
        inputs = inputs.with_defaults(split_column=SPLIT if SPLIT in names else None)
    edges = simple_edges(positions(graph.ids, ids)[graph.index], len(ids))
    return People(nodes, edges, rows, inputs, model)


def as_x(columns: dict[str, np.ndarray]) -> Tensor:
    return torch.from_numpy(np.hstack(list(columns.values())))
