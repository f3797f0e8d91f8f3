"""First vectors from the graph's leading singular vectors, which saves most of the epochs."""

import torch
from torch import Tensor

from torch_geometric_fair.kernels.core.aggregation import sparse_product
from torch_geometric_fair.utils.pairs import Pairs, column_lengths, row_lengths

_ROUNDS, _SPARE_COLUMNS, _LENGTH, _NOISE = 3, 8, 1.5, 0.02


def spectral_start(train: Pairs, is_one_sided: bool, dim: int, seed: int) -> tuple[Tensor, Tensor]:
    """Subspace iteration on the adjacency, normalised by the roots of both degrees."""
    generator = torch.Generator().manual_seed(seed)
    left, right = (
        torch.from_numpy(each(train).clip(min=1)).float().rsqrt()[:, None]
        for each in (row_lengths, column_lengths)
    )
    transposed = train if is_one_sided else train.T.tocsr()

    def to_sources(x: Tensor) -> Tensor:
        # Only positive eigenvalues suit one shared table, and the identity puts those first.
        return left * _product(train, right * x) + (x if is_one_sided else 0)

    def to_targets(x: Tensor) -> Tensor:
        return to_sources(x) if is_one_sided else right * _product(transposed, left * x)

    basis = torch.randn(train.shape[1], dim + _SPARE_COLUMNS, generator=generator)
    for _ in range(_ROUNDS):
        basis = torch.linalg.qr(to_targets(to_sources(basis))).Q
    image = to_sources(basis)
    squares, axes = torch.linalg.eigh(image.T @ image)
    spreads, axes = squares.flip(0)[:dim].clamp(min=1e-12).sqrt(), axes.flip(1)[:, :dim]
    targets = _scaled(basis @ axes * spreads.sqrt(), dim, generator)
    if is_one_sided:
        return targets, targets
    return _scaled(image @ axes / spreads.sqrt(), dim, generator), targets


def _product(matrix: Pairs, x: Tensor) -> Tensor:
    return torch.from_numpy(sparse_product(matrix, x.numpy()))


def _scaled(x: Tensor, dim: int, generator: torch.Generator) -> Tensor:
    """The noise fills the dimensions that a small graph leaves empty."""
    noise = torch.randn(len(x), dim, generator=generator) * (_NOISE / dim**0.5)
    noise[:, : x.size(1)] += x * (_LENGTH / x.square().sum(dim=1).mean().sqrt())
    return noise
