"""The tails of a relation, such as gender, as the classes of its heads."""

from collections.abc import Sequence

import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.io.tables.table import MISSING
from torch_geometric_fair.utils.names import fold

SEVERAL = -2


def classes_of(pairs: Tensor, entities: Sequence[str]) -> tuple[Tensor, list[str]]:
    """Each entity's class, -1 for none or ``SEVERAL``, and the classes' names.

    As in a table, the spellings of a word are one class, and a word such as ``unknown`` is none.
    """
    tails, places = pairs[:, 1].unique(return_inverse=True)
    names = [entities[tail] for tail in tails.tolist()]
    first: dict[str, str] = {}
    words = fold(pl.Series(names, dtype=pl.String)).to_list()
    for word, name in zip(words, names, strict=True):
        if word not in MISSING:
            first.setdefault(word, name)
    numbers = {word: number for number, word in enumerate(first)}
    codes = torch.tensor([numbers.get(word, -1) for word in words], dtype=torch.long)[places]
    heads, codes = torch.stack([pairs[:, 0], codes], dim=1)[codes >= 0].unique(dim=0).T
    values = torch.full((len(entities),), -1).index_put((heads,), codes)
    values[heads.bincount(minlength=len(entities)) > 1] = SEVERAL
    return values, list(first.values())
