"""A knowledge graph, or questions about one, and the saved model that they go with."""

import warnings
from dataclasses import dataclass
from typing import Any

import polars as pl
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.datasets.knowledge_graph import read_knowledge_graph
from torch_geometric_fair.io.storage.manifest import model_file
from torch_geometric_fair.io.storage.models import given_model
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.triples.facts import read_facts
from torch_geometric_fair.io.triples.labels import read_labels
from torch_geometric_fair.io.triples.reading import COLUMNS, read_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.settings.inputs import KGEInputs, PredictInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import InMemory, Source


@dataclass(frozen=True)
class Trained:
    named: NamedModel
    facts: pl.DataFrame | None  # that it was made from
    notes: list[str]


@dataclass(frozen=True)
class Knowledge:
    graph: KnowledgeGraph
    labels: dict[str, str]
    earlier: Trained | None

    @property
    def notes(self) -> list[str]:
        return self.graph.notes


@dataclass(frozen=True)
class Questions:
    named: NamedModel
    asked: pl.DataFrame
    facts: list[pl.DataFrame]
    labels: dict[str, str]
    notes: list[str]


def read_knowledge(inputs: KGEInputs, _: object, choices: Choices) -> Knowledge:
    earlier = _trained(inputs.from_) if inputs.from_ else None
    graph = _graph(inputs, choices)
    labels = read_labels(inputs.labels or [], [*graph.entities, *graph.relations], choices)
    return Knowledge(graph, labels, earlier)


def read_questions(inputs: PredictInputs, _: object, choices: Choices) -> Questions:
    trained = _trained(inputs.model)
    named, relations = trained.named, pl.Series([*trained.named.relations, "?"])
    read = {
        each: read_triples(each, inputs.header, inputs.columns, relations, choices)
        for each in filter(None, [inputs.queries, *(inputs.known or [])])
    }
    query = [
        ["?" if name is None else name] for name in (inputs.head, inputs.relation, inputs.tail)
    ]
    asked = (
        read[inputs.queries].names if inputs.queries else pl.DataFrame(query, COLUMNS, orient="col")
    )
    facts = [read[each].names for each in inputs.known or []]
    facts += [] if trained.facts is None else [trained.facts.filter("in_training_file")]
    labels = read_labels(inputs.labels or [], [*named.entities, *named.relations], choices)
    notes = [*trained.notes, *(note for file in read.values() for note in file.notes)]
    return Questions(named, asked, facts, labels, notes)


def _trained(source: Source) -> Trained:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as doubts:
        named = given_model(source, "kge")
    notes = [f"Warning: {each.message}." for each in doubts or ()]
    if isinstance(source, InMemory):
        return Trained(named, getattr(source.content, "facts", None), notes)
    return Trained(named, read_facts(model_file(source)), notes)


def _graph(inputs: KGEInputs, choices: Choices) -> KnowledgeGraph:
    splits: Any = inputs.train, inputs.valid, inputs.test
    train, valid, test = (getattr(each, "content", each) for each in splits)
    if isinstance(train, Data) and all(isinstance(each, Data | None) for each in (valid, test)):
        return KnowledgeGraph.from_pyg(train, valid, test)
    if not isinstance(train, KnowledgeGraph | HeteroData):
        return read_knowledge_graph(
            inputs.train, inputs.valid, inputs.test, inputs.header, inputs.columns, choices
        )
    if inputs.valid or inputs.test:
        raise InputError(f"a {type(train).__name__} takes no --valid or --test")
    if isinstance(train, KnowledgeGraph):
        return train
    entities = [f"{kind}:{i}" for kind in train.node_types for i in range(train[kind].num_nodes)]
    relations = [each[1] for each in train.edge_types]
    if len(set(relations)) < len(relations):
        relations = ["__".join(each) for each in train.edge_types]
    flat = train.to_homogeneous(node_attrs=[], edge_attrs=[])
    return KnowledgeGraph.from_pyg(flat, entities=entities, relations=relations)
