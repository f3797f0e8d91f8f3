"""Gradient-boosted trees on binned features, grown leaf by leaf."""

import numpy as np

from torch_geometric_fair.kernels.core.jit import kernel, part
from torch_geometric_fair.kernels.core.simd import LANES, add_four, load

BINS = 63
TREES, LEAVES, RATE = 60, 16, 0.15
_FEATURES_AT_ONCE = 32
_NODES = 2 * LEAVES - 1
_LEAST_CURVATURE = np.float32(1e-3)


@part
def _count(
    bins: np.ndarray, rows: np.ndarray, terms: np.ndarray, sums: np.ndarray, histogram: np.ndarray
) -> None:
    """``histogram[bin, :, feature]`` sums the slopes, the curvatures and the rows. They are first
    summed side by side, where one instruction adds all three, for features that fit the cache."""
    for first in range(0, bins.shape[1], _FEATURES_AT_ONCE):
        count = min(_FEATURES_AT_ONCE, bins.shape[1] - first)
        sums.fill(0)
        for row in rows:
            added, places = load(terms, row, 0), bins[row, first:]
            for feature in range(count):
                add_four(sums, places[feature], 4 * feature, added)
        for place in range(BINS):
            for term in range(3):
                summed, kept = sums[place, term:], histogram[place, term, first:]
                for feature in range(count):
                    kept[feature] = summed[4 * feature]


@part
def _best_split(
    histogram: np.ndarray, fewest: np.float32, scratch: np.ndarray
) -> tuple[float, int, int, float]:
    """The gain, feature and last left bin of the best split, and the node's value as a leaf."""
    slope = curvature = count = np.float32(0)
    for place in range(BINS):
        slope += histogram[place, 0, 0]
        curvature += histogram[place, 1, 0]
        count += histogram[place, 2, 0]
    value = float(-RATE * slope / max(curvature, _LEAST_CURVATURE))
    if count < 2 * fewest:
        return 0.0, 0, 0, value

    scratch.fill(0)
    slopes, curvatures, counts = scratch[0], scratch[1], scratch[2]
    gains, places = scratch[3], scratch[4]
    for place in range(BINS - 1):
        added = histogram[place]
        for f in range(len(gains)):  # without branches, so that it runs on all features at once
            g, h, n = slopes[f] + added[0, f], curvatures[f] + added[1, f], counts[f] + added[2, f]
            slopes[f], curvatures[f], counts[f] = g, h, n
            gain = g * g / h + (slope - g) * (slope - g) / (curvature - h)
            is_large = (min(n, count - n) >= fewest) & (min(h, curvature - h) >= _LEAST_CURVATURE)
            is_better = is_large & (gain > gains[f])
            places[f] = np.float32(place) if is_better else places[f]
            gains[f] = gain if is_better else gains[f]
    best = 0
    for feature in range(len(gains)):
        if gains[feature] > gains[best]:
            best = feature
    return float(gains[best] - slope * slope / curvature), best, int(places[best]), value


@part
def _partition(column: np.ndarray, rows: np.ndarray, last_left: int) -> int:
    left = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[left] = rows[left], row
        left += column[row] <= last_left
    return left


@kernel
def boost(
    bins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    are_classes: bool,
    fewest: int,
    stride: int,
) -> np.ndarray:
    """Trains on the first ``len(targets)`` rows of ``bins``, and returns the scores of all.

    Of the rows whose target is 0, a tree sees one in ``stride``. A leaf holds ``fewest`` or more.
    """
    scores = np.zeros(len(bins))
    terms = np.ones((len(targets) + LANES, 4), np.float32)  # a load reads beyond its row
    rows, sums = (
        np.empty(len(targets), np.int64),
        np.empty((BINS, 4 * _FEATURES_AT_ONCE), np.float32),
    )
    histograms = np.empty((_NODES, BINS, 3, bins.shape[1]), np.float32)
    scratch = np.empty((5, bins.shape[1]), np.float32)
    gains, values = np.empty(_NODES), np.empty(_NODES)
    starts, stops = np.zeros(_NODES, np.int64), np.zeros(_NODES, np.int64)
    features, edges = np.zeros(_NODES, np.int64), np.zeros(_NODES, np.int64)
    children = np.zeros(_NODES, np.int64)  # the left one, with the right one after it

    for tree in range(TREES):
        stops[0] = 0
        for row in range(len(targets)):
            if targets[row] != 0 or (row + tree) % stride == 0:
                weight = weights[row] * (1 if targets[row] != 0 else stride)
                guess = 1 / (1 + np.exp(-scores[row])) if are_classes else scores[row]
                terms[row, 0] = weight * (guess - targets[row])
                terms[row, 1] = weight * (guess * (1 - guess) if are_classes else 1.0)
                rows[stops[0]] = row
                stops[0] += 1
        _count(bins, rows[: stops[0]], terms, sums, histograms[0])

        judged, made = 0, 1
        while True:
            for node in range(judged, made):
                found = _best_split(histograms[node], np.float32(fewest), scratch)
                gains[node], features[node], edges[node], values[node] = found
                children[node] = 0
            judged, parent = made, 0
            for node in range(made):
                if gains[node] > gains[parent]:
                    parent = node
            if made == _NODES or not gains[parent] > 0:
                break
            start, stop = starts[parent], stops[parent]
            middle = start + _partition(bins[:, features[parent]], rows[start:stop], edges[parent])
            starts[made], stops[made] = start, middle
            starts[made + 1], stops[made + 1] = middle, stop
            small = made + (middle - start > stop - middle)
            _count(bins, rows[starts[small] : stops[small]], terms, sums, histograms[small])
            whole, counted = histograms[parent].ravel(), histograms[small].ravel()
            rest = histograms[2 * made + 1 - small].ravel()
            for place in range(len(rest)):
                rest[place] = whole[place] - counted[place]
            children[parent], gains[parent] = made, 0.0
            made += 2

        for row in range(len(bins)):
            node = 0
            while children[node]:
                node = children[node] + (bins[row, features[node]] > edges[node])
            scores[row] += values[node]
    return scores
