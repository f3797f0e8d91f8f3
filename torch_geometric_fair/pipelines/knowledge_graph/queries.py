"""Triples of names, with ``?`` in at most one place, as numbers."""

from collections.abc import Mapping

import polars as pl
from torch import Tensor

from torch_geometric_fair.io.triples.reading import COLUMNS
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.knowledge_graph.names import as_numbers
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import by_label, spellings

OPEN = -1


def numbered_queries(asked: pl.DataFrame, named: NamedModel, labels: Mapping[str, str]) -> Tensor:
    is_open = asked.select(pl.col(COLUMNS) == "?").to_torch()
    if len(asked) == 0:
        raise InputError("there are no queries")
    if (is_vague := is_open.sum(dim=1) > 1).any():
        query = asked.row(int(is_vague.nonzero()[0]))
        raise InputError(f"a query has ? in one place at most, and {query} has more")
    numbers = as_numbers(asked, named)
    for place, column in enumerate(COLUMNS):
        kind, names = ("relation", named.relations) if place == 1 else ("entity", named.entities)
        rows = ((numbers[:, place] < 0) & ~is_open[:, place]).nonzero()[:, 0]
        unknown = asked[column].gather(rows.numpy()).to_list()
        if place == 1 and (removed := [n for n in named.removed if spellings(n, unknown)]):
            raise InputError(f"the model was cleaned of {removed.pop()!r}, and cannot predict it")
        found = by_label(unknown, names, labels, f"the model has no {kind}")
        numbers[rows, place] = numbers.new_tensor(found)
    return numbers.masked_fill(is_open, OPEN)
