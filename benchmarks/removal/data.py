"""Each data set as a table of edges, and a table of people with the column ``group``."""

import gzip

import numpy as np
import polars as pl
import scipy.io
import scipy.sparse

from benchmarks import common

Tables = tuple[pl.DataFrame, pl.DataFrame]


def _tables(pairs, ids, groups) -> Tables:
    edges = pl.DataFrame(np.asarray(pairs), ["source", "target"], orient="row")
    return edges, pl.DataFrame({"id": ids, "group": groups}).cast({"group": pl.String})


def _from_text(edges: str, groups: str) -> Tables:
    pairs, rows = (np.loadtxt(common.data_folder() / path, dtype=int) for path in (edges, groups))
    return _tables(common.simple_pairs(pairs), rows[:, 0], [f"group {g}" for g in rows[:, 1]])


def blogs() -> Tables:
    return _from_text("polblogs-monet/graph.txt", "polblogs-monet/memberships.txt")


def rice() -> Tables:
    return _from_text("rice/rice_subset.links", "rice/rice_subset.attr")


def oklahoma() -> Tables:
    stored = scipy.io.loadmat(common.data_folder() / "oklahoma97/Oklahoma97.mat")
    pairs = np.transpose(scipy.sparse.triu(stored["A"]).nonzero())
    genders = [(None, "gender 1", "gender 2")[each] for each in stored["local_info"][:, 2]]
    return _tables(pairs, np.arange(len(genders)), genders)


def pokec() -> Tables:
    folder = common.data_folder() / "pokec-small"
    edges, nodes = (pl.read_csv(folder / f"{name}.csv") for name in ("edges", "nodes"))
    return _tables(edges, nodes[:, 0], [f"region {each}" for each in nodes[:, 1]])


def cora() -> Tables:
    with gzip.open(common.data_folder() / "cora/cora.content.gz", "rt") as file:
        topics = {int(row[0]): row[-1] for row in map(str.split, file)}
    pairs = np.loadtxt(common.data_folder() / "cora/cora.cites", dtype=int)
    return _tables(common.simple_pairs(pairs), list(topics), list(topics.values()))


def movielens_100k() -> Tables:
    folder = common.data_folder() / "ml-100k"
    users = np.loadtxt(folder / "u.user", dtype=str, delimiter="|")
    return _tables(np.loadtxt(folder / "u.data.gz", dtype=int)[:, :2], users[:, 0], users[:, 2])


def movielens_1m() -> Tables:
    folder = common.data_folder() / "ml-1m"
    users = [line.split("::") for line in (folder / "users.dat").read_text().splitlines()]
    pairs = pl.read_csv(folder / "pairs.csv.gz")[:, :2]
    return _tables(pairs, [row[0] for row in users], [row[1] for row in users])


GRAPHS = {"blogs": blogs, "rice": rice, "oklahoma": oklahoma, "pokec": pokec, "cora": cora}
RATINGS = {"ml-100k": movielens_100k, "ml-1m": movielens_1m}
