"""The features that weighed most in each decision, by sampled Shapley values."""

from collections.abc import Callable

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.utils.stages import announce

NEIGHBOURS = "the neighbours' features"
_ORDERS = 16


def shapley_values(
    score: Callable[[np.ndarray], np.ndarray],
    columns: dict[str, np.ndarray],
    usual: np.ndarray,
    decided: np.ndarray,
    seed: int,
) -> np.ndarray:
    """``[people, columns]``: what each adds to the probability of the person's decision, from that
    of someone with the ``usual`` inputs. ``score`` takes all columns, side by side."""
    from captum.attr import ShapleyValueSampling

    announce("Finding the reasons")

    def forward(x: Tensor) -> Tensor:
        return torch.from_numpy(score(x.numpy())[np.arange(len(x)), decided]).float()

    widths = np.array([each.shape[1] for each in columns.values()])
    x = torch.from_numpy(np.hstack(list(columns.values())))
    mask = torch.from_numpy(np.arange(len(widths)).repeat(widths))[None]
    torch.manual_seed(seed)
    found = ShapleyValueSampling(forward).attribute(
        x, torch.from_numpy(usual)[None], feature_mask=mask, n_samples=_ORDERS
    )
    return found.numpy()[:, widths.cumsum() - 1]


def reason_columns(values: np.ndarray, names: list[str], count: int) -> list[pl.Series]:
    """Only what spoke for the decision is a reason."""
    table = []
    for place, best in enumerate(np.argsort(-values, axis=1, kind="stable").T[:count], 1):
        weights = pl.Series(
            f"weight_{place}", values[np.arange(len(values)), best], pl.Float64
        ).round(4)
        reasons = pl.Series(f"reason_{place}", names).gather(best)
        table += [each.set(weights <= 0, None) for each in (reasons, weights)]
    return table
