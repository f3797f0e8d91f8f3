"""From embeddings of any origin and a node table to a report."""

from pathlib import Path

import torch

from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.study import measure_utility, run_study
from torch_geometric_fair.io.edge_list import positions, read_edge_list
from torch_geometric_fair.io.embeddings import read_embeddings
from torch_geometric_fair.io.node_table import NodeTableSpec, read_node_attributes
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.io.table import HeaderChoice
from torch_geometric_fair.utils.errors import InputError


def audit(
    path: Path,
    nodes: NodeTableSpec,
    edges_path: Path | None,
    out: Path,
    *,
    header: HeaderChoice,
    edges_header: HeaderChoice,
    seed: int,
    progress: bool = False,
) -> AuditReport:
    ids, matrix = read_embeddings(path, header)
    embeddings = torch.from_numpy(matrix)
    table = read_node_attributes(nodes, ids, path)
    notes = list(table.notes)
    if len(table.other_ids):
        notes.append(f"{len(table.other_ids):,} ids of {nodes.path.name} have no embedding.")

    utility = None
    if edges_path is not None:
        edges = read_edge_list(edges_path, edges_header, weighted=False)
        index = positions(edges.ids, ids)[edges.index]
        usable = (index >= 0).all(axis=0)
        if not usable.any():
            raise InputError(
                f"{edges_path}: no edge joins two ids of {path}; the edges have "
                f"{edges.ids[:3].to_list()} and the embeddings {ids[:3].to_list()}"
            )
        notes += edges.notes
        if not usable.all():
            notes.append(f"{(~usable).sum():,} edges were left out, as an end has no embedding.")
        utility = measure_utility(embeddings, table.attributes, index[:, usable], None, seed)

    with staged(out) as stage:
        study = run_study(embeddings, table.attributes, utility, seed=seed, progress=progress)
        report = AuditReport(study, None, {"embeddings": path.name, "seed": seed}, notes)
        report.save(stage)
    return report
