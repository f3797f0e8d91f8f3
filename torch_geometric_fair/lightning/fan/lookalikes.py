"""Made-up people, too many for a filter to learn one by one."""

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.lightning.fan.losses import Layout
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.unknown import MOST_CLASSES, expected

_MADE_UP, _PER_PERSON, _MOST_REAL = 40_000, 12, 100_000
_NEAR, _WIDER, _DONORS = 15, 100, 4  # numbers of neighbours
_OWN = 0.85  # how much of what sets a person apart from their neighbours a lookalike inherits


def with_lookalikes(x: Tensor, columns: Tensor, layout: Layout, seed: int) -> tuple[Tensor, Tensor]:
    """The rows and many like them. Where ``columns`` are unknown, they get what a probe expects."""
    generator = np.random.default_rng([seed, 3])
    # The labelled come first, so that they are the last to be left out.
    rows = generator.permutation(len(x))
    rows = rows[np.argsort(columns[rows].isnan().all(dim=1).numpy(), kind="stable")][:_MOST_REAL]
    real = x[rows].float().numpy()
    crowd = np.vstack([real, _lookalikes(real, generator)])
    values = np.full((len(crowd), columns.size(1)), np.nan, np.float32)
    values[: len(rows)] = columns[rows]
    for part, has_classes in layout:
        own, is_known = values[:, part], ~np.isnan(values[:, part.start])
        largest = np.argsort(-own[is_known].sum(axis=0))[:MOST_CLASSES]
        guesses = np.zeros_like(own)
        guesses[:, largest] = expected(crowd, is_known, own[is_known][:, largest], generator)
        if has_classes:
            guesses = guesses.clip(min=0) / guesses.clip(min=1e-6).sum(axis=1, keepdims=True)
        own[~is_known] = guesses[~is_known]
    return torch.from_numpy(crowd), torch.from_numpy(values)


def _lookalikes(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each varies round its person's neighbourhood as much as the people there do."""
    nearest = geometry.neighbours(x, min(_WIDER, max(len(x) // 4, 1)))
    centres = np.mean([x[each] for each in nearest.T[:_NEAR]], axis=0)
    traits, people = (
        x - centres,
        generator.integers(len(x), size=min(_MADE_UP, _PER_PERSON * len(x))),
    )
    made = centres[people] + np.float32(_OWN) * traits[people]
    for _ in range(_DONORS):
        donors = nearest[people, generator.integers(nearest.shape[1], size=len(people))]
        signs = generator.choice(np.array([-1, 1], np.float32), (len(people), 1))
        made += np.float32(((1 - _OWN**2) / _DONORS) ** 0.5) * signs * traits[donors]
    return made
