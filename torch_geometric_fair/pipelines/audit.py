"""From embeddings of any origin and a node table to a report."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.embeddings import compare
from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.utility import Links
from torch_geometric_fair.io.edge_list import positions, read_edge_list
from torch_geometric_fair.io.embeddings import read_embeddings
from torch_geometric_fair.io.node_table import NodeTableSpec, read_node_attributes
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.io.table import HeaderChoice
from torch_geometric_fair.metrics.task_probe import as_task
from torch_geometric_fair.utils.attributes import stack_values
from torch_geometric_fair.utils.errors import InputError


@dataclass(frozen=True)
class AuditInputs:
    embeddings: Path
    nodes: NodeTableSpec
    edges: Path | None = None
    task: list[str] = field(default_factory=list)  # columns of the node table
    header: HeaderChoice = field(default_factory=HeaderChoice)
    edges_header: HeaderChoice = field(default_factory=HeaderChoice)

    def read(self, seed: int, progress: bool) -> tuple[pl.Series, Tensor, Auditor, list[str]]:
        """The ids, the embeddings, an auditor for them, and notes on what was read."""
        ids, matrix = read_embeddings(self.embeddings, self.header)
        table = read_node_attributes(self.nodes, ids, self.embeddings)
        auditor, notes = Auditor(table.attributes, seed, progress), list(table.notes)
        if len(table.other_ids):
            notes.append(
                f"{len(table.other_ids):,} ids of {self.nodes.path.name} have no embedding."
            )
        if self.edges is not None:
            auditor.links = self._links(self.edges, ids, notes)
        if self.task:
            auditor.task = self._task(ids)
        return ids, torch.from_numpy(matrix), auditor, notes

    def _links(self, path: Path, ids: pl.Series, notes: list[str]) -> Links:
        edges = read_edge_list(path, self.edges_header, weighted=False)
        index = positions(edges.ids, ids)[edges.index]
        usable = (index >= 0).all(axis=0)
        if not usable.any():
            raise InputError(
                f"{path}: no edge joins two ids of {self.embeddings}; the edges have "
                f"{edges.ids[:3].to_list()} and the embeddings {ids[:3].to_list()}"
            )
        notes += edges.notes
        if not usable.all():
            notes.append(f"{(~usable).sum():,} edges were left out, as an end has no embedding.")
        return Links(index[:, usable], None)

    def _task(self, ids: pl.Series) -> tuple[Tensor, Tensor]:
        """The classes of every column are the labels."""
        spec = replace(self.nodes, sensitive=self.task, kinds=["categorical"])
        columns = read_node_attributes(spec, ids, self.embeddings).attributes
        nodes = (~stack_values(columns).isnan()).all(dim=1).nonzero()[:, 0]
        labels = [as_task(column.values[nodes], len(nodes))[1] for column in columns]
        return nodes, torch.cat(labels, dim=1)


def audit(
    inputs: AuditInputs, before: Path | None, out: Path, seed: int, progress: bool = False
) -> AuditReport:
    ids, embeddings, auditor, notes = inputs.read(seed, progress)
    matrices = [embeddings]
    if before is not None:
        before_ids, matrix = read_embeddings(before, inputs.header)
        rows = positions(ids, before_ids)
        if (rows < 0).any():
            raise InputError(f"{before} has no embedding for {ids[int(rows.argmin())]!r}")
        matrices.insert(0, torch.from_numpy(matrix[rows]))
    with staged(out) as stage:
        report = compare(auditor, matrices, None, notes, [None] * len(matrices))
        report = replace(report, _settings={"embeddings": inputs.embeddings.name, "seed": seed})
        report.save(stage)
    return report
