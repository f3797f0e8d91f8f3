"""Whether an edge list says, or plainly shows, that its ends are of two kinds."""

import re

import numpy as np
import polars as pl

from torch_geometric_fair.io.graphs.edge_columns import konect_format
from torch_geometric_fair.io.graphs.edge_table import EdgeTable
from torch_geometric_fair.io.tables import names as usual


def sign_of_two_sides(edges: EdgeTable, ids: pl.Series, index: np.ndarray) -> str | None:
    """In words. ``index`` numbers the ``ids`` as if there were one side."""
    table, columns = edges.table, edges.columns
    if edges.sources is not None and edges.targets is not None:
        is_square = set(edges.sources) == set(edges.targets)
        return None if is_square else "its rows and columns have different labels"
    if konect := konect_format(table):
        return "its first line says bip" if konect[0] == "bip" else None
    titles = [table.title(columns.source), table.title(columns.target)]
    spaces = {space for title in titles for space in re.findall(r"ID\(([^()]+)\)", title)}
    stems = {usual.plain_name(title) for title in titles}
    if len(spaces) == 2 or (stems & set(usual.USER) and stems & set(usual.ITEM)):
        return f"its columns are {titles[0]} and {titles[1]}"

    # Two sides that are numbered apart meet their own number by chance; a graph's nodes do not.
    count, loops = index.shape[1], int((index[0] == index[1]).sum())
    degrees = [np.bincount(ends, minlength=len(ids)) for ends in index]
    expected = degrees[0] @ degrees[1] / count
    is_by_chance = expected / 4 <= loops <= 4 * expected + 2
    if not table.names and columns.rating is not None and (is_by_chance or expected < 3):
        return "it holds ratings and their times"
    numbers = ids.cast(pl.Int64, strict=False)
    if not is_by_chance or not loops or count < 100 or numbers.has_nulls():
        return None
    sides = [numbers.to_numpy()[degree > 0] for degree in degrees]
    few, many = sorted(int(side.max()) + 1 for side in sides)
    are_numbered = all(side.min() in (0, 1) and len(side) >= 0.8 * side.max() for side in sides)
    if not are_numbered or many < 1.2 * few:
        return None
    return f"its sources are numbered up to {sides[0].max():,}, its targets to {sides[1].max():,}"
