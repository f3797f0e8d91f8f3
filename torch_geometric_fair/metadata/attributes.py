"""What callers pass as ``metadata``, brought to one form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.utils.checks import check_choice
from torch_geometric_fair.utils.errors import InputError

Kind = Literal["categorical", "continuous"]
Kinds = Kind | Sequence[Kind | None] | None
Metadata = Any  # a vector, a matrix, or a list of them


@dataclass(frozen=True)
class Attribute:
    """One sensitive attribute: a float64 value for each node, NaN where it is unknown."""

    values: Tensor
    categorical: bool
    name: str
    labels: Sequence[str] | None = None  # the names of classes 0, 1, ...

    @property
    def known(self) -> Tensor:
        return ~self.values.isnan()

    @property
    def distinct(self) -> Tensor:
        return self.values[self.known].unique()

    def label(self, value: float) -> str:
        return f"{value:.15g}" if self.labels is None else self.labels[int(value)]

    def select(self, rows: Tensor | np.ndarray | slice) -> "Attribute":
        return replace(self, values=self.values[rows])

    def padded(self, length: int) -> "Attribute":
        """With further rows, which are unknown."""
        unknown = self.values.new_full((length - len(self.values),), torch.nan)
        return replace(self, values=torch.cat([self.values, unknown]))

    def among(self, mask: Tensor) -> "Attribute":
        """Unknown for all other nodes."""
        return replace(self, values=self.values.where(mask, torch.nan))


def as_attributes(metadata: Metadata, kind: Kinds = None) -> list[Attribute]:
    """Each column of a matrix is an attribute. ``kind`` is one for all, or one for each item."""
    is_list = isinstance(metadata, list | tuple) and not (metadata and np.isscalar(metadata[0]))
    items = list(metadata) if is_list else [metadata]
    kinds = [kind] * len(items) if kind is None or isinstance(kind, str) else list(kind)
    if len(kinds) != len(items):
        raise InputError(f"kind has {len(kinds)} entries for {len(items)} items of metadata")

    attributes: list[Attribute] = []
    for item, item_kind in zip(items, kinds, strict=True):
        check_choice(("categorical", "continuous", None), kind=item_kind)
        is_parsed = isinstance(item, Attribute)
        attributes += [item] if is_parsed else _columns(item, item_kind, len(attributes) + 1)

    lengths = sorted({len(attribute.values) for attribute in attributes})
    if len(lengths) > 1:
        raise InputError(f"the items of metadata have different lengths: {lengths}")
    if not lengths or lengths == [0]:
        raise InputError("metadata is empty")
    return attributes


def _columns(item: Any, kind: Kind | None, first_number: int) -> list[Attribute]:
    if not isinstance(item, Tensor):
        array = np.array(item)
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"metadata must hold integers, booleans or floats, got {array.dtype}; "
                "number the classes from 0, with -1 for unknown"
            )
        item = torch.from_numpy(array)
    if item.dim() not in (1, 2):
        raise InputError(f"metadata must be a vector or a matrix, got shape {list(item.shape)}")

    categorical = kind == "categorical" if kind else not item.is_floating_point()
    values = item.detach().cpu().to(torch.float64, copy=True)
    if values.isinf().any():
        raise InputError("metadata holds infinity; use NaN for an unknown number")
    if categorical:
        values[values < 0] = torch.nan
    columns = [values] if values.dim() == 1 else values.unbind(dim=1)
    return [
        Attribute(column, categorical, f"attribute {number}")
        for number, column in enumerate(columns, first_number)
    ]


def check_length(attributes: list[Attribute], num_rows: int, holder: str) -> None:
    length = len(attributes[0].values)
    if length != num_rows:
        raise InputError(f"metadata has {length} rows, but {holder} has {num_rows}")


def check_some_vary(attributes: list[Attribute]) -> None:
    """A constant column among others is harmless. With nothing else it is surely a mistake."""
    if all(len(attribute.distinct) < 2 for attribute in attributes):
        first = attributes[0]
        found = [first.label(value) for value in first.distinct.tolist()]
        problem = f"only one value ({found[0]})" if found else "no known value"
        raise InputError(f"{first.name} has {problem}; at least two different values are needed")


def any_known(attributes: list[Attribute]) -> Tensor:
    return torch.stack([each.known for each in attributes]).any(dim=0)


def stack_values(attributes: list[Attribute]) -> Tensor:
    return torch.stack([attribute.values for attribute in attributes], dim=1)
