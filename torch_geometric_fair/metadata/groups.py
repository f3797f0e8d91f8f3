"""Groups as people code them: numbers or words, in a tensor, an array, a list or a column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

from torch_geometric_fair.metadata.attribute_column import spelled_as
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.utils.errors import InputError

FEWEST_SHOWN = 10  # a report holds no figure about fewer people than this
_FEWEST_COMPARED, _DWARFED = 50, 10


@dataclass(frozen=True)
class Groups:
    codes: np.ndarray  # a place among the labels, or -1 for unknown
    labels: list[Any]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.labels))

    def members(self) -> Iterator[tuple[Any, np.ndarray]]:
        return ((label, self.codes == code) for code, label in enumerate(self.labels))

    def is_recoded_in(self, values: np.ndarray) -> bool:
        """Whether a vector, or a matrix's rows, match the known groups one to one."""
        known = self.codes >= 0
        codes, rows = self.codes[known], values[known]
        _, first, places = np.unique(codes, return_index=True, return_inverse=True)
        is_constant_within = bool((rows == rows[first][places]).all())
        return is_constant_within and 1 < len(np.unique(rows[first], axis=0)) == len(first)

    @property
    def is_tiny(self) -> np.ndarray:
        """The groups whose noise would drown a gap between the others. The two largest are
        compared in any case, if they can be shown."""
        *_, second, largest = np.sort([0, 0, *self.sizes])
        least = min(_FEWEST_COMPARED, largest / _DWARFED, second)
        return self.sizes < max(least, FEWEST_SHOWN)

    def without(self, is_dropped: np.ndarray) -> "Groups":
        """The members of these groups become unknown."""
        places = np.append(np.where(is_dropped, -1, (~is_dropped).cumsum() - 1), -1)
        return Groups(places[self.codes], list(compress(self.labels, ~is_dropped)))

    def without_small(self) -> "Groups":
        return self.without(self.sizes < FEWEST_SHOWN)

    def select(self, rows: np.ndarray) -> "Groups":
        return replace(self, codes=self.codes[rows])


def as_groups(
    values: Any,
    name: str,
    length: int | None = None,
    *,
    signed: bool = False,
    two_signs: bool = False,
    fractions: bool = False,
) -> Groups:
    """NaN, ``None`` and "" are unknown. So is a negative number, unless ``signed``, or unless
    ``two_signs`` and the values are -1 and 1."""
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    # NumPy would turn a NaN among words into the word "nan".
    is_list = isinstance(values, list | tuple)
    array = np.asarray(values, dtype=object if is_list else None)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or length not in (None, len(array)):
        wanted = "a vector" if length is None else f"a vector of {length:,} entries"
        raise InputError(f"{name} must be {wanted}, got shape {list(array.shape)}")
    if array.dtype.kind in "OUT":
        array = _numbers_or_words(array, name)
    if array.dtype.kind not in "biufU":
        raise InputError(f"{name} must hold numbers or words, got {array.dtype}")
    is_text = array.dtype.kind == "U"
    if two_signs and not is_text:
        signed = np.unique(array[array == array]).tolist() == [-1, 1]
    known = array != "" if is_text else (array == array) & (signed | (array >= 0))
    distinct, places = np.unique(array[known], return_inverse=True)
    if array.dtype.kind == "f" and np.isfinite(distinct).all() and (distinct % 1 == 0).all():
        distinct = distinct.astype(np.int64)
    elif array.dtype.kind == "f" and not fractions:
        raise InputError(f"{name} holds numbers that are not whole; cut them into classes")
    codes = np.full(len(array), -1)
    codes[known] = places
    return Groups(codes, distinct.tolist())


def _numbers_or_words(array: np.ndarray, name: str) -> np.ndarray:
    items = [item.item() if isinstance(item, Tensor) else item for item in array.tolist()]
    is_word = [isinstance(item, str) for item in items]
    is_number = [isinstance(item, Real | np.bool_) and item == item for item in items]
    if any(is_word) and any(is_number):
        raise InputError(f"{name} mixes words and numbers")
    if any(is_word):
        return np.array([item if word else "" for item, word in zip(items, is_word, strict=True)])
    return np.array([x if number else np.nan for x, number in zip(items, is_number, strict=True)])


def intersections(attributes: list[Groups]) -> Groups:
    """Of several attributes, with tuples as labels. A node must be known in all."""
    if len(attributes) == 1:
        return attributes[0]
    rows = np.stack([each.codes for each in attributes], axis=1)
    known, codes = (rows >= 0).all(axis=1), np.full(len(rows), -1)
    distinct, codes[known] = np.unique(rows[known], axis=0, return_inverse=True)
    labels = [tuple(a.labels[c] for a, c in zip(attributes, row, strict=True)) for row in distinct]
    return Groups(codes, labels)


@dataclass(frozen=True)
class Grouping:
    """How an attribute falls into groups. A saved model keeps it, to group new people alike."""

    classes: list[str] | None = None
    cut: float | None = None  # of a number

    @classmethod
    def of(cls, attribute: Attribute) -> "Grouping":
        """A number is cut at its median."""
        values, distinct = attribute.values[attribute.known].numpy(), attribute.distinct.numpy()
        if attribute.categorical or len(distinct) < 2:
            shown = distinct[np.unique(values, return_counts=True)[1] >= FEWEST_SHOWN]
            return cls(list(map(attribute.label, shown)))
        return cls(cut=float(min(np.median(values), distinct[-2])))

    @property
    def kind(self) -> str:
        return "categorical" if self.cut is None else "continuous"

    def __call__(self, attribute: Attribute) -> Groups:
        values, known = attribute.values.numpy(), attribute.known.numpy()
        codes, distinct = np.full(len(values), -1), np.unique(values[known])
        if self.cut is not None:
            codes[known] = values[known] > self.cut
            return Groups(codes, [f"up to {self.cut:g}", f"over {self.cut:g}"])
        codes[known] = np.searchsorted(distinct, values[known])
        return Groups(codes, list(map(spelled_as(attribute, self.classes or []).label, distinct)))


def named(label: Any) -> str:
    return " & ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def groups_of(attribute: Attribute) -> Groups:
    return Grouping.of(attribute)(attribute)
