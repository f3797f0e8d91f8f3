"""A graph and its node table, joined: a row for every node that either of them names."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.decisions.splits import SPLITS
from torch_geometric_fair.datasets.published_graph import simple_edges
from torch_geometric_fair.inputs.features import Features, fitted_features, new_features
from torch_geometric_fair.inputs.graph import edge_spec, node_spec
from torch_geometric_fair.inputs.in_memory import FEATURE, SPLIT
from torch_geometric_fair.inputs.outcomes import places_among, positive_of, read_classes
from torch_geometric_fair.io.graphs.edge_list import EdgeList, read_edge_list
from torch_geometric_fair.io.ids import positions, unified
from torch_geometric_fair.io.storage.models import given_model
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import show
from torch_geometric_fair.metadata.groups import Grouping, Groups
from torch_geometric_fair.metadata.node_table import NodeTable, read_node_table
from torch_geometric_fair.metrics.decisions.labels import positive_last
from torch_geometric_fair.settings.inputs import ClassifyInputs
from torch_geometric_fair.utils.errors import EmptyError, InputError
from torch_geometric_fair.utils.names import fold
from torch_geometric_fair.utils.sources import InMemory

_SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}


@dataclass(frozen=True)
class People:
    ids: pl.Series
    edge_index: Tensor
    features: Features
    groupings: list[Grouping]
    groups: dict[str, Groups]
    labels: Groups | None  # of two classes, the positive one is the second
    masks: list[np.ndarray] | None
    model: Any  # to apply, or None to train one
    notes: list[str]


def read_people(inputs: ClassifyInputs, _: object, choices: Choices) -> People:
    model = given_model(inputs.from_, "classifier") if inputs.from_ else None
    spec = node_spec(inputs, inputs.edges, choices)
    if model:
        _check_can_decide(model, inputs)
        fitted = [each.kind for each in model.groupings]
        kinds = spec.kinds or (fitted if len(fitted) == len(spec.sensitive) else [])
        spec = replace(spec, kinds=kinds, may_be_constant=True)
    graph = _graph(inputs, choices)
    also = [inputs.label] if inputs.label else []
    nodes = read_node_table(spec, graph.ids if graph else None, inputs.edges or spec.path, also)
    notes, edges = [*nodes.table.notes], torch.zeros(2, 0, dtype=torch.long)
    if graph:
        notes = [*graph.notes, *nodes.join_notes()]
        nodes = nodes.about(
            unified(pl.concat([nodes.row_ids, graph.ids])).unique(maintain_order=True)
        )
        edges = simple_edges(positions(graph.ids, nodes.ids)[graph.index], len(nodes.ids))
    nodes, ids = replace(nodes, notes=notes), nodes.ids

    if isinstance(spec.path, InMemory) and spec.path is inputs.edges:  # only PyG's x has features
        others = [name for name in nodes.table.names or [] if not name.startswith(FEATURE)]
        inputs = replace(inputs, ignore=[*(inputs.ignore or []), *others])
        inputs = inputs.with_defaults(split_column=SPLIT if SPLIT in others else None)
    labels = _labels(nodes, inputs.label, inputs.positive, model) if inputs.label else None
    attributes = nodes.sensitive().attributes if spec.sensitive else []
    groupings = list(map(Grouping.of, attributes))
    if model and [each.kind for each in model.groupings] == [each.kind for each in groupings]:
        groupings = model.groupings
    groups = {a.name: grouping(a) for a, grouping in zip(attributes, groupings, strict=True)}
    if model:
        features, masks = fitted_features(nodes, model.features), None
    else:
        assert labels is not None
        masks = _masks(nodes, inputs.split_column) if inputs.split_column else None
        taken = filter(None, [inputs.label, inputs.split_column, *(inputs.ignore or [])])
        features = new_features(nodes, [*taken, *spec.sensitive], labels, groups)
    return People(ids, edges, features, groupings, groups, labels, masks, model, notes)


def _check_can_decide(model: Any, inputs: ClassifyInputs) -> None:
    if not model.features:
        raise InputError(f"{inputs.from_} learned from one graph's structure alone; train it anew")
    if model.equalizer and not inputs.sensitive:
        raise InputError(f"{inputs.from_} equalises its scores by group, so it needs --sensitive")


def _graph(inputs: ClassifyInputs, choices: Choices) -> EdgeList | None:
    """People whom a saved model decides for may come with an empty edge list."""
    with suppress(EmptyError) if inputs.from_ else nullcontext():
        return read_edge_list(edge_spec(inputs, inputs.edges, choices)) if inputs.edges else None
    return None


def _labels(nodes: NodeTable, name: str, named: str | None, model: Any) -> Groups:
    if nodes.table.find(name) in map(nodes.table.find, nodes.spec.sensitive):
        raise InputError("--label and --sensitive name the same column")
    labels = read_classes(nodes, name, "label", model and model.classes)
    if model:
        return places_among(labels, model.classes, name, "the model decides among")
    positive = positive_of(labels.labels, named)
    if len(labels.labels) == 2:
        positive = positive or labels.labels[1]
        nodes.notes.append(f"“{positive}” is the positive class (--positive sets this).")
    return positive_last(labels, positive)


def _masks(nodes: NodeTable, name: str) -> list[np.ndarray]:
    table = nodes.table
    words = fold(table.column(column := table.find(name)))
    parts = words.replace_strict(_SPLIT_WORDS, default=-1)
    is_odd = (parts < 0) & ~words.is_in(["", "unlabelled"])
    table.refuse(is_odd, column, "is not train, val, test or empty")
    show(table, {column: ("split", "category", int((parts < 0).sum()))})
    return [np.append(parts.to_numpy(), -1)[nodes.rows] == part for part in range(len(SPLITS))]
