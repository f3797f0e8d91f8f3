from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from torch_geometric.data import Data

from torch_geometric_fair.io.ids import positions, unified
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.triples.openke import read_openke
from torch_geometric_fair.io.triples.reading import read_triples
from torch_geometric_fair.metadata.relation_classes import classes_of
from torch_geometric_fair.settings.kge import HOLDOUT
from torch_geometric_fair.utils.checks import check_at_least, check_fraction
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import nearest, spellings
from torch_geometric_fair.utils.sources import InMemory
from torch_geometric_fair.utils.triples import as_triples, with_reverses

File = str | PathLike[str] | InMemory

_vocabularies = WeakTensorKeyDictionary()


def vocabulary_of(triples: Tensor) -> tuple[Sequence[str], Sequence[str]] | None:
    """The entities and relations of the graph that handed out this very tensor."""
    return _vocabularies.get(triples)


def _source(file: File) -> Any:
    return file if isinstance(file, InMemory) else Path(file)


def _no_triples() -> Tensor:
    return torch.empty(0, 3, dtype=torch.long)


@dataclass(eq=False, repr=False)
class KnowledgeGraph:
    """Named entities and relations, with training, validation and test triples.

    Args:
        entities: The name of each entity.
        relations: The name of each relation.
        train: ``[num_triples, 3]``: the numbers of the head, the relation and the tail.
        valid: Likewise.
        test: Likewise.
        notes: What a reader skipped or assumed, in words.
    """

    entities: Sequence[str]
    relations: Sequence[str]
    train: Tensor
    valid: Tensor = field(default_factory=_no_triples)
    test: Tensor = field(default_factory=_no_triples)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for split in ("train", "valid", "test"):
            checked = as_triples(split, getattr(self, split), self.num_nodes, self.num_relations)
            setattr(self, split, self._own(checked[:]))
        if len(self.train) == 0:
            raise InputError("the graph is empty: it has no training triples")
        for names in (self.entities, self.relations):
            if len(set(names)) < len(names):
                raise InputError(f"the name {Counter(names).most_common(1)[0][0]!r} comes twice")

    def _own(self, triples: Tensor) -> Tensor:
        _vocabularies[triples] = self.entities, self.relations
        return triples

    @classmethod
    def from_files(
        cls,
        train: File,
        valid: File | None = None,
        test: File | None = None,
        *,
        header: bool | None = None,
        columns: Sequence[str | int | None] | None = None,
        encoding: str | None = None,
    ) -> "KnowledgeGraph":
        """Reads tables, N-Triples or Turtle files, or one OpenKE folder.

        Args:
            train: The training triples, or the folder.
            valid: The validation triples.
            test: The test triples.
            header: Whether the tables have a header. By default that is found out.
            columns: The tables' columns of the head, the relation and the tail, each by name or
                by number from 1. By default they are the ones named so, or the only three.
            encoding: That of the tables, if it is not UTF-8.
        """
        return read_knowledge_graph(train, valid, test, header, columns, Choices(encoding))

    @classmethod
    def from_pyg(
        cls,
        train: Data,
        valid: Data | None = None,
        test: Data | None = None,
        *,
        entities: Sequence[str] | None = None,
        relations: Sequence[str] | None = None,
    ) -> "KnowledgeGraph":
        """Takes a graph for each split (``FB15k_237``), or one with masks (``WordNet18RR``).

        PyG's objects hold no names, so by default a name is the number as text.

        Args:
            train: The training triples, as ``edge_index`` and ``edge_type``, or all with masks.
            valid: The validation triples.
            test: The test triples.
            entities: The name of each entity.
            relations: The name of each relation.
        """
        splits = [
            _no_triples() if data is None else _pyg_triples(data) for data in (train, valid, test)
        ]
        if valid is None and test is None and "train_mask" in train:
            masks = (train.get(f"{name}_mask") for name in ("train", "val", "test"))
            splits = [_no_triples() if mask is None else splits[0][mask] for mask in masks]
        num_nodes = max(data.num_nodes for data in (train, valid, test) if data is not None)
        num_relations = max(
            (int(split[:, 1].max()) + 1 for split in splits if len(split)), default=0
        )
        return KnowledgeGraph(
            list(map(str, range(num_nodes))) if entities is None else entities,
            list(map(str, range(num_relations))) if relations is None else relations,
            splits[0],
            splits[1],
            splits[2],
        )

    @property
    def num_nodes(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @property
    def triples(self) -> Tensor:
        """Those of all splits."""
        return self._own(torch.cat([self.train, self.valid, self.test]))

    def encode(self, triples: str | PathLike[str] | Sequence[Sequence[str]]) -> Tensor:
        """The numbers of further triples, given as a file or as (head, relation, tail) names.

        Args:
            triples: The file, or the names.
        """
        if isinstance(triples, str | PathLike):
            names = read_triples(Path(triples)).names
        else:
            names = pl.DataFrame(list(triples), dict.fromkeys("hrt", pl.String), orient="row")
        columns = []
        for column, known in zip(
            names, (self.entities, self.relations, self.entities), strict=True
        ):
            columns.append(positions(column, pl.Series(known)))
            if (columns[-1] < 0).any():
                raise InputError(f"the graph has no {column[int(columns[-1].argmin())]!r}")
        return self._own(torch.from_numpy(np.stack(columns, axis=1)))

    def split(
        self, valid: float = HOLDOUT, test: float = HOLDOUT, *, seed: int = 0
    ) -> "KnowledgeGraph":
        """A graph in which these shares of the training triples have moved to the other splits.

        Repeated training triples are merged first. Every entity and relation keeps a training
        triple, so a sparse graph may give up fewer than were asked for. A triple moves together
        with any that lead back from its tail to its head, since those would give it away.

        Args:
            valid: The share for validation.
            test: The share for the test.
            seed: The seed of the choice.
        """
        check_fraction(**{"valid": valid, "test": test, "valid + test": valid + test})
        check_at_least(0, seed=seed)
        distinct = pl.DataFrame(self.train.numpy()).unique().sort(pl.all()).to_numpy()
        triples = np.random.default_rng(seed).permutation(distinct)
        uses = triples + np.array([0, self.num_nodes, 0])
        groups = with_reverses(triples, self.num_nodes)
        needed = groups[np.unique(uses, return_index=True)[1] // 3]
        spare = np.flatnonzero(~np.isin(groups, needed))
        spare = spare[np.argsort(-groups[spare], kind="stable")]
        count = round((valid + test) * len(triples))
        held = spare[:count][~np.isin(groups[spare[:count]], groups[spare[count:]])]
        alone = spare[count:][np.bincount(groups)[groups[spare[count:]]] == 1]
        held = np.concatenate([held, alone[: count - len(held)]])  # in place of a group cut in two
        to_valid, to_test = np.split(held, [round(len(held) * valid / (valid + test or 1))])
        return replace(
            self,
            train=torch.from_numpy(np.delete(triples, held, axis=0)),
            valid=torch.cat([self.valid, torch.from_numpy(triples[to_valid])]),
            test=torch.cat([self.test, torch.from_numpy(triples[to_test])]),
        )

    def take_attribute(self, relation: str) -> tuple["KnowledgeGraph", Tensor, list[str]]:
        """Turns a relation, such as gender, into metadata, and removes it from all splits.

        Returns the graph without it, each entity's class, and the classes' names. An entity with
        no such triple, or with several different tails, is unknown (-1). Entities keep their
        numbers; later relations move down. Other spellings of the relation, such as ``Gender``,
        count as the same, and so do those of a class. A tail such as ``unknown`` is no class.

        Args:
            relation: The relation's name.
        """
        self._pairs(relation)  # refuses an unknown name
        numbers, triples = torch.tensor(spellings(relation, self.relations)), self.triples
        values, classes = classes_of(
            triples[torch.isin(triples[:, 1], numbers), ::2], self.entities
        )
        stays = ~torch.isin(torch.arange(self.num_relations), numbers)

        def without(triples: Tensor) -> Tensor:
            kept = triples[stays[triples[:, 1]]]
            kept[:, 1] = (stays.cumsum(0) - 1)[kept[:, 1]]
            return kept

        graph = replace(
            self,
            relations=list(compress(self.relations, stays)),
            train=without(self.train),
            valid=without(self.valid),
            test=without(self.test),
        )
        return graph, values.clamp(min=-1), classes

    def answers(self, relation: str) -> tuple[Tensor, list[str]]:
        """A boolean matrix of each entity's tails in a relation, in any split, and their names.

        Args:
            relation: The relation's name.
        """
        pairs = self._pairs(relation)
        tails, columns = pairs[:, 1].unique(return_inverse=True)
        matrix = torch.zeros(self.num_nodes, len(tails), dtype=torch.bool)
        matrix[pairs[:, 0], columns] = True
        return matrix, [self.entities[tail] for tail in tails.tolist()]

    def _pairs(self, relation: str) -> Tensor:
        if relation not in self.relations:
            hint = nearest(relation, self.relations)
            raise InputError(f"the graph has no relation {relation!r}{hint}")
        number, triples = self.relations.index(relation), self.triples
        return triples[triples[:, 1] == number, ::2].unique(dim=0)

    def has_unseen_entity(self, triples: Tensor) -> Tensor:
        """Marks the triples whose head or tail is in no training triple.

        Args:
            triples: ``[num_triples, 3]``, in this graph's numbering.
        """
        return ~torch.isin(triples[:, ::2], self.train[:, ::2].unique()).all(dim=1)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(entities={self.num_nodes}, relations={self.num_relations}, "
            f"train={len(self.train)}, valid={len(self.valid)}, test={len(self.test)})"
        )


def _pyg_triples(data: Data) -> Tensor:
    if "edge_index" not in data or "edge_type" not in data:
        raise InputError("a knowledge graph needs edge_index and edge_type")
    return torch.stack([data.edge_index[0], data.edge_type, data.edge_index[1]], dim=1)


def read_knowledge_graph(
    train: File,
    valid: File | None,
    test: File | None,
    header: bool | None,
    columns: Sequence[str | int | None] | None,
    choices: Choices,
) -> KnowledgeGraph:
    if not isinstance(train, InMemory) and Path(train).is_dir():
        if valid or test:
            raise InputError(f"{train} is an OpenKE folder, which has its own splits")
        entities, relations, numbered = read_openke(Path(train))
        first, second, third = map(torch.from_numpy, numbered)
        note = (
            f"{Path(train).name}: {len(first):,} training, {len(second):,} validation and "
            f"{len(third):,} test triples, with {len(entities):,} entities and "
            f"{len(relations):,} relations."
        )
        return KnowledgeGraph(entities, relations, first, second, third, [note])

    if columns is not None and (isinstance(columns, str) or len(columns) != 3):
        raise InputError(f"columns must be the head's, the relation's and the tail's: {columns}")
    wanted = [None if name is None else str(name) for name in columns or [None] * 3]
    files = {train: read_triples(_source(train), header, wanted, None, choices)}
    for path in filter(None, (valid, test)):
        files[path] = read_triples(_source(path), header, wanted, files[train].names["relation"])
    for path, file in files.items():
        if file.names.is_empty():
            literals = f", only {file.literals:,} with a literal" if file.literals else ""
            raise InputError(f"{path} has no triples{literals}")
    parts = [
        files[path].names if path else files[train].names.clear() for path in (train, valid, test)
    ]
    head, relation, tail = pl.concat(parts).get_columns()
    entity_names = unified(pl.concat([head, tail])).unique().sort()
    relation_names = unified(relation).unique().sort()
    numbers = (
        positions(head, entity_names),
        positions(relation, relation_names),
        positions(tail, entity_names),
    )
    splits = torch.from_numpy(np.stack(numbers, axis=1)).split([len(part) for part in parts])
    notes = [
        note for path, file in files.items() for note in (*file.notes, file.describe(_source(path)))
    ]
    return KnowledgeGraph(
        entity_names.to_list(), relation_names.to_list(), splits[0], splits[1], splits[2], notes
    )
