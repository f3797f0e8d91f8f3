"""The model of the method ``trees``, as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from torch_geometric_fair.kernels.core.threads import spans, thread_map
from torch_geometric_fair.kernels.trees.summing import add_leaves
from torch_geometric_fair.utils.errors import InputError


@dataclass(frozen=True)
class Ensemble:
    """Logits that are the sum of a linear map and of trees; see ``add_leaves``."""

    weight: np.ndarray  # [features, classes]
    bias: np.ndarray
    roots: np.ndarray
    links: np.ndarray
    numbers: np.ndarray

    def __post_init__(self) -> None:
        """The kernel checks no bounds, and these may come from a file."""
        (features, classes), size = self.weight.shape, len(self.numbers)
        shapes = self.bias.shape, self.roots.shape[1:], self.links.shape, self.numbers.shape
        fits = shapes == ((classes,), (2,), (size, 3), (size,))
        if fits := fits and self.roots.dtype == self.links.dtype == np.int32:
            is_leaf, later = self.links[:, 1] == 0, self.links[:, 1:] > np.arange(size)[:, None]
            fits = all(
                ((indices >= 0) & (indices < limits)).all()
                for indices, limits in (
                    (self.roots, [size, classes]),
                    (self.links, [features, size, size]),
                )
            ) and bool((is_leaf | later.all(axis=1)).all())
        if not fits:
            raise InputError("its trees do not fit together")

    def logits(self, x: np.ndarray) -> np.ndarray:
        sums, trees = x @ self.weight + self.bias, (self.roots, self.links, self.numbers)
        x = np.ascontiguousarray(x, np.float32)
        thread_map(lambda rows: add_leaves(x[rows], *trees, sums[rows]), spans(len(x)))
        return sums

    def tensors(self, prefix: str) -> dict[str, Tensor]:
        return {prefix + name: torch.from_numpy(each) for name, each in vars(self).items()}

    @classmethod
    def of(cls, tensors: dict[str, Tensor], prefix: str) -> Self:
        return cls(**{name: tensors[prefix + name].numpy() for name in cls.__annotations__})

    @classmethod
    def sum_of(cls, parts: list[tuple[float, "Ensemble"]]) -> Self:
        """Each comes after its factor."""
        parts = [(factor, each) for factor, each in parts if factor]
        starts = np.cumsum([0, *(len(each.numbers) for _, each in parts)])
        roots, links, numbers = [], [], []
        for start, (factor, each) in zip(starts, parts, strict=False):
            is_leaf = each.links[:, 1] == 0
            roots.append(each.roots + np.array([start, 0]))
            links.append(each.links + np.outer(~is_leaf, [0, start, start]))
            numbers.append(np.where(is_leaf, factor * each.numbers, each.numbers))
        linear = (
            np.sum([factor * getattr(each, name) for factor, each in parts], axis=0)
            for name in ("weight", "bias")
        )
        indices = (np.concatenate(each).astype(np.int32) for each in (roots, links))
        return cls(*linear, *indices, np.concatenate(numbers))  # type: ignore[call-arg]


def shifted_logits(
    chances: Tensor, memberships: Tensor, shifts: Tensor, is_among_positives: bool
) -> Tensor:
    """The best rule that has equal rates, and decides without the attribute, moves each class's
    score by a linear function of the groups' probabilities (Menon and Williamson, 2018)."""
    moves = memberships @ shifts[:-1] + shifts[-1]
    return chances.clamp(min=1e-300).log() + (moves * chances if is_among_positives else moves)


def tree_probabilities(weights: dict[str, Tensor], x: np.ndarray) -> np.ndarray:
    """``x`` may end in the neighbours' means, which a model that has no use for them ignores."""
    label = Ensemble.of(weights, "label.")
    x = x[:, : len(label.weight)]
    chances = softmax(label.logits(x), axis=1)
    if "shifts" not in weights:
        return chances
    memberships = softmax(Ensemble.of(weights, "group.").logits(x), axis=1)
    both = torch.from_numpy(chances), torch.from_numpy(memberships)
    logits = shifted_logits(*both, weights["shifts"], bool(weights["is_among_positives"]))
    return logits.softmax(dim=1).numpy()
