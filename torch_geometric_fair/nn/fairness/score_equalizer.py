import json
from typing import Any, Literal, Self

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from torch_geometric_fair.metadata.groups import as_groups
from torch_geometric_fair.metrics.decisions.labels import plain_positive
from torch_geometric_fair.nn.projection.statistics_module import StatisticsModule
from torch_geometric_fair.utils.checks import check_choice, check_fraction
from torch_geometric_fair.utils.errors import InputError

_MOST_KNOTS, _FEWEST_SCORES = 2000, 5


class ScoreEqualizer(StatisticsModule):
    r"""Maps each group's scores, by their quantiles, to the groups' common barycentre, as in
    `"Fair Regression with Wasserstein Barycenters" <https://arxiv.org/abs/2006.07286>`_.

    .. math::
        s' = \sum_h p_h \, F_h^{-1}(F_g(s)),

    for a score :math:`s` in group :math:`g`, where :math:`F_h` is the distribution of the scores
    in group :math:`h`, and :math:`p_h` its share. The groups then agree at every threshold, up to
    sampling error, and the order within a group is kept. Equal scores within a group stay equal,
    so a model with few different scores keeps some gap.

    **It needs each person's attribute when deciding, and treats equal scores differently by
    group. That is unlawful in some uses**, such as employment tests in the United States.

    Args:
        criterion: ``'statistical_parity'`` uses all scores, and needs no labels.
            ``'equal_opportunity'`` uses those of the positives.
        strength: The share of the way that a score moves. It may be changed after the fit.
    """

    def __init__(
        self,
        criterion: Literal["statistical_parity", "equal_opportunity"] = "statistical_parity",
        *,
        strength: float = 1.0,
    ) -> None:
        super().__init__()
        check_choice(("statistical_parity", "equal_opportunity"), criterion=criterion)
        check_fraction(strength=strength)
        self.criterion = criterion
        self.strength = strength
        self._labels: list[Any] = []
        self._maps: list[np.ndarray] = []  # [2, knots] for each group, and last for the unknown

    @property
    def groups(self) -> list[Any]:
        """Those that it was fitted on."""
        return list(self._labels)

    def fit(self, scores: Any, metadata: Any, target: Any = None, *, positive: Any = None) -> Self:
        """Learns the maps. Scores of nodes that the model trained on are unlike those of others.

        Args:
            scores: One for each node, on any scale.
            metadata: Each node's group, as numbers or words. Negative, NaN and ``None`` are
                unknown.
            target: Each node's label, for equal opportunity.
            positive: The positive label, if it is not 1, true or yes.
        """
        values = _as_scores(scores)
        groups = as_groups(metadata, "metadata", len(values), two_signs=True)
        if len(groups.labels) < 2:
            raise InputError(f"metadata needs two groups or more, and has {groups.labels}")
        counted, kind = groups.codes >= 0, "scores"
        if self.criterion == "equal_opportunity":
            counted, kind = counted & _positives(target, positive, len(values)), "positives"
        samples = [np.sort(values[rows & counted]) for _, rows in groups.members()]
        for label, sample in zip(groups.labels, samples, strict=True):
            if len(sample) < _FEWEST_SCORES:
                raise InputError(
                    f"the group {label!r} has {len(sample)} {kind}, and its quantiles need "
                    f"{_FEWEST_SCORES}; merge it with another, or mark it unknown"
                )
        pooled, ends = np.sort(values[counted]), (values.min(), values.max())
        self._maps = [_map(sample, samples, ends) for sample in (*samples, pooled)]
        self._labels = groups.labels
        return self

    def forward(self, scores: Any, metadata: Any) -> Any:
        """The new scores, without gradient: a tensor for a tensor, and otherwise an array.

        Args:
            scores: One for each node. Those outside the range of the fit stay as they are.
            metadata: Each node's group. An unknown one is mapped by the quantiles of all groups.
        """
        if not self._maps:
            raise InputError("this ScoreEqualizer is not fitted; call fit(scores, metadata)")
        check_fraction(strength=self.strength)
        values = _as_scores(scores)
        groups = as_groups(metadata, "metadata", len(values), signed=-1 in self._labels)
        numbers, moved = np.full(len(values), len(self._labels)), values.copy()
        for label, rows in groups.members():
            if label not in self._labels:
                raise InputError(f"the group {label!r} is not among the fitted {self._labels[:10]}")
            numbers[rows] = self._labels.index(label)
        for number, (knots, images) in enumerate(self._maps):
            rows = (numbers == number) & (values >= knots[0]) & (values <= knots[-1])
            moved[rows] = np.interp(values[rows], knots, images)
        moved = (self.strength * moved + (1 - self.strength) * values).reshape(np.shape(scores))
        if not isinstance(scores, Tensor):
            return moved
        dtype = scores.dtype if scores.is_floating_point() else torch.get_default_dtype()
        return torch.from_numpy(moved).to(scores.device, dtype)

    def _export_statistics(self) -> dict[str, Tensor]:
        labels = torch.tensor(list(json.dumps(self._labels).encode()), dtype=torch.uint8)
        settings = [self.strength, self.criterion == "equal_opportunity"]
        own = {"groups": labels, "settings": torch.tensor(settings, dtype=torch.float64)}
        return own | {f"{i}": torch.from_numpy(x) for i, x in enumerate(self._maps)}

    def _restore_statistics(self, statistics: dict[str, Tensor]) -> None:
        labels = json.loads(statistics.pop("groups").numpy().tobytes())
        self._maps = [statistics[f"{i}"].numpy() for i in range(len(labels) + bool(labels))]
        self._labels = labels
        if "settings" in statistics:
            self.strength, is_opportunity = statistics["settings"].tolist()
            self.criterion = "equal_opportunity" if is_opportunity else "statistical_parity"

    def extra_repr(self) -> str:
        return f"{self.criterion!r}, strength={self.strength}"


def _as_scores(scores: Any) -> np.ndarray:
    values = scores.detach().cpu().double() if isinstance(scores, Tensor) else scores
    array = np.asarray(values, dtype=float)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(
            f"scores must hold one number for each node, got shape {list(array.shape)}; "
            "pass the positive class's column"
        )
    if not np.isfinite(array).all():
        raise InputError("scores hold NaN or infinity")
    return array.ravel()


def _positives(target: Any, positive: Any, length: int) -> np.ndarray:
    if target is None:
        raise InputError("equal opportunity needs target, each node's label")
    labels = as_groups(target, "target", length, signed=positive is not None)
    if positive is None and labels.labels:
        positive = plain_positive(labels.labels)
    if positive not in labels.labels:
        raise InputError(f"target has {labels.labels[:10]}; name one of them with positive=")
    return labels.codes == labels.labels.index(positive)


def _map(own: np.ndarray, samples: list[np.ndarray], ends: tuple[float, float]) -> np.ndarray:
    """Knots and their images. It is anchored at the ``ends``, to keep the order out to them."""
    knots, first = np.unique(own, return_index=True)
    levels = (rankdata(own)[first] - 0.5) / len(own)
    chosen = np.unique(np.linspace(0, len(knots) - 1, _MOST_KNOTS).round().astype(int))
    knots, levels = knots[chosen], levels[chosen]
    quantiles = [
        np.interp(levels * len(each) - 0.5, np.arange(len(each)), each) for each in samples
    ]
    pairs = np.stack([knots, np.average(quantiles, axis=0, weights=list(map(len, samples)))])
    low = np.full((2, int(ends[0] < knots[0])), ends[0])
    return np.hstack([low, pairs, np.full((2, int(ends[1] > knots[-1])), ends[1])])
