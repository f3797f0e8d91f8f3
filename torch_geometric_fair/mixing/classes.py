"""Attributes as classes, for the steps and the proof that need them. -1 is unknown."""

import numpy as np

from torch_geometric_fair.metadata.attributes import Attribute

_FEWEST_BINS, _MOST_BINS, _ROWS_PER_BIN = 4, 10, 100


def classes_of(attribute: Attribute, bins: int | None = None) -> np.ndarray:
    """A number is cut at its quantiles."""
    known = attribute.known.numpy()
    values = attribute.values.numpy()[known]
    bins = bins or int(np.clip(len(values) // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    if not attribute.categorical and len(attribute.distinct) > bins:
        cuts = np.quantile(values, np.arange(1, bins) / bins)
        spikes = cuts[1:][np.diff(cuts) == 0]  # a value that many share is a bin of its own
        values = np.searchsorted(cuts, values) + np.searchsorted(spikes, values, "right")
    classes = np.full(len(known), -1)
    classes[known] = np.unique(values, return_inverse=True)[1]
    return classes


def joint_classes(attributes: list[Attribute]) -> np.ndarray:
    """One for each combination of values, in which unknown counts as a value."""
    return _combined([classes_of(each) for each in attributes])


def cells_of(
    attributes: list[Attribute], guesses: list[Attribute]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, known or likeliest, and its cell. The proof needs the unknown rows in
    cells of their own, and these go by the guess, as finely as the number of rows allows."""
    classes, cells = [], []
    for attribute, guessed in zip(attributes, guesses, strict=True):
        own, known = classes_of(attribute), attribute.known.numpy()
        classes.append(own.copy())
        if not known.all():
            scores, sizes = guessed.values.numpy(), np.bincount(own[known])
            cuts = np.quantile(scores, sizes.cumsum()[:-1] / sizes.sum())
            cuts = attribute.distinct.numpy() if guessed.categorical else cuts
            likeliest = np.searchsorted(cuts, scores)
            classes[-1][~known] = likeliest[~known]
            bins = int(np.clip((~known).sum() // _ROWS_PER_BIN, 2, _MOST_BINS))
            own[~known] = len(sizes) + classes_of(guessed.select(~known), bins)
        cells.append(own)
    return _combined(classes), _combined(cells)


def _combined(partitions: list[np.ndarray]) -> np.ndarray:
    joint = np.zeros(len(partitions[0]), int)
    for classes in partitions:
        joint = np.unique(joint * (classes.max() + 2) + classes + 1, return_inverse=True)[1]
    return joint
