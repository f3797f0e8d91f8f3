"""Embeddings, joined by their ids to a node table and perhaps to edges."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.utility import Links, LinksToItems
from torch_geometric_fair.inputs.graph import edge_spec, node_spec
from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.ids import counted, positions
from torch_geometric_fair.io.storage.models import given_model
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.embedding_table import EmbeddingsSpec
from torch_geometric_fair.io.tables.header import HeaderChoice
from torch_geometric_fair.io.vectors.embeddings import read_embeddings
from torch_geometric_fair.metadata.node_table import NodeTable, NodeTableSpec, read_node_table
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.inputs import ApplyInputs, AuditInputs, FilterInputs
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source

_MAX_LABELS = 100


@dataclass(frozen=True)
class Vectors:
    name: str
    ids: pl.Series
    x: Tensor
    auditor: Auditor
    notes: list[str]
    before: Tensor | None = None
    remover: Any = None


def read_vectors(
    inputs: FilterInputs | ApplyInputs, settings: AuditSettings, choices: Choices
) -> Vectors:
    remover = given_model(inputs.remover, "remover") if isinstance(inputs, ApplyInputs) else None
    nodes = node_spec(inputs, inputs.edges, choices) if inputs.sensitive else None
    if nodes and remover:
        fitted = remover.fitted_kinds if len(remover.fitted_kinds) == len(nodes.sensitive) else []
        nodes = replace(nodes, kinds=nodes.kinds or fitted, may_be_constant=True)
    spec = EmbeddingsSpec(
        inputs.embeddings,
        HeaderChoice(inputs.embeddings_header, inputs.header),
        inputs.embeddings_id_column,
        inputs.vector_column or [],
        nodes.row_ids if nodes else inputs.row_ids,
        choices,
        isinstance(inputs, AuditInputs),
    )
    path, vectors = spec.path, read_embeddings(spec)
    x, notes = torch.from_numpy(vectors.matrix), [*vectors.notes]
    if nodes is None:
        ids = counted(len(x)) if vectors.ids is None else vectors.ids
        return Vectors(path.name, ids, x, Auditor([], settings.seed), notes, remover=remover)

    table = read_node_table(nodes, vectors.ids, path, inputs.task or [])
    if vectors.ids is None:
        notes.append(_in_order(path, len(x), table.ids, nodes.path))
    elif vectors.row_number_column is not None and len(table.other_ids):
        raise InputError(
            f"{path} has no ids but its row numbers, and {nodes.path} has others, such "
            f"as {table.other_ids[0]!r:.80}; if the numbers are ids, pass "
            f"--embeddings-id-column {vectors.row_number_column}"
        )
    read = table.sensitive()
    auditor = Auditor(read.attributes, settings.seed, max_rows=settings.max_rows, given=read.given)
    auditor.task = _task(table, inputs.task) if inputs.task else None
    notes += [*table.join_notes(), *table.notes]
    if inputs.edges is not None:
        items = None
        if inputs.item_embeddings is not None:
            items = _items(inputs.item_embeddings, spec, nodes, x.size(1), notes)
        auditor.links = _links(
            edge_spec(inputs, inputs.edges, choices), path, table.ids, items, notes
        )
    before = None
    if isinstance(inputs, AuditInputs) and inputs.before is not None:
        before = _alike(replace(spec, path=inputs.before), table, path, notes)
    return Vectors(path.name, table.ids, x, auditor, notes, before, remover)


def _alike(spec: EmbeddingsSpec, table: NodeTable, main: Source, notes: list[str]) -> Tensor:
    """Other embeddings of the same nodes, in their order."""
    path, vectors = spec.path, read_embeddings(spec)
    notes += vectors.notes
    own_ids = vectors.ids
    if own_ids is None:
        own_ids = table.row_ids.unique(maintain_order=True)
        notes.append(_in_order(path, len(vectors.matrix), own_ids, table.spec.path))
    rows = positions(table.ids, own_ids)
    if (rows < 0).any():
        raise InputError(f"{path} has no embedding for {table.ids[int(rows.argmin())]!r}")
    if extra := len(own_ids) - len(table.ids):
        notes.append(f"{extra:,} ids of {path.name} are not in {main.name}.")
    return torch.from_numpy(vectors.matrix[rows])


def _links(
    spec: Any,
    main: Source,
    ids: pl.Series,
    items: tuple[pl.Series, Tensor] | None,
    notes: list[str],
) -> Links:
    edges = read_edge_list(spec)
    places = positions(edges.ids, ids)
    if items:
        targets = positions(edges.target_ids, items[0])
        places[edges.num_sources :] = np.where(targets < 0, -1, targets + len(ids))
    elif spec.bipartite and (
        edges.ids.is_duplicated().any() or (places[edges.num_sources :] < 0).all()
    ):
        raise InputError("--bipartite needs --item-embeddings, with the vectors of the targets")
    index = places[edges.index]
    usable = (index >= 0).all(axis=0)
    if not usable.any():
        raise InputError(
            f"{spec.path}: no edge joins two ids of {main}; the edges have "
            f"{edges.ids[:3].to_list()} and the embeddings {ids[:3].to_list()}"
        )
    embedded = len(ids) + (len(items[1]) if items else 0)
    notes += edges.notes
    notes.append(
        f"{spec.path.name}: {(places < 0).sum():,} ids have no embedding, so "
        f"{(~usable).sum():,} edges were left out; "
        f"{embedded - np.count_nonzero(np.bincount(index[:, usable].ravel())):,} embeddings "
        "have no edge."
    )
    index = index[:, usable]
    return LinksToItems(index, None, items=items[1]) if items else Links(index, None)


def _items(
    path: Source, main: EmbeddingsSpec, nodes: NodeTableSpec, dim: int, notes: list[str]
) -> tuple[pl.Series, Tensor]:
    items = read_embeddings(EmbeddingsSpec(path, main.header, choices=main.choices))
    if items.ids is None and not nodes.row_ids:
        raise InputError(f"{path} has no ids; give it some, or pass --row-ids")
    if items.matrix.shape[1] != dim:
        raise InputError(f"{path} has {items.matrix.shape[1]} dimensions, and {main.path} {dim}")
    notes += items.notes
    numbers = counted(len(items.matrix), nodes.first_row_id or 0)
    return numbers if items.ids is None else items.ids, torch.from_numpy(items.matrix)


def _in_order(path: Source, rows: int, ids: pl.Series, table: Source) -> str:
    if rows != len(ids):
        raise InputError(
            f"{path} has no ids, so its {rows:,} rows must follow those of {table}, which "
            f"has {len(ids):,} ids (--row-ids serves a table that has none)"
        )
    return f"{path.name} has no ids, so its rows are taken in the order of {table.name}."


def _task(table: NodeTable, names: list[str]) -> tuple[Tensor, Tensor]:
    """The nodes that have a label in every column, and the commonest labels of each column."""
    columns = [torch.from_numpy(table.labels(name, "task")[0]) for name in names]
    known = [pairs[:, 0].bincount(minlength=len(table.ids)) > 0 for pairs in columns]
    is_labelled, matrices = torch.stack(known).all(dim=0), []
    for pairs in columns:
        nodes, labels = pairs[is_labelled[pairs[:, 0]]].T
        _, labels, sizes = labels.unique(return_inverse=True, return_counts=True)
        ranks = sizes.argsort(descending=True).argsort()[labels]
        matrix = torch.zeros(len(table.ids), min(len(sizes), _MAX_LABELS), dtype=torch.bool)
        matrix[nodes[ranks < _MAX_LABELS], ranks[ranks < _MAX_LABELS]] = True
        matrices.append(matrix[is_labelled])
    return is_labelled.nonzero()[:, 0], torch.cat(matrices, dim=1)
