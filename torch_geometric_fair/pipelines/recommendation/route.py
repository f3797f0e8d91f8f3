"""From a history to a vector and a list, as ``Recommender.recommend_for`` goes, for many people."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.links.top_targets import Lists, best_lists, dot_products
from torch_geometric_fair.mixing.guessed_offsets import evening_offsets, guesser, guesses_from
from torch_geometric_fair.mixing.lists import CANDIDATES
from torch_geometric_fair.nn.embedding.blur import blurred, history_draws
from torch_geometric_fair.nn.embedding.fold_in import fitted_map, summaries
from torch_geometric_fair.nn.fairness.fan_filter import FANFilter
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.utils.pairs import Pairs


@dataclass(frozen=True)
class Route:
    """Its methods take rows of ``edges``, and serve them as if they were new."""

    vectors: Vectors
    edges: Pairs  # that the vectors were trained on
    seen: Pairs  # what the lists leave out
    fold_in: np.ndarray
    blur_keys: np.ndarray
    filter: FANFilter | None = None
    blur: np.ndarray | None = None
    guess: np.ndarray | None = None
    guess_offsets: np.ndarray | None = None

    @classmethod
    def fitted(
        cls,
        vectors: Vectors,
        edges: Pairs,
        seen: Pairs,
        rows: np.ndarray,
        width: int,
        blur_keys: np.ndarray,
    ) -> Self:
        fold_in = fitted_map(_summaries(vectors, edges[rows], width), vectors.sources[rows, :width])
        return cls(vectors, edges, seen, fold_in, blur_keys)

    @property
    def width(self) -> int:
        """Of the learned channels."""
        return self.fold_in.shape[1]

    def sources(self, rows: np.ndarray) -> np.ndarray:
        histories = self.edges[rows]
        x = _summaries(self.vectors, histories, self.width) @ self.fold_in
        x = self.filter(torch.from_numpy(x)).numpy() if self.filter else x
        if self.blur is None:
            return x
        keys = np.split(self.blur_keys[histories.indices], histories.indptr[1:-1])
        return blurred(x, self.blur, map(history_draws, keys, rows))

    def lists(self, rows: np.ndarray, k: int) -> Lists:
        sources, targets = self.vectors.sources[rows], self.vectors.targets
        sources[:, : self.width] = self.sources(rows)
        if self.guess is not None and self.guess_offsets is not None:
            sources = np.hstack([sources, guesses_from(self.edges[rows], self.guess)])
            targets = np.hstack([targets, self.guess_offsets.T])
        tiles, allowed = dot_products(sources, targets), self.vectors.suggestible
        return best_lists(tiles, np.arange(len(rows)), self.seen[rows], k, allowed)

    def balanced(self, rows: np.ndarray, attributes: list[Attribute], k: int) -> Self:
        """With offsets that are fitted on these rows. ``attributes`` have a row for each id."""
        bare = replace(self, guess=None, guess_offsets=None)
        guess, guesses = guesser(self.edges[rows], [each.select(rows) for each in attributes])
        if not guesses.size:
            return bare
        offsets = evening_offsets(bare.lists(rows, CANDIDATES * k), guesses, k, self.seen.shape[1])
        return replace(self, guess=guess, guess_offsets=offsets)

    def parts(self, targets: np.ndarray) -> dict[str, Any]:
        """Those of a ``Recommender`` that has the targets in this order."""
        arrays = {"fold_in": self.fold_in}
        if self.blur is not None:
            arrays |= {"blur": self.blur, "blur_keys": self.blur_keys[targets]}
        if self.guess is not None and self.guess_offsets is not None:
            arrays["guess"] = self.guess[np.append(targets, -1)]
            arrays["guess_offsets"] = self.guess_offsets[:, targets]
        return {name: torch.from_numpy(x) for name, x in arrays.items()} | {"filter": self.filter}


def _summaries(vectors: Vectors, histories: Pairs, width: int) -> np.ndarray:
    return summaries(histories, np.ascontiguousarray(vectors.targets[:, :width]))
