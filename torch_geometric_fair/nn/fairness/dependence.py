"""How far vectors depend on some columns, in standard deviations of what chance gives."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_WIDTHS = (1.0, 4.0)  # γ, for a squared distance whose mean is 1
_NEIGHBOURS = 12
KERNELS = len(_WIDTHS) + 2
_COLUMN_ROOM = 1.2
_RADIAL_SHARE = 0.15
# What fits in a core's cache; fresh memory costs more than computing twice.
_PAIRS_AT_ONCE = 200_000


class Dependence:
    """Unbiased HSIC between the rows of ``x`` and each of ``columns``, under several kernels.

    ``scores[kernel, column]`` is near a standard normal where they are independent. The kernels are
    the linear one, two RBFs, and an RBF as wide as each row's neighbourhood. The RBFs go without
    their linear part: an exact projection drives that below chance, where it would mask the rest.

    Args:
        x: ``[rows, channels]``, with entries of mean square 1. No gradient is recorded.
        columns: ``[rows, *]``, centred and of mean square 1.
    """

    @torch.no_grad()
    def __init__(self, x: Tensor, columns: Tensor) -> None:
        self.take(x, columns)
        x, columns, norms = self._x, self._columns, self._norms
        squares, rows = columns.square(), len(x)

        def centred(product: Tensor, sums: Tensor, diagonal: Tensor) -> Tensor:
            """⟨K, L⟩ once both are U-centred, for an L whose rows sum to minus ``diagonal``."""
            total = sums.sum() * diagonal.sum(dim=0) / (rows - 1)
            return product + (2 * sums @ diagonal - total) / (rows - 2)

        linear = centred((x.T @ columns).square().sum(dim=0) - norms @ squares, -norms, squares)
        linear_norm = centred((x.T @ x).square().sum() - norms @ norms, -norms, norms)
        linear_norm = linear_norm.clamp(min=1e-6)

        readers = F.pad(columns, (0, 1), value=1)
        products = x.new_empty(KERNELS - 1, *readers.shape)
        with_itself, with_distances = x.new_zeros(2, KERNELS - 1)
        for part, distances in self._distances():
            for number, sharpness in enumerate(self._sharpness):
                kernel = _kernel(distances, sharpness, part)
                products[number, part] = kernel @ readers
                with_itself[number] += kernel.flatten() @ kernel.flatten()
                with_distances[number] += kernel.flatten() @ distances.flatten()

        scores, self._linear_parts, self._spreads = [linear], [], [(2 * linear_norm).sqrt()]
        for number, product in enumerate(products):
            sums = product[:, -1]
            shared = centred(sums @ norms - x.size(1) * with_distances[number], sums, norms)
            left = centred(with_itself[number], sums, -sums) - shared**2 / linear_norm
            self._linear_parts.append(shared / linear_norm)
            self._spreads.append(
                (2 * left.maximum(1e-6 * with_itself[number])).sqrt()
            )  # or rounding
            score = centred((product[:, :-1] * columns).sum(dim=0), sums, squares)
            scores.append(score - self._linear_parts[-1] * linear)
        self.scores = torch.stack(scores) / torch.stack(self._spreads)[:, None]

    @torch.no_grad()
    def gradient(self, weights: Tensor) -> Tensor:
        """That of ``(weights * scores).sum()``, with the kernels' widths and spreads held fixed.

        A negative weight on the linear kernel only parts the means. Behind a projection they cannot
        part, and the rest of its gradient would mark the classes by their lengths."""
        x, columns = self._x, self._columns
        weights = weights / torch.stack(self._spreads)[:, None]
        linear = weights[0] - torch.stack(self._linear_parts) @ weights[1:]
        # U-centring the columns' kernel adds a term for each row.
        terms = (columns.square() - len(x) / (len(x) - 1) / 2) / (len(x) - 2)
        own = ((columns.square() + 2 * terms) @ (linear - weights[0].clamp(max=0)))[:, None] * x
        gradient, pushed = 2 * ((columns * linear) @ (columns.T @ x) - own), []
        for sharpness, each in zip(self._sharpness, weights[1:], strict=True):
            if each.any():
                term = terms @ each
                left = torch.column_stack([columns * each, term, torch.ones_like(term)])
                right = torch.column_stack([columns, torch.ones_like(term), term])
                pushed.append((sharpness, left * sharpness[:, None], right.T * sharpness))
        for part, distances in self._distances() if pushed else ():
            pulls = torch.zeros_like(distances)
            for sharpness, left, right in pushed:
                pulls.addcmul_(left[part] @ right, _kernel(distances, sharpness, part))
            gradient[part] += 2 / x.size(1) * (pulls @ x - pulls.sum(dim=1, keepdim=True) * x[part])
        return gradient - gradient.mean(dim=0)

    @torch.no_grad()
    def take(self, x: Tensor, columns: Tensor) -> Self:
        """Other rows like those measured, whose gradient can then do with the same spreads."""
        self._x, self._columns = x - x.mean(dim=0), columns.to(x)
        self._norms, count = self._x.square().sum(dim=1), min(_NEIGHBOURS, len(x) // 4)
        nearest = torch.cat([_smallest(each, count) for _, each in self._distances()])
        # A kernel is exp(−s_i s_j distance_ij), for the sharpness s.
        self._sharpness = [x.new_full((len(x),), width**0.5) for width in _WIDTHS]
        self._sharpness.append((2 / nearest.mean(dim=1).clamp(min=1e-5)).sqrt())
        return self

    def _distances(self) -> Iterator[tuple[slice, Tensor]]:
        """Squared and with a mean of 1, from a few rows at a time to all. No row is near itself."""
        x, size = self._x, max(_PAIRS_AT_ONCE // len(self._x), 64)
        halves = self._norms / (2 * x.size(1))
        for start in range(0, len(x), size):
            part = slice(start, start + size)
            distances = torch.addmm(halves, x[part], x.T, alpha=-1 / x.size(1))
            distances.add_(halves[part, None]).clamp_(min=0).diagonal(start).fill_(1e4)
            yield part, distances


def _smallest(distances: Tensor, count: int) -> Tensor:
    if distances.is_cpu and distances.dtype == torch.float32:  # NumPy is five times as fast
        return torch.from_numpy(np.partition(distances.numpy(), count, axis=1)[:, :count])
    return distances.topk(count, largest=False, sorted=False)[0]


def _kernel(distances: Tensor, sharpness: Tensor, part: slice) -> Tensor:
    kernel = (distances * -sharpness[part, None]).mul_(sharpness).clamp_(min=-20).exp_()
    kernel.diagonal(part.start).zero_()
    return kernel


def damped(gradient: Tensor, x: Tensor) -> Tensor:
    """With less of its radial part, since the scores answer so sharply to a class's radius that
    steps along the plain gradient would swing to and fro."""
    radii = F.normalize(x.detach())
    return gradient - (1 - _RADIAL_SHARE) * radii * (gradient * radii).sum(dim=1, keepdim=True)


def pooled(scores: Tensor, widths: list[int]) -> Tensor:
    """One score for each run of columns, such as the classes of one attribute."""
    parts = scores.split(widths, dim=-1)
    return torch.stack([part.sum(dim=-1) / part.size(-1) ** 0.5 for part in parts], dim=-1)


def excess(scores: Tensor, widths: list[int], level: float) -> Tensor:
    """How far each of ``[..., column]`` must fall for its run's score to reach ``level``.

    A column must not stand out by itself either, though among many some are high by chance.
    """
    sizes = torch.tensor(widths, device=scores.device)
    roots = sizes.repeat_interleave(sizes).sqrt()
    together = (pooled(scores, widths) - level).clamp(min=0).repeat_interleave(sizes, dim=-1)
    return torch.maximum(together / roots, scores - level - _COLUMN_ROOM * roots.log1p())
