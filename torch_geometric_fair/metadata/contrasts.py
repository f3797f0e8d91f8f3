"""Attributes as columns that vectors should be independent of, each of them and all together."""

import warnings
from itertools import combinations

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from torch_geometric_fair.metadata.attributes import (
    Attribute,
    any_known,
    check_some_vary,
)
from torch_geometric_fair.metadata.encoding import MAX_CLASSES
from torch_geometric_fair.utils.errors import InputError, RemovalWarning

FEWEST_ROWS, SMALLEST_CLASS = 16, 5
_SMALLEST_INTERSECTION, _MAX_INTERSECTIONS = 20, 32
_WAVES = 3


class Contrasts:
    """A column for each class, three for a number, and one for each large intersection.

    A number's columns are cosines of its rank, so that outliers do not count, and its middle is
    told from its ends. Only a code for each node is kept, and columns are made for a sample.
    """

    def __init__(self, attributes: list[Attribute]) -> None:
        check_some_vary(attributes)
        attributes = [attribute for attribute in attributes if len(attribute.distinct) > 1]
        self.covered = any_known(attributes)
        if (known := int(self.covered.sum())) < FEWEST_ROWS:
            raise InputError(
                f"the attribute is known for {known} nodes, and matching needs {FEWEST_ROWS}"
            )
        self._classes = [_checked_classes(each) for each in attributes if each.categorical]
        self._ranks = [_ranks(each) for each in attributes if not each.categorical]
        halves = [(2 * ranks).floor().nan_to_num(-1).long() for ranks in self._ranks]
        groupings = [codes for codes, _ in self._classes] + halves
        crossed = [list(pair) for pair in combinations(groupings, 2)]
        crossed += [groupings] if len(groupings) > 2 else []
        self._classes, self._crossed = (
            [(codes, shown) for codes, shown in each if len(shown)]
            for each in (self._classes, map(_intersections, crossed))
        )
        # How many columns each attribute and each intersection has. A number's trend is apart.
        self.widths = [len(shown) for _, shown in self._classes] + [1, _WAVES - 1] * len(
            self._ranks
        )
        self.widths += [len(shown) for _, shown in self._crossed]

    def __len__(self) -> int:
        return len(self.covered)

    def columns(self, rows: Tensor) -> Tensor:
        """Centred, with a mean square of 1, or 0 for a column that these rows cannot show."""
        waves = torch.pi * torch.arange(1, _WAVES + 1)
        parts = [_indicators(codes[rows], shown) for codes, shown in self._classes]
        columns = _centred([*parts, *((ranks[rows, None] * waves).cos() for ranks in self._ranks)])
        if self._crossed:  # less what the attributes say one by one, which would dilute the rest
            crossed = _centred([_indicators(codes[rows], shown) for codes, shown in self._crossed])
            fit = torch.linalg.lstsq(columns, crossed, rcond=1e-4, driver="gelsd").solution
            columns = torch.cat([columns, crossed - columns @ fit], dim=1)
        squares = columns.square()
        # One row alone has no pair within its class.
        is_shown = squares.sum(dim=0) > 1.5 * squares.amax(dim=0) + 1e-3
        return torch.where(is_shown, columns / squares.mean(dim=0).sqrt(), 0.0)


def _indicators(codes: Tensor, shown: Tensor) -> Tensor:
    return torch.where(codes[:, None] >= 0, (codes[:, None] == shown).float(), torch.nan)


def _centred(parts: list[Tensor]) -> Tensor:
    columns = torch.cat(parts, dim=1)
    return (columns - columns.nanmean(dim=0)).nan_to_num()


def _checked_classes(attribute: Attribute) -> tuple[Tensor, Tensor]:
    """Each node's class or -1, and the classes that get a column."""
    values, inverse, sizes = attribute.values[attribute.known].unique(
        return_inverse=True, return_counts=True
    )
    is_small = sizes < SMALLEST_CLASS
    if len(sizes) > MAX_CLASSES or 2 * sizes[is_small].sum() > len(inverse):
        raise InputError(
            f"{attribute.name} has {len(sizes):,} classes among {len(inverse):,} nodes, so most "
            f"are too small to match; merge them into classes of {SMALLEST_CLASS} nodes or more "
            "or, if it is a number, set its kind to 'continuous'"
        )
    if is_small.any():
        names = [attribute.label(value) for value in values[is_small][:5].tolist()]
        warnings.warn(
            f"{attribute.name} has {int(is_small.sum())} classes of under {SMALLEST_CLASS} nodes, "
            f"such as {names}. They are too small to match, and may stay readable; merge them, or "
            "mark them unknown",
            RemovalWarning,
            stacklevel=4,
        )
    codes = torch.full((len(attribute.values),), -1).index_put((attribute.known,), inverse)
    shown = (~is_small).nonzero()[:, 0]
    return codes, shown[:1] if len(sizes) == 2 else shown


def _ranks(attribute: Attribute) -> Tensor:
    ranks = rankdata(attribute.values.numpy(), nan_policy="omit")
    return torch.from_numpy(((ranks - 0.5) / int(attribute.known.sum())).astype(np.float32))


def _intersections(groupings: list[Tensor]) -> tuple[Tensor, Tensor]:
    codes = torch.zeros_like(groupings[0])
    for grouping in groupings:
        codes = (codes * (grouping.max() + 2) + grouping + 1).unique(return_inverse=True)[1]
    codes = codes.where(torch.stack(groupings).ge(0).all(dim=0), -1)
    sizes, largest = codes[codes >= 0].bincount().sort(descending=True, stable=True)
    return codes, largest[sizes >= _SMALLEST_INTERSECTION][:_MAX_INTERSECTIONS]
