"""The graphs of Agarwal, Lakkaraju and Zitnik, "Towards a Unified Framework for Fair and Stable
Graph Representation Learning" (2021)."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from torch_geometric.data import Data

from torch_geometric_fair.datasets.people_graph import (
    PeopleGraph,
    column,
    features,
    people_graph,
    read_edges,
)
from torch_geometric_fair.io.table import Table

_URL = "https://raw.githubusercontent.com/chirag126/nifty/main/dataset"


def similarity_edges(x: np.ndarray, share: float) -> np.ndarray:
    """Links a row to those whose similarity, 1 / (1 + distance), is over ``share`` of its best."""
    tree = KDTree(x)
    nearest = tree.query(x, k=2)[0][:, 1]
    candidates = tree.query_ball_point(x, (1 + nearest) / share - 1 + 1e-6)
    source = np.repeat(np.arange(len(x)), [len(row) for row in candidates])
    target = np.concatenate(candidates)
    similarity = 1 / (1 + np.linalg.norm(x[source] - x[target], axis=1))
    return np.stack([source, target])[:, similarity > share * (1 / (1 + nearest))[source]]


class _NiftyGraph(PeopleGraph):
    _balanced_split = True
    _stem: str
    _label: str
    _sensitive: str
    _dropped: tuple[str, ...] = ()
    _similarity: float

    def _read(self) -> Data:
        table = self._table(f"{self._stem}.csv")
        x = features(table, without=[self._label, *self._dropped])
        path = self._find(f"{self._stem}_edges.txt")
        if path is None:
            edges = similarity_edges(x, self._similarity)
        else:
            edges = read_edges(path, pl.int_range(len(x), eager=True).cast(pl.String))
        return people_graph(
            x, edges, column(table, self._label) > 0, column(table, self._sensitive)
        )


class German(_NiftyGraph):
    """1,000 clients of a German bank, linked by similarity, from Agarwal et al. (2021).

    ``y`` is good credit. ``sensitive`` is 1 for women, and is also a column of ``x``. The
    arguments are those of :class:`NBA`.
    """

    _url = f"{_URL}/german"
    _stem, _label, _sensitive = "german", "GoodCustomer", "Gender"
    _dropped, _similarity, _train_nodes = ("OtherLoansAtStore", "PurposeOfLoan"), 0.8, 100

    def _table(self, name: str) -> Table:
        table = super()._table(name)
        gender = (
            pl.nth(table.find("Gender")).str.to_lowercase().replace({"male": "0", "female": "1"})
        )
        return replace(table, cells=table.cells.with_columns(gender))


class Bail(_NiftyGraph):
    """Defendants released on bail, linked by similarity, from Agarwal et al. (2021).

    ``y`` is the column ``RECID``. ``sensitive`` is the column ``WHITE``, which is also in ``x``.
    The arguments are those of :class:`NBA`.
    """

    _url = f"{_URL}/bail"
    _stem, _label, _sensitive, _similarity, _train_nodes = "bail", "RECID", "WHITE", 0.6, 100


class Credit(_NiftyGraph):
    """30,000 credit card holders, linked by similarity, from Agarwal et al. (2021).

    ``y`` is no default next month. ``sensitive`` is the binary column ``Age``, which is also in
    ``x``. The arguments are those of :class:`NBA`.
    """

    _url = f"{_URL}/credit"
    _stem, _label, _sensitive = "credit", "NoDefaultNextMonth", "Age"
    _dropped, _similarity, _train_nodes = ("Single",), 0.7, 6000
