"""The trainings of ``embed``: walks on some of the edges, and a model on those walks."""

import gc
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.lightning import (
    GloVeDataModule,
    GloVeModule,
    SkipGramDataModule,
    SkipGramModule,
)
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.embedding.local_glove_data_module import LocalGloVeDataModule
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.groups import groups_of
from torch_geometric_fair.metadata.span import project
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn import GloVe, SkipGram
from torch_geometric_fair.pipelines.embedding.linked_part import LinkedPart
from torch_geometric_fair.settings.embed import LOCAL_STEPS
from torch_geometric_fair.transforms import RandomWalkCooccurrence
from torch_geometric_fair.utils.stages import announce

Feed = GloVeDataModule | SkipGramDataModule

_SHARED_OFFSET = 0.7  # of the vectors' spread
_FURTHER = 0.2  # of the epochs; more find no more held-out links


@dataclass(frozen=True)
class Embedder:
    part: LinkedPart
    attributes: list[Attribute]
    settings: Any  # an EmbedSettings with nothing missing
    fitter: Fitter

    def trained(self, kept: np.ndarray, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The plain embeddings, and those with MONET if that is asked for, or else the same. Plain
        GloVe on full counts carries on from ``earlier``, its embeddings of most of these edges."""
        counts, settings = self.count(kept), self.settings
        start = earlier if (settings.model, settings.counting) == ("glove", "full") else None
        if settings.debias != "monet":
            return (plain := self.train(counts, False, "Training", start)), plain
        plain = self.train(counts, False, "Training without removal", start, keeps_counts=True)
        return plain, self.train(counts, True, "Training")

    def cleaned(
        self, vectors: Tensor, kept: np.ndarray, removal: Removal | None
    ) -> tuple[Tensor, Removal | None]:
        if removal is None:
            return vectors, None
        edges = self.part.edges.index[:, kept]
        vectors, done = removal(vectors, self.attributes, self.part.people, edges)
        return _off_centre(vectors) if self.settings.is_skip_gram else vectors, done

    def count(self, kept: np.ndarray) -> Feed:
        announce("Walking the graph")
        edges, settings = self.part.edges, self.settings
        data = Data(edge_index=torch.from_numpy(edges.index[:, kept]), num_nodes=len(edges.ids))
        if edges.weight is not None:
            data.edge_weight = torch.from_numpy(edges.weight[kept])
        if settings.walks:
            data.sensitive = torch.from_numpy(groups_of(self.attributes[0]).codes)
        transform = RandomWalkCooccurrence(
            LOCAL_STEPS if settings.counting == "local" else settings.walk_length,
            settings.walks_per_node,
            settings.window_size,
            p=settings.p,
            q=settings.q,
            directed=settings.directed,
            max_entries_per_row=settings.max_entries_per_row or "auto",
            seed=settings.seed,
            method=settings.walks,
        )
        if settings.is_skip_gram:
            negatives = settings.num_negatives
            return SkipGramDataModule(data, transform, num_negatives=negatives, seed=settings.seed)
        feed = LocalGloVeDataModule if settings.counting == "local" else GloVeDataModule
        return feed(data, transform, seed=settings.seed)

    def train(
        self,
        counts: Feed,
        monet: bool,
        label: str,
        start: Tensor | None = None,
        keeps_counts: bool = False,
    ) -> Tensor:
        gc.collect()  # the last counts may be held by reference cycles
        settings = self.settings
        torch.manual_seed(settings.seed)
        kind, training = (
            (SkipGram, SkipGramModule) if settings.is_skip_gram else (GloVe, GloVeModule)
        )
        model: Any = kind(
            counts.data.num_nodes,
            settings.dim,
            self.attributes if monet or settings.model == "glove-meta" else None,
            strength=settings.strength if monet else 0.0,
            keep_mean=settings.keep_mean,
        )
        if start is not None:
            model.finish_with(start)
        epochs = settings.epochs if start is None else math.ceil(_FURTHER * settings.epochs)
        self.fitter.fit(training(model, settings.lr), counts, epochs, label)
        with torch.no_grad():
            vectors, geometry = model(), model.geometry()
        del model
        counts.trainer = None
        gc.collect()  # the Trainer, with its model, is held by reference cycles
        if not isinstance(counts, LocalGloVeDataModule):
            return vectors

        vectors = counts.smoothed(vectors)
        if not keeps_counts:
            counts.free()
        if not monet:
            return vectors
        span = geometry.span  # smoothing brings the attribute back
        return project(vectors, span.basis, span.dual, settings.strength, training=False)


def _off_centre(vectors: Tensor) -> Tensor:
    """Adds one constant vector, in the direction of least variance, which reveals nothing.

    Plain skip-gram puts each group far from the origin, where a cosine behaves like a distance.
    Centred, popular nodes are short, and their cosines are mostly noise.
    """
    sample = vectors[:: len(vectors) // 100_000 + 1].double()
    variances, axes = torch.linalg.eigh(torch.atleast_2d(sample.T.cov()))
    outward = axes[:, 0] if axes[:, 0] @ sample.mean(dim=0) >= 0 else -axes[:, 0]
    return vectors + (_SHARED_OFFSET * variances.sum().sqrt() * outward).float()
