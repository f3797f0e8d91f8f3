"""Everything that is measured on one system's decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from torch_geometric_fair.metadata.groups import FEWEST_SHOWN, Groups, intersections, named
from torch_geometric_fair.metrics.decisions.group_gaps import GroupGaps
from torch_geometric_fair.metrics.decisions.labels import numbered
from torch_geometric_fair.metrics.decisions.rates import Rates
from torch_geometric_fair.metrics.decisions.score_gaps import calibration, threshold_gaps
from torch_geometric_fair.metrics.intervals import auc_with_influence, wilson_interval, z_score

_MOST_NAMED = 10  # of the groups that are too small to show; a column of names would list people


@dataclass(frozen=True)
class Decisions:
    decided: np.ndarray  # places among the classes; of two, the second is the positive one
    y: np.ndarray  # the outcomes, likewise, or -1
    classes: list[Any]
    attributes: dict[str, Groups]
    scores: np.ndarray | None = None  # of the positive class, or NaN

    def figures(self) -> dict[str, Any]:
        """Plain data, between the attributes' intersections and then for each alone."""
        alone = self.attributes if len(self.attributes) > 1 else {}
        by_attribute = {name: self._between({name: each}) for name, each in alone.items()}
        own = self._between(self.attributes)
        return {"nodes": len(self.decided), **own, "by_attribute": by_attribute}

    def _between(self, attributes: dict[str, Groups]) -> dict[str, Any]:
        every = intersections(list(attributes.values()))
        coded = numbered(self.decided, self.y, self.classes)
        found = GroupGaps(coded, {"": every}, drops_tiny=True).to_dict()
        groups = every.without(every.is_tiny)
        # Of many classes, the details are about the one whose rates differ most.
        code = max(coded.positives, key=lambda each: _gap(self._rates(each, groups)))
        rates = self._rates(code, groups)
        highest = max((rates.hits / rates.sizes).tolist(), default=0)
        for label, rows in groups.members():
            found["groups"][named(label)] |= self._of_group(rows, code, highest)
        ratios = [each["impact_ratio"] for each in found["groups"].values()]
        return found | {
            "attribute": " & ".join(attributes),
            "compared_class": self.classes[code],
            "impact_ratio": min(ratios) if rates.is_comparable and highest else None,
            "unknown": int((every.codes < 0).sum()),
            **self._tiny(every, code, rates),
            **self._of_scores(groups),
        }

    def _rates(self, code: int, groups: Groups) -> Rates:
        everyone = np.full(len(self.decided), True)
        return Rates.of(self.decided == code, everyone, groups.codes, len(groups.labels))

    def _of_group(self, rows: np.ndarray, code: int, highest: float) -> dict[str, Any]:
        is_selected, y = self.decided[rows] == code, self.y[rows]
        rate = wilson_interval(float(is_selected.mean()), len(y), z_score())
        found = {
            "selection_interval": [rate.low, rate.high],
            "impact_ratio": rate.value / highest if highest else None,
            "precision": _share((y == code)[is_selected & (y >= 0)]),
            "error_rate": _share((self.decided[rows] != y)[y >= 0]),
        }
        if self.scores is not None:
            is_scored = (y >= 0) & ~np.isnan(self.scores[rows])
            if np.bincount(y[is_scored], minlength=2).min() >= FEWEST_SHOWN:
                found["auc"] = auc_with_influence(self.scores[rows][is_scored], y[is_scored] == 1)[
                    0
                ]
        return found

    def _tiny(self, every: Groups, code: int, others: Rates) -> dict[str, Any]:
        shown, hidden = {}, []
        own, left_out = self._rates(code, every), np.flatnonzero(every.is_tiny & (every.sizes > 0))
        for each in left_out:
            name, size = named(every.labels[each]), int(own.sizes[each])
            if size < FEWEST_SHOWN:
                hidden.append(name)
                continue
            rate = wilson_interval(own.hits[each] / size, size, z_score())
            pair = np.array([[own.hits[each], others.hits.sum()], [size, others.sizes.sum()]])
            shown[name] = {
                "size": size,
                "selection_rate": float(rate.value),
                "selection_interval": [float(rate.low), float(rate.high)],
                "stands_out": Rates(*pair).interval(len(left_out)).low > 0,
            }
        names = hidden if len(hidden) <= _MOST_NAMED else []
        return {"small_groups": shown, "hidden_groups": {"count": len(hidden), "names": names}}

    def _of_scores(self, groups: Groups) -> dict[str, Any]:
        if self.scores is None:
            return {}
        rows = ~np.isnan(self.scores)
        scores, y, groups = self.scores[rows], self.y[rows], groups.select(rows).without_small()
        if len(groups.labels) < 2:
            return {}
        known = y >= 0
        bands = calibration(scores[known], y[known] == 1, groups.select(known))
        return {"thresholds": threshold_gaps(scores, groups), "calibration": bands}


def _gap(rates: Rates) -> float:
    return rates.gap() if rates.is_comparable else 0.0


def _share(hits: np.ndarray) -> float | None:
    return float(hits.mean()) if len(hits) >= FEWEST_SHOWN else None
