"""How scores differ between groups: at every threshold, and in what they mean."""

from typing import Any

import numpy as np

from torch_geometric_fair.metadata.groups import FEWEST_SHOWN, Groups, named
from torch_geometric_fair.metrics.intervals import CONFIDENCE

_MOST_STEPS, _STEP_SIZE, _BANDS = 100, 2 * FEWEST_SHOWN, 5


def gaps_at(thresholds: np.ndarray, scores: np.ndarray, groups: Groups) -> np.ndarray:
    """The parity gap if everyone from each threshold up were selected."""
    lowest, highest = np.ones(len(thresholds)), np.zeros(len(thresholds))
    for _, rows in groups.members():
        rates = 1 - np.searchsorted(np.sort(scores[rows]), thresholds) / rows.sum()
        lowest, highest = np.minimum(lowest, rates), np.maximum(highest, rates)
    return highest - lowest


def threshold_gaps(scores: np.ndarray, groups: Groups) -> dict[str, Any]:
    """The largest is over all thresholds. The curve moves by many people a step, since a step of
    one would show that person's group."""
    known = np.sort(scores[groups.codes >= 0])
    thresholds = np.unique(known)
    gaps = gaps_at(thresholds, scores, groups)
    steps = _cuts(known, min(len(known) // _STEP_SIZE, _MOST_STEPS))
    sizes = np.sort(groups.sizes)
    # The Kolmogorov-Smirnov bound for the two smallest groups, at a level that holds for all pairs.
    pairs = len(sizes) * (len(sizes) - 1) / 2
    chance = np.sqrt(np.log(2 * pairs / (1 - CONFIDENCE)) / 2 * (1 / sizes[:2]).sum())
    return {
        "largest_gap": float(gaps.max()),
        "at": _rounded(thresholds[gaps.argmax()]),
        "chance": min(float(chance), 1.0),
        "curve": [
            {"threshold": float(each), "gap": float(gap)}
            for each, gap in zip(steps, gaps_at(steps, scores, groups), strict=True)
        ],
    }


def calibration(scores: np.ndarray, is_positive: np.ndarray, groups: Groups) -> list[Any]:
    """For each fifth of the scores, each group's mean score and share of positive outcomes."""
    cuts = _cuts(np.sort(scores), _BANDS)
    bands, edges, found = np.searchsorted(cuts, scores, "right"), [None, *cuts.tolist(), None], []
    for band in range(len(cuts) + 1):
        cells = {named(label): rows & (bands == band) for label, rows in groups.members()}
        shown = {
            label: {
                "size": int(rows.sum()),
                "mean_score": float(scores[rows].mean()),
                "outcome_rate": float(is_positive[rows].mean()),
            }
            for label, rows in cells.items()
            if rows.sum() >= FEWEST_SHOWN
        }
        if shown:
            found.append({"from": edges[band], "below": edges[band + 1], "groups": shown})
    return found


def _cuts(ordered: np.ndarray, parts: int) -> np.ndarray:
    """Near its quantiles, with at least ten scores between any two, and beyond the ends."""
    cuts, below = [], 0
    for place in np.arange(1, parts if len(ordered) else 0) * len(ordered) // max(parts, 1):
        cut = _rounded(ordered[place])
        count = int(np.searchsorted(ordered, cut))
        if min(count - below, len(ordered) - count) >= FEWEST_SHOWN:
            cuts.append(cut)
            below = count
    return np.array(cuts)


def _rounded(score: float) -> float:
    return float(f"{score:.4g}")
