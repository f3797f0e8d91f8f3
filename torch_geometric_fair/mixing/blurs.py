"""How much noise new people's vectors may need. Noise merges clusters, which no filter does."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.classes import classes_of

_FEWEST_MEMBERS = 100
# As multiples of the vectors' own spread. The first covers a leak that is too faint for the check.
# Beyond the loudest, the vector is turned down instead.
_LEVELS, _LOUDEST = (0.5, 0.6, 0.7, 0.85, 1, 1.2, 1.4, 1.7, 2, 2.5, 3.2, 4.5, 8), 1.4


def trusted_axes(attributes: list[Attribute], limit: float) -> float:
    """How many axes a filter that is fitted on these rows can clean, to an AUC of ``limit``.

    It misjudges the groups' means along each axis, and these errors add up to a leak that a check
    on so few rows may miss. The largest class is hidden from any reader. The others are hidden from
    one who knows as many people, and so errs as much.
    """
    precisions = []
    for classes in (classes_of(each, bins=3) for each in attributes):
        if len(sizes := np.bincount(classes[classes >= 0])) > 1:
            own = sizes * (1 - sizes / sizes.sum())
            precisions += [own.max(), *2 * own[sizes >= _FEWEST_MEMBERS]]
    return float(min(precisions, default=0) * 2 * ndtri(np.clip(limit, 0.5, 0.999)) ** 2)


def blurs(x: np.ndarray, most_axes: float) -> Iterator[tuple[float, np.ndarray]]:
    """Ever stronger blurs, each after the share of the variance that is no noise. At most so many
    axes of ``x`` show through, each counted by that share. If all may, the first adds no noise."""
    variances, spread = geometry.axes(x)[0], np.sqrt(x.var(axis=0).mean())
    for level in _LEVELS if most_axes < np.inf else (0, *_LEVELS):
        if (variances / (variances + (level * spread) ** 2)).sum() <= most_axes:
            factor = _LOUDEST / max(level, _LOUDEST)
            rows = factor, (1 - factor) * x.mean(axis=0), factor * level * spread
            yield 1 / (1 + level**2), np.array(np.broadcast_arrays(*rows), np.float32)


def fading(auc: float, goal: float) -> float:
    """The factor on the signal's share that takes a leak down to the goal.

    A check on few rows loses sight of a leak well above that. What a filter leaves is not linear,
    so the distance between the groups falls at least as fast as that share.
    """
    wanted, found = ndtri(np.clip([goal, auc], 0.501, 0.999))
    return float(wanted / found)


def noise_share(x: np.ndarray, blur: np.ndarray) -> float:
    """Of the variance of blurred vectors."""
    return min(float(np.square(blur[2]).sum() / max(x.var(axis=0).sum(), 1e-30)), 1.0)


def denoised(x: np.ndarray, blur: np.ndarray | None) -> np.ndarray:
    """What a reader makes of blurred vectors, once they have turned down the noisy axes."""
    if blur is None or not blur[2].any():
        return x
    variances, axes = geometry.axes(x)
    shares = (1 - blur[2, 0] ** 2 / variances).clip(min=0.01).astype(np.float32)
    return x @ axes * shares @ axes.T
