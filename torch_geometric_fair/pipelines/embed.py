"""From an edge list and a node table to embeddings and their audit."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.utility import Links, Utility
from torch_geometric_fair.io.graphs.edge_list import EdgeList
from torch_geometric_fair.io.ids import in_order
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.vectors.writing import check_ids, write_formats
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.node_table import NodeAttributes
from torch_geometric_fair.metadata.span import Span
from torch_geometric_fair.metrics.link_prediction import hold_out_edges
from torch_geometric_fair.mixing.people import among_nodes
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.embed_memory import check_fits
from torch_geometric_fair.pipelines.embedder import Embedder, off_centre
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.utils.errors import noting_doubts


def embed(
    graph: EdgeList,
    nodes: NodeAttributes | None,
    settings: EmbedSettings,
    out: Path,
    *,
    progress: bool = False,
    max_rows: int = AuditSettings.max_rows,
    max_auc: float | None = None,
) -> AuditReport:
    """Trains the exported embeddings on all edges, and a twin without some to measure utility."""
    others = nodes.other_ids if nodes else graph.ids.clear()
    edges, has_edge = _linked_part(graph)
    columns = (nodes.attributes, nodes.given) if nodes else ([], [])
    attributes, given = ([_of_linked(each, has_edge) for each in part] for part in columns)
    settings = settings.with_debiasing(bool(attributes)).completed(len(edges.ids))
    debias, seed = settings.debias != "none", settings.seed
    removal = Removal.named(settings.debias, attributes, max_auc, seed)
    check_ids(pl.concat([graph.ids, others]), settings.formats)
    if debias:
        Span(attributes, intercept=True, keep_mean=False)  # refuses bad attributes before the work
    check_fits(len(edges.ids), edges.index.shape[1], settings)
    embedder = Embedder(edges, attributes, settings, progress)

    linked = np.full(edges.index.shape[1], True) if edges.weight is None else edges.weight > 0
    held = np.zeros_like(linked)
    held[linked] = hold_out_edges(edges.index[:, linked], len(edges.ids), settings.holdout, seed)
    auditor = Auditor(attributes, seed, progress, max_rows, given=given)

    def measured(vectors: Tensor) -> Utility | None:
        kept = edges.index[:, linked & ~held]
        auditor.links = Links(edges.index[:, held], kept) if held.any() else Links(kept, None)
        utility, auditor.links = auditor.utility(vectors), None  # or it holds a copy of the edges
        return utility

    people = torch.from_numpy(np.arange(len(graph.ids))[has_edge] < len(graph.source_ids))
    if attributes and graph.num_sources is None:
        people = among_nodes(edges.index, any_known(attributes))

    def cleaned(vectors: Tensor, kept: np.ndarray, told: list[Attribute]) -> Any:
        if removal is None:
            return vectors, None
        vectors, done = removal(vectors, told, people, edges.index[:, kept])
        return off_centre(vectors) if settings.is_skip_gram else vectors, done

    def again(told: list[Attribute]) -> Tensor:
        if removal:
            return cleaned(plain, linked, told)[0]
        other = replace(embedder, attributes=told)
        return other.train(other.count(linked), True, "Training with values hidden")

    doubts: list[str] = []
    with staged(out) as stage, noting_doubts(doubts):
        plain, twin = embedder.trained(linked & ~held)
        utility, start = measured(plain), twin
        if held.any():
            plain, start = embedder.trained(linked)
        # From here on, the removal repeats the choice that it made for the exported embeddings.
        embeddings, removal = cleaned(start, linked, attributes)
        twin = cleaned(twin, linked & ~held, attributes)[0] if held.any() else embeddings
        study, before, unknown = auditor.study(plain, utility), None, None
        if debias:
            before, study = study, auditor.study(embeddings, measured(twin))
            unknown = stand_ins(auditor, plain, again, people)
        plain = twin = start = embeddings  # lets go of the others

        notes = [*edges.notes, *(nodes.notes if nodes else []), *doubts]
        edgeless = len(others) + int((~has_edge).sum())
        notes += [settings.in_words(), *_notes(settings, int(held.sum()), edgeless)]
        if graph.directed and not settings.directed:
            notes.append("The graph is directed, but walks go both ways; --directed sets this.")
        if graph.num_sources is not None:
            notes.append("The sources are in embeddings.npz, the targets in item_embeddings.npz.")
        covered = "embeddings.npz" + (
            f" but for its {edgeless:,} edgeless nodes" if edgeless else ""
        )
        remedy = verdict.remedy("embed", removal)
        wording = verdict.Wording(covered, remedy=remedy, are_all_people=bool(people.all()))
        report = AuditReport(
            study,
            before,
            asdict(settings),
            notes,
            _wording=wording,
            _stand_ins=unknown,
            _removal=removal,
        )

        filler = np.zeros(settings.dim, np.float32)
        if removal:
            filler[:] = embeddings[people].mean(dim=0)
        matrix = np.tile(filler, (len(graph.ids), 1))
        matrix[has_edge] = embeddings.numpy()
        sources = np.vstack([matrix[: graph.num_sources], np.tile(filler, (len(others), 1))])
        results = {"embeddings": (pl.concat([graph.source_ids, others]), sources)}
        if graph.num_sources is not None:
            results["item_embeddings"] = graph.target_ids, matrix[graph.num_sources :]
        for name, (ids, vectors) in results.items():
            order = in_order(ids)
            write_formats(stage, ids[order], vectors[order], settings.formats, name)
        report.save(stage)
    return report


def _of_linked(column: Attribute, has_edge: np.ndarray) -> Attribute:
    """The targets of a bipartite graph have no row in the table, and so are unknown."""
    unknown = torch.full((len(has_edge) - len(column.values),), torch.nan)
    return replace(column, values=torch.cat([column.values, unknown])[torch.from_numpy(has_edge)])


def _linked_part(graph: EdgeList) -> tuple[EdgeList, np.ndarray]:
    """The nodes with an edge, and which they are."""
    has_edge = np.bincount(graph.index.ravel(), minlength=len(graph.ids)) > 0
    if not has_edge.all():
        index = (has_edge.cumsum() - 1)[graph.index]
        graph = EdgeList(graph.ids.filter(has_edge), index, graph.weight, graph.notes)
    return graph, has_edge


def _notes(settings: EmbedSettings, held_edges: int, edgeless_nodes: int) -> list[str]:
    notes = []
    filler = "zero" if settings.debias in ("monet", "none") else "the mean of the others"
    if edgeless_nodes:
        # Projected, they would hold nothing but their group's shift, and so give the group away.
        notes.append(
            f"{edgeless_nodes:,} nodes have no edge; their embeddings are {filler}, "
            "and the audit leaves them out."
        )
    if held_edges:
        notes.append(
            f"Utility comes from training without {held_edges:,} held-out edges. Leakage comes "
            "from training on all edges, as the exported embeddings do."
        )
    if settings.debias == "monet" and settings.strength != 1:
        notes.append("Below strength 1, MONET guarantees nothing: longer training undoes it.")
    return notes
