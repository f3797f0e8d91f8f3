"""Random draws that the owner of the data can repeat, and a reader of the result cannot."""

import hashlib

import numpy as np


class Secret:
    """Its key is a hash of the seed and of the private inputs."""

    def __init__(self, seed: int, *inputs: np.ndarray) -> None:
        digest = hashlib.sha256(str(seed).encode())
        for each in inputs:
            digest.update(np.ascontiguousarray(each).data)
        self._key = digest.digest()

    def order(self, purpose: str, size: int) -> np.ndarray:
        """A uniform permutation. Knowing most of it, or one for another purpose, tells no more."""
        return np.frombuffer(self._stream(purpose, 8 * size), "<u8").argsort()

    def part(self, purpose: str) -> "Secret":
        return Secret(0, np.frombuffer(self._stream(purpose, 32), np.uint8))

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(np.frombuffer(self._stream(purpose, 32), "<u4"))

    def _stream(self, purpose: str, length: int) -> bytes:
        return hashlib.shake_256(self._key + purpose.encode()).digest(length)
