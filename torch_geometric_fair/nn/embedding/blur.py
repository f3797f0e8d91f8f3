"""Noise for a new person's vector, which hides what a filter leaves.

A person's noise should stay the same, or an observer averages it away. No two people should share
it, or it marks what they have in common.
"""

from collections.abc import Iterable

import numpy as np

from torch_geometric_fair.mixing.secret import Secret

_COMMON_LENGTH = 2  # many people have the same history of up to so many targets
_SEEDING_KEYS = 8  # the lowest of a history, which one more target seldom changes


def history_draws(keys: np.ndarray, otherwise: int | None = None) -> np.random.Generator:
    """Seeded by the secret keys of a history's targets, if they tell their owner from others."""
    if len(keys) <= _COMMON_LENGTH:
        return np.random.default_rng(otherwise)
    return Secret(0, np.sort(keys)[:_SEEDING_KEYS]).generator("blur")


def person_draws(keys: np.ndarray, person: str) -> np.random.Generator:
    return Secret(0, keys[:_SEEDING_KEYS]).generator(f"blur of {person}")


def blurred(
    vectors: np.ndarray, blur: np.ndarray, draws: Iterable[np.random.Generator]
) -> np.ndarray:
    """``blur`` has three rows: a factor for the vectors, a shift, and the spread of the noise."""
    noise = [each.standard_normal(blur.shape[1], np.float32) for each in draws]
    return blur[0] * vectors + blur[1] + blur[2] * np.reshape(noise, vectors.shape)
