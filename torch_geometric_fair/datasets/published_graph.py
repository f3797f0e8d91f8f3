from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset, download_url
from torch_geometric.utils import remove_self_loops, to_undirected

from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.utils.errors import InputError

Transform = Callable[[Data], Data]


class PublishedGraph(InMemoryDataset):
    """One graph from its publisher's files. Nothing is cached: parsing is quick."""

    _url: str

    def __init__(self, root: str | PathLike[str], transform: Transform | None = None) -> None:
        super().__init__(str(root), transform)
        self.data, self.slices = self.collate([self._read()])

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


def simple_edges(edges: np.ndarray, num_nodes: int) -> Tensor:
    """Both directions of each pair, once, and no self-loops."""
    return to_undirected(remove_self_loops(torch.from_numpy(edges))[0], num_nodes=num_nodes)
