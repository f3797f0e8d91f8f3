"""The loss of one triple against its negatives, and its slope in each distance.

``distances[0]`` is the triple's own. A negative that must not count is at infinity. The loops
avoid the C library's exp and log, which would keep them from being vectorised.
"""

from typing import Any

import numpy as np

from torch_geometric_fair.kernels.jit import inline, part

LOSSES = ("margin", "self_adversarial", "softmax")
_MARGIN, _SELF_ADVERSARIAL, _SOFTMAX = range(3)
# numba widens arithmetic with a plain Python number to float64.
f32: Any = np.float32


@inline
def _decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to float32's precision, and 0 from 80 on."""
    power = min(x, f32(80)) * f32(-1.4426950409)
    whole = np.floor(power + f32(0.5))
    y = (power - whole) * f32(0.6931471806)
    series = f32(1 / 24) + y * (f32(1 / 120) + y * f32(1 / 720))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * series)))
    scale = np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)
    return series * scale if x < f32(80) else f32(0)


@inline
def _softplus_and_sigmoid(x: float) -> tuple[float, float]:
    small = _decay(abs(x))
    z = small / (f32(2) + small)  # log(1 + small) is 2 artanh(z)
    w = z * z
    series = f32(1 / 7) + w * (f32(1 / 9) + w * f32(1 / 11))
    log = f32(2) * z * (f32(1) + w * (f32(1 / 3) + w * (f32(1 / 5) + w * series)))
    return max(x, f32(0)) + log, (f32(1) if x > 0 else small) / (f32(1) + small)


@inline
def _softmin(distances: np.ndarray, sharpness: float, out: np.ndarray) -> tuple[float, float]:
    """Writes unnormalised weights, and returns the least distance and the weights' sum."""
    least, total = f32(1e30), f32(0)
    for distance in distances:
        least = min(least, distance)
    for k in range(len(distances)):
        out[k] = _decay(sharpness * (distances[k] - least))
        total += out[k]
    return least, total


@part
def loss_and_slopes(
    kind: int, distances: np.ndarray, margin: float, temperature: float, slopes: np.ndarray
) -> float:
    own, others, other_slopes = distances[0], distances[1:], slopes[1:]
    loss, sharpness = f32(0), f32(1) / temperature
    if kind == _SOFTMAX:
        least, total = _softmin(distances, sharpness, slopes)
        for k in range(len(slopes)):
            slopes[k] *= -sharpness / total
        slopes[0] += sharpness
        return sharpness * (own - least) + np.log(total)

    if kind == _SELF_ADVERSARIAL:
        total = max(_softmin(others, sharpness, other_slopes)[1], f32(1))
        for k in range(len(others)):
            softplus, sigmoid = _softplus_and_sigmoid(margin - others[k])
            loss += other_slopes[k] * softplus
            other_slopes[k] *= -sigmoid / total
        softplus, slopes[0] = _softplus_and_sigmoid(own - margin)
        return softplus + loss / total

    share, pull = f32(1 / len(others)), f32(0)
    for k in range(len(others)):
        violation = margin + own - others[k]
        loss += max(violation, f32(0))
        other_slopes[k] = -share if violation > 0 else f32(0)
        pull -= other_slopes[k]
    slopes[0] = pull
    return loss * share
