"""From an edge list and a node table to embeddings and their audit."""

import gc
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.utility import Links
from torch_geometric_fair.io.edge_list import EdgeList
from torch_geometric_fair.io.embeddings import check_word2vec_ids, write_npz, write_word2vec
from torch_geometric_fair.io.node_table import NodeAttributes
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.lightning import (
    GloVeDataModule,
    GloVeModule,
    SkipGramDataModule,
    SkipGramModule,
)
from torch_geometric_fair.lightning.quiet_fit import fit
from torch_geometric_fair.metrics.link_prediction import hold_out_edges
from torch_geometric_fair.nn import GloVe, SkipGram
from torch_geometric_fair.pipelines.embed_settings import EmbedSettings, check_fits
from torch_geometric_fair.transforms import RandomWalkCooccurrence
from torch_geometric_fair.utils.attributes import Attribute
from torch_geometric_fair.utils.span import Span

Feed = GloVeDataModule | SkipGramDataModule


@dataclass(frozen=True)
class _Embedder:
    edges: EdgeList
    attributes: list[Attribute]
    settings: Any  # an EmbedSettings with nothing missing
    progress: bool

    def count(self, kept: np.ndarray) -> Feed:
        edges, settings = self.edges, self.settings
        data = Data(edge_index=torch.from_numpy(edges.index[:, kept]), num_nodes=len(edges.ids))
        if edges.weight is not None:
            data.edge_weight = torch.from_numpy(edges.weight[kept])
        transform = RandomWalkCooccurrence(
            settings.walk_length,
            settings.walks_per_node,
            settings.window_size,
            p=settings.p,
            q=settings.q,
            directed=settings.directed,
            max_entries_per_row=settings.max_entries_per_row or "auto",
            seed=settings.seed,
        )
        if settings.is_skip_gram:
            negatives = settings.num_negatives
            return SkipGramDataModule(data, transform, num_negatives=negatives, seed=settings.seed)
        return GloVeDataModule(data, transform, seed=settings.seed)

    def train(self, counts: Feed, debias: bool, label: str) -> Tensor:
        gc.collect()  # the last Trainer, with its model and counts, is held by reference cycles
        settings = self.settings
        torch.manual_seed(settings.seed)
        kind, training = (
            (SkipGram, SkipGramModule) if settings.is_skip_gram else (GloVe, GloVeModule)
        )
        model: Any = kind(
            counts.data.num_nodes,
            settings.dim,
            self.attributes if debias or settings.model == "glove-meta" else None,
            strength=settings.strength if debias else 0.0,
            keep_mean=settings.keep_mean,
        )
        fit(training(model, settings.lr), counts, settings.epochs, label, self.progress)
        return model().detach()


def embed(
    edges: EdgeList,
    nodes: NodeAttributes | None,
    settings: EmbedSettings,
    out: Path,
    *,
    word2vec: bool = False,
    progress: bool = False,
) -> AuditReport:
    """Trains the exported embeddings on all edges, and a twin without some to measure utility."""
    attributes = nodes.attributes if nodes else []
    ids = pl.concat([edges.ids, nodes.other_ids]) if nodes else edges.ids
    debias, seed = settings.debias == "monet", settings.seed
    if word2vec:
        check_word2vec_ids(ids)
    if debias:
        Span(attributes, intercept=True, keep_mean=False)  # refuses bad attributes before the work
    settings = settings.completed(len(edges.ids))
    check_fits(len(edges.ids), edges.index.shape[1], settings)
    embedder = _Embedder(edges, attributes, settings, progress)

    linked = np.full(edges.index.shape[1], True) if edges.weight is None else edges.weight > 0
    held = np.zeros_like(linked)
    held[linked] = hold_out_edges(edges.index[:, linked], len(edges.ids), settings.holdout, seed)
    train_edges = edges.index[:, linked & ~held]
    scored, seen = (edges.index[:, held], train_edges) if held.any() else (train_edges, None)

    auditor = Auditor(attributes, seed, progress, links=Links(scored, seen))

    with staged(out) as stage:
        counts, before = embedder.count(~held), None
        if debias:
            plain = embedder.train(counts, False, "Training without MONET")
            before = auditor.study(plain, auditor.utility(plain))
        embeddings = embedder.train(counts, debias, "Training")
        utility = auditor.utility(embeddings)
        del counts
        if held.any():
            embeddings = embedder.train(embedder.count(linked), debias, "Training on all edges")
        study = auditor.study(embeddings, utility)

        notes = [*edges.notes, *(nodes.notes if nodes else [])]
        notes += _notes(settings, int(held.sum()), len(ids) - len(edges.ids))
        if not word2vec and (out / "embeddings.txt").exists():
            notes.append("embeddings.txt is from an earlier run; this report is not about it.")
        report = AuditReport(study, before, asdict(settings), notes)

        matrix = np.pad(embeddings.numpy(), ((0, len(ids) - len(embeddings)), (0, 0)))
        write_npz(stage / "embeddings.npz", ids, matrix)
        if word2vec:
            write_word2vec(stage / "embeddings.txt", ids, matrix)
        report.save(stage)
    return report


def _notes(settings: EmbedSettings, held_edges: int, edgeless_nodes: int) -> list[str]:
    notes, debias = [], settings.debias == "monet"
    if edgeless_nodes:
        # Projected, they would hold nothing but their group's shift, and so give the group away.
        notes.append(
            f"{edgeless_nodes:,} nodes of the table have no edge; their embeddings are zero, "
            "and the audit leaves them out."
        )
    if held_edges:
        notes.append(
            f"Utility{' and the figures from before MONET come' if debias else ' comes'} from "
            f"training without {held_edges:,} held-out edges. The exported embeddings were "
            "trained on all edges."
        )
    if debias and settings.strength < 1:
        notes.append("Below strength 1, MONET guarantees nothing: longer training undoes it.")
    if debias and settings.keep_mean:
        notes.append("The groups share a mean that is not 0, so ‖MᵀW‖ is not 0 either.")
    return notes
