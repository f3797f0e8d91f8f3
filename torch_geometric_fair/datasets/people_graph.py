import random
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch_geometric.data import Data, InMemoryDataset, download_url
from torch_geometric.utils import remove_self_loops, to_undirected

from torch_geometric_fair.io.edge_list import positions, read_edge_list
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.io.table import HeaderChoice, Table, read_table
from torch_geometric_fair.utils.errors import InputError

Transform = Callable[[Data], Data]


class PeopleGraph(InMemoryDataset):
    """One graph from a node table and an edge list. Nothing is cached: parsing is quick."""

    _url: str
    _train_nodes: int
    _balanced_split: bool

    def __init__(
        self, root: str | PathLike[str], transform: Transform | None = None, *, seed: int = 20
    ) -> None:
        super().__init__(str(root), transform)
        data = self._read()
        data.train_mask, data.val_mask, data.test_mask = self._split(data.y.numpy(), seed)
        self.data, self.slices = self.collate([data])

    def _read(self) -> Data:
        raise NotImplementedError

    def _find(self, name: str) -> Path | None:
        places = (
            Path(folder, name + end) for folder in (self.root, self.raw_dir) for end in ("", ".gz")
        )
        return next((path for path in places if path.is_file()), None)

    def _fetch(self, name: str) -> Path:
        if (path := self._find(name)) is not None:
            return path
        try:
            with staged(Path(self.raw_dir)) as stage:
                download_url(f"{self._url}/{name}", str(stage))
        except OSError as error:
            raise InputError(
                f"{name} is not in {self.root}, and {self._url}/{name} could not be "
                f"downloaded: {error}"
            ) from error
        return Path(self.raw_dir, name)

    def _table(self, name: str) -> Table:
        return read_table(self._fetch(name), HeaderChoice(forced=True))

    def _split(self, y: np.ndarray, seed: int) -> list[torch.Tensor]:
        """Validation and test get a quarter each, and training draws on the other half.

        The publishers shuffle with Python's generator, so that their seed gives their split.
        """
        generator, masks = random.Random(seed), np.zeros((3, len(y)), bool)
        strata = [y == 0, y == 1] if self._balanced_split else [y >= 0]
        for stratum in strata:
            nodes = np.flatnonzero(stratum).tolist()
            generator.shuffle(nodes)
            train, val, test = np.split(
                np.array(nodes, int), [len(nodes) // 2, 3 * len(nodes) // 4]
            )
            masks[0, train[: self._train_nodes // len(strata)]] = masks[1, val] = masks[2, test] = (
                True
            )
        return [torch.from_numpy(mask) for mask in masks]


def column(table: Table, name: str) -> np.ndarray:
    return table.numbers(table.find(name)).to_numpy(writable=True)


def features(table: Table, without: list[str]) -> np.ndarray:
    dropped = {table.find(name) for name in without}
    kept = [table.numbers(number) for number in range(table.width) if number not in dropped]
    return pl.DataFrame(kept).to_numpy()


def read_edges(path: Path, ids: pl.Series) -> np.ndarray:
    edges = read_edge_list(path, HeaderChoice(if_in_doubt=False), weighted=False)
    places = positions(edges.ids, ids)
    if (places < 0).any():
        raise InputError(f"{path}: node {edges.ids[int(places.argmin())]} is not in the node table")
    return places[edges.index]


def people_graph(x: np.ndarray, edges: np.ndarray, y: np.ndarray, sensitive: np.ndarray) -> Data:
    edge_index = to_undirected(remove_self_loops(torch.from_numpy(edges))[0], num_nodes=len(x))
    return Data(
        x=torch.tensor(x, dtype=torch.float32).contiguous(),
        edge_index=edge_index,
        y=torch.tensor(y).long(),
        sensitive=torch.tensor(sensitive).long(),
    )
