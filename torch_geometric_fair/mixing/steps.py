"""Steps that bring the groups nearer to a secret random split. Most change ``x`` in place.

Groups that are made exactly equal mirror each other, which a probe can use. So the target of a
step is the difference that the same attribute shows once it is dealt out at random: its decoy.
"""

import numpy as np
import scipy.sparse

from torch_geometric_fair.mixing import geometry

_TAIL, _TAIL_ROUNDS = 2.0, 5  # times the median of the whitened squared lengths
_SPIKE, _BLUR = 0.05, 0.3  # a share of the rows, and of the spread
_BLENDS, _DAMPING, _ROWS_PER_COLUMN = 8, 0.015, 1000
# What is left of a difference and what is added of the decoy's then make up about a whole one.
_DECOY_DAMPING = 0.14
_FEATURES, _AXIS_FEATURES, _ROWS_FOR_SLOPES = 640, 160, 4000
_ROWS_PER_CHANNEL = 4  # with fewer, a covariance is mostly noise
_RANKS = 1, 3, 10, 30, 60  # the last is where the pushes fade out
_LOCAL_GAIN, _LONGEST_PUSH = 0.5, 0.2


def without_spikes(x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A copy, if many rows share a value, such as a ReLU's zero. It is blurred: moved by a hair, it
    would tell the group."""
    sample = np.sort(x[:: len(x) // _ROWS_FOR_SLOPES + 1], axis=0)
    run, blurred = max(int(_SPIKE * len(sample)), 2), x
    for column in np.flatnonzero((sample[run:] == sample[:-run]).any(axis=0)):
        values, blurred = sample[:, column], x.copy() if blurred is x else blurred
        rows = np.flatnonzero(np.isin(x[:, column], values[run:][values[run:] == values[:-run]]))
        blurred[rows, column] += _BLUR * values.std() * generator.standard_normal(len(rows))
    return blurred


def pull_in_tails(x: np.ndarray) -> None:
    """Where a few rows own a direction, matching it would stretch all the others by their group."""
    for _ in range(_TAIL_ROUNDS):
        mean, white = x.mean(axis=0), geometry.whitened(x)
        lengths = np.einsum("ij,ij->i", white, white)
        # In few dimensions, ordinary rows reach further.
        limit = np.median(lengths) * max(_TAIL, 1 + 20 / white.shape[1])
        far = np.flatnonzero(lengths > max(limit, 1e-6))
        if len(far) == 0 or limit < 1e-6:
            return
        x[far] = mean + (x[far] - mean) * np.sqrt(limit / lengths[far, None])


def match_means(x: np.ndarray, columns: np.ndarray, decoys: np.ndarray) -> None:
    """``columns`` are centred and orthogonal, with a mean square of 1, here and below."""
    for target in (0 * decoys, decoys):
        shift = (columns - target).T @ x / len(x)
        for part in geometry.parts(*x.shape):
            x[part] -= columns[part] @ shift


def scaled(decoys: np.ndarray, x: np.ndarray, strength: float) -> np.ndarray:
    """With the same difference in means, and ``strength`` times all other differences."""
    white = geometry.whitened(x)
    return strength * decoys + (1 - strength) * (white @ (white.T @ decoys / len(x)))


def match_features(
    x: np.ndarray,
    columns: np.ndarray,
    decoys: np.ndarray,
    whiten: bool,
    channels: np.ndarray,
    generator: np.random.Generator,
) -> None:
    """The shortest move that matches the means of random ReLU features: a Gauss-Newton step.

    Some lie along the rows of ``channels`` and along the principal axes, where trees look.
    """
    variances, axes = geometry.axes(x)
    first, second = x[generator.integers(len(x), size=(2, _FEATURES))]
    spanned = (first - second) @ axes / (variances.astype(np.float32) if whiten else 1) @ axes.T
    along = [generator.choice(each, _AXIS_FEATURES) for each in (channels, channels, axes.T)]
    ridges = geometry.unit(np.vstack([spanned, *along]))
    knees = np.einsum("ij,ij->i", ridges, x[generator.integers(len(x), size=len(ridges))])
    # The last features have their knee below all rows, and so are linear.
    knees = np.append(knees, np.full(x.shape[1], -np.inf, np.float32))
    ridges = np.vstack([ridges, np.eye(x.shape[1], dtype=np.float32)])

    parts = geometry.parts(len(x), len(ridges))
    both = np.hstack([columns, decoys])
    gaps = sum(np.maximum(x[p] @ ridges.T, knees).T @ both[p] for p in parts) / len(x)
    active = (x[:: len(x) // _ROWS_FOR_SLOPES + 1] @ ridges.T > knees).astype(np.float32)
    system = active.T @ active / len(active) * (ridges @ ridges.T)
    # With few rows for each column, most of a fine difference is noise.
    damping = _DAMPING * max(_ROWS_PER_COLUMN * columns.shape[1] / len(x), 1) ** 2
    own, other = np.hsplit(gaps, 2)
    weights = geometry.ridge_solution(system.copy(), damping, own)
    weights -= geometry.ridge_solution(system, _DECOY_DAMPING * damping, other)
    for part in parts:
        x[part] -= ((columns[part] @ weights.T) * (x[part] @ ridges.T > knees)) @ ridges


def match_channels(x: np.ndarray, classes: np.ndarray, generator: np.random.Generator) -> None:
    """In each channel a class takes the values of its decoy, in its own order. Before that it does
    so in random blends of two channels, whose interplay trees find."""
    known, width = np.flatnonzero(classes >= 0), x.shape[1]
    members = geometry.members(classes[known])
    for is_blended in [True] * _BLENDS + [False]:
        turn, dealt = np.eye(width, dtype=np.float32), generator.permutation(known)
        for pair in generator.permutation(width)[: width // 2 * 2 * is_blended].reshape(-1, 2):
            turn[np.ix_(pair, pair)] = np.linalg.qr(generator.normal(size=(2, 2)))[0]
        values = x @ turn
        for rows in members:  # with a row for each channel, which sorts faster
            own, wanted = (values[each[rows]].T.copy() for each in (known, dealt))
            np.put_along_axis(own, own.argsort(), np.sort(wanted), 1)
            x[known[rows]] = own.T @ turn.T


def match_covariances(x: np.ndarray, classes: np.ndarray, order: np.ndarray) -> None:
    """By Gaussian optimal transport, to the rows that ``order`` deals the class to."""
    large = [m for m in geometry.members(classes) if len(m) >= _ROWS_PER_CHANNEL * x.shape[1]]
    large = [rows for rows in large if classes[rows[0]] >= 0]
    targets = [geometry.covariance(x[order[rows]]) for rows in large]
    for rows, wanted in zip(large, targets, strict=True):
        own, mean = geometry.covariance(x[rows]), x[rows].mean(axis=0)
        root, inverse = _power(own, 0.5), _power(own, -0.5)
        turn = (inverse @ _power(root @ wanted @ root, 0.5) @ inverse).astype(np.float32)
        x[rows] = (x[rows] - mean) @ turn + mean


def mix_neighbours(x: np.ndarray, columns: np.ndarray, whiten: bool) -> None:
    """Rows step away from neighbours that agree with them and towards the others, or the reverse.

    A push is as long as would bring the agreement among the nearest k to chance, going by how
    fast the distances grow with k.
    """
    view = geometry.whitened(x) if whiten else x
    nearest = geometry.neighbours(view, min(_RANKS[-1], len(x) // 2))
    ranks, some = np.arange(1, nearest.shape[1] + 1), slice(0, None, len(x) // _ROWS_FOR_SLOPES + 1)
    distances = np.stack(
        [np.linalg.norm(view[some] - view[each[some]], axis=1) for each in nearest.T]
    )
    distances = np.log(distances.mean(axis=1) + 1e-20)
    growth = np.gradient(distances, np.log(ranks))
    agreements = np.cumsum([columns.T @ columns[each] for each in nearest.T], axis=0) / len(x)

    knots = [k for k in _RANKS[:-1] if k < len(ranks)] + [len(ranks)]
    pushes = np.zeros(nearest.shape, np.float32)
    for k, peak in zip(knots[:-1], np.eye(len(knots)), strict=False):
        excess, mixes = np.linalg.eigh((agreements[k - 1] + agreements[k - 1].T) / (2 * k))
        by_chance = np.sqrt(len(mixes) / (len(x) * k))
        excess -= excess.clip(-by_chance, by_chance)
        weighted = columns @ (_LOCAL_GAIN * growth[k - 1] * mixes * excess @ mixes.T)
        shares = np.interp(np.log(ranks), np.log(knots), peak)
        for rank in np.flatnonzero(shares):
            agreeing = np.einsum("ij,ij->i", weighted, columns[nearest[:, rank]])
            pushes[:, rank] += shares[rank] * agreeing
    starts = np.arange(0, pushes.size + 1, len(ranks))
    pushes.clip(-_LONGEST_PUSH, _LONGEST_PUSH, out=pushes)
    pairs = scipy.sparse.csr_array((pushes.ravel(), nearest.ravel(), starts), (len(x), len(x)))
    away = x * (pairs.sum(axis=0) + pairs.sum(axis=1))[:, None] - pairs @ x - pairs.T @ x
    # A hub is pushed by many.
    x += (
        away
        / (2 * np.maximum(np.bincount(nearest.ravel(), minlength=len(x)) / len(ranks), 1))[:, None]
    )


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(min=max(1e-15 * values[-1], 1e-100)) ** exponent @ vectors.T
