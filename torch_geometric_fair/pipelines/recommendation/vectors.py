from dataclasses import dataclass

import numpy as np

from torch_geometric_fair.audit.lists.study import Ranker
from torch_geometric_fair.metrics.links.offsets import Offsets
from torch_geometric_fair.metrics.links.top_targets import dot_products
from torch_geometric_fair.utils.pairs import Pairs


@dataclass(frozen=True)
class Vectors:
    """For all ids. A source without an edge has the ``newcomer``'s. A target of which nothing is
    known has 0."""

    sources: np.ndarray
    targets: np.ndarray
    newcomer: np.ndarray
    linked_sources: np.ndarray
    suggestible: np.ndarray
    offsets: Offsets | None = None
    withheld: Pairs | None = None  # pairs that are left out of the lists, as if they were seen

    @property
    def ranker(self) -> Ranker:
        tiles = dot_products(self.sources, self.targets)
        return Ranker(tiles, self.suggestible, offsets=self.offsets, withheld=self.withheld)
