"""How far a classifier's decisions differ between groups."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from torch_geometric_fair.metadata.groups import (
    FEWEST_SHOWN,
    Groups,
    as_groups,
    intersections,
    named,
)
from torch_geometric_fair.metrics.decisions.labels import Coded, coded
from torch_geometric_fair.metrics.decisions.rates import Rates
from torch_geometric_fair.metrics.intervals import CONFIDENCE
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.lazy import lazy_property

GAPS = {
    "statistical_parity": ("selection_rate",),
    "equal_opportunity": ("true_positive_rate",),
    "equalized_odds": ("true_positive_rate", "false_positive_rate"),
}
_NEEDS = {"true_positive_rate": "positive label", "false_positive_rate": "other known label"}
_MOST_GROUPS = 1000


class GroupGaps(dict[str, float]):
    """What :func:`group_gaps` returns: a dict of the three gaps, with their details as attributes.

    Args:
        decisions: The decisions and labels, as :func:`group_gaps` has coded them.
        attributes: Each attribute's groups, by its name.
        drops_tiny: Whether to leave out tiny groups, and any rate among fewer than ten nodes.
    """

    def __init__(
        self, decisions: Coded, attributes: dict[str, Groups], drops_tiny: bool = False
    ) -> None:
        self._decisions, self._attributes, self._drops_tiny = decisions, attributes, drops_tiny
        every = intersections(list(attributes.values()))
        self._groups = groups = every.without(every.is_tiny & drops_tiny)
        prediction, target, positives = decisions
        self._rates: dict[str, dict[Any, Rates]] = {}
        for code, name in positives.items():
            counted = {
                "selection_rate": np.full(len(target), True),
                "true_positive_rate": target == code,
                "false_positive_rate": (target != code) & (target >= 0),
            }
            for kind, rows in counted.items():
                rates = Rates.of(prediction == code, rows, groups.codes, len(groups.labels))
                self._rates.setdefault(kind, {})[name] = rates.among(FEWEST_SHOWN * drops_tiny)
        super().__init__(
            {gap: max((r.gap() for r in self._parts(gap)), default=np.nan) for gap in GAPS}
        )

    @lazy_property
    def groups(self) -> dict[Any, dict[str, Any]]:
        """Each group's ``size``, ``selection_rate``, ``true_positive_rate`` and
        ``false_positive_rate``. A rate without a node is ``None``. If several classes are the
        positive one in turn, each rate is a dict by class."""
        table: dict[Any, dict[str, Any]] = {}
        for code, (label, size) in enumerate(
            zip(self._groups.labels, self._groups.sizes, strict=True)
        ):
            table[label] = {"size": int(size)}
            for kind, by_class in self._rates.items():
                rates = {name: each.rate(code) for name, each in by_class.items()}
                table[label][kind] = rates if len(rates) > 1 else next(iter(rates.values()))
        return table

    @lazy_property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """Each gap's 95% interval, which allows for taking the largest of many differences."""
        found: dict[str, tuple[float, float] | None] = dict.fromkeys(GAPS)
        for gap in GAPS:
            if parts := self._parts(gap):
                each = [rates.interval(len(parts)) for rates in parts]
                found[gap] = max(e.low for e in each), max(e.high for e in each)
        return found

    @lazy_property
    def chance(self) -> dict[str, dict[str, float] | None]:
        """The gaps that a perfectly fair classifier would show on this many nodes: their ``mean``,
        and the ``high`` value that they stay under 19 times in 20."""
        found: dict[str, dict[str, float] | None] = dict.fromkeys(GAPS)
        for gap in GAPS:
            if parts := self._parts(gap):
                generator = np.random.default_rng(0)
                draws = np.max([rates.chance_gaps(generator) for rates in parts], axis=0)
                high = np.quantile(draws, CONFIDENCE)
                found[gap] = {"mean": float(draws.mean()), "high": float(high)}
        return found

    @lazy_property
    def by_attribute(self) -> dict[str, "GroupGaps"]:
        """The same for each attribute alone."""
        return {
            name: GroupGaps(self._decisions, {name: groups}, self._drops_tiny)
            for name, groups in self._attributes.items()
        }

    @lazy_property
    def notes(self) -> list[str]:
        """Why a gap is undefined, or leaves a group out."""
        if len(self._groups.labels) < 2:
            return ["No gap is defined: there are fewer than two known groups to compare."]
        notes, (few, lack) = [], ("too few", "hardly a") if self._drops_tiny else ("none", "no")
        for kind, need in _NEEDS.items():
            sizes, name = (
                sum(each.sizes for each in self._rates[kind].values()),
                kind.replace("_", " "),
            )
            absent = [self._groups.labels[code] for code in np.flatnonzero(sizes == 0)]
            if not any(each.is_comparable for each in self._rates[kind].values()):
                cause = f"it needs two groups with some {need}"
                cause += f", and {absent[:5]} have {few}" if absent else ""
                notes.append(f"The gap in the {name} is undefined: {cause}.")
            elif absent:
                notes.append(f"The gap in the {name} leaves out {absent[:5]}, with {lack} {need}.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain data for JSON, with ``None`` for an undefined gap."""
        alone = self.by_attribute if len(self._attributes) > 1 else {}
        return {
            **{gap: None if np.isnan(value) else value for gap, value in self.items()},
            "intervals": self.intervals,
            "chance": self.chance,
            "groups": {named(label): dict(rates) for label, rates in self.groups.items()},
            "by_attribute": {name: each.to_dict() for name, each in alone.items()},
            "notes": self.notes,
        }

    def _parts(self, gap: str) -> list[Rates]:
        """None, unless each kind of rate in the gap can be compared for some class."""
        kinds = [[r for r in self._rates[kind].values() if r.is_comparable] for kind in GAPS[gap]]
        return [rates for kind in kinds for rates in kind] if all(kinds) else []


def group_gaps(prediction: Any, target: Any, group: Any, *, positive: Any = None) -> GroupGaps:
    """The largest difference between two groups in three rates, each between 0 and 1.

    ``'statistical_parity'`` compares the shares of positive decisions, ``'equal_opportunity'`` the
    true-positive rates, and ``'equalized_odds'`` is the larger of the true- and false-positive
    gaps. A group with no node for a rate is left out of it. A gap with fewer than two groups is
    NaN, and a warning says why. :class:`GroupGaps` has each group's rates, intervals, and the gaps
    that chance alone would give.

    Each argument may be a tensor, an array, a list or a column, of numbers or of words. NaN and
    ``None`` are unknown. So is a negative label or group, unless the coding is -1 and 1.

    Args:
        prediction: The predicted class of each node.
        target: The true class. Nodes with an unknown one count for statistical parity only.
        group: Each node's group. Several attributes come as a dict, a data frame, a list or a
            matrix's columns; the gaps are then between their intersections.
        positive: The positive class. It is needed for two classes other than 0 and 1, -1 and 1,
            no and yes, or false and true. Of more classes, each by default is positive in turn,
            and the worst counts.
    """
    decisions = coded(
        _flat(prediction), _flat(target), getattr(positive, "tolist", lambda: positive)()
    )
    size = len(decisions.target)
    gaps = GroupGaps(decisions, {n: _groups(g, n, size) for n, g in _columns(group).items()})
    if np.isnan(list(gaps.values())).any():
        warnings.warn(" ".join(gaps.notes), stacklevel=2)
    return gaps


def _flat(values: Any) -> Any:
    return values.reshape(-1) if hasattr(values, "reshape") and values.ndim > 1 else values


def _columns(group: Any) -> dict[str, Any]:
    if isinstance(group, Mapping) or hasattr(group, "columns"):
        columns = {str(name): group[name] for name in getattr(group, "columns", group)}
    elif isinstance(group, list | tuple) and group and np.ndim(group[0]) > 0:
        columns = {f"attribute {number}": each for number, each in enumerate(group, 1)}
    elif getattr(group, "ndim", 1) == 2:
        columns = {f"attribute {number}": each for number, each in enumerate(group.T, 1)}
    else:
        columns = {"group": group}
    if not columns:
        raise InputError("group has no attribute")
    return columns


def _groups(values: Any, name: str, length: int) -> Groups:
    groups = as_groups(values, name, length, two_signs=True, fractions=True)
    if len(groups.labels) > _MOST_GROUPS:
        raise InputError(f"{name} has over {_MOST_GROUPS:,} values; cut a number into classes")
    return groups
