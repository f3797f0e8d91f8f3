"""Privacy noise. Both mechanisms are coin flips, so no floating-point sample can leak."""

from collections.abc import Callable

import numpy as np

Noise = Callable[[int], bytes]
"""Returns that many random bytes. Outside tests it is ``os.urandom``."""


def coin_flips(probabilities: np.ndarray | float, count: int, noise: Noise) -> np.ndarray:
    """Each probability, of at most a half, is rounded up to a multiple of 2⁻⁶⁴ above 0."""
    thresholds = np.maximum(np.ceil(np.multiply(probabilities, 2.0**64)), 1).astype(np.uint64)
    return np.frombuffer(noise(8 * count), np.uint64) < thresholds


def upset_probability(gaps: np.ndarray, vote_lambda: float) -> np.ndarray:
    """The chance that Laplace noise of scale 1/λ on both counts overturns a lead of ``gaps``."""
    scaled = vote_lambda * np.abs(gaps)
    return (2 + scaled) * np.exp(-scaled) / 4


def noisy_labels(leads: np.ndarray, vote_lambda: float, noise: Noise) -> np.ndarray:
    """Samples the noisy argmax of two counts, given the lead of class 1 over class 0."""
    upset = 0.5 * (leads == 0) if np.isinf(vote_lambda) else upset_probability(leads, vote_lambda)
    return (leads > 0) ^ coin_flips(upset, len(leads), noise)
