"""The settings of ``embed``, with the defaults and the memory that depend on the graph's size."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torch_geometric_fair.transforms.random_walk_cooccurrence import row_cap
from torch_geometric_fair.utils.memory import check_memory

# Small graphs need many walks from each node; on large ones they only cost time.
_AUTO_TOTAL_WALKS = 400_000
_AUTO_WALKS_PER_NODE = (10, 80)
_AUDIT_BYTES = 150_000_000
_GLOVE, _SKIP_GRAM = {"epochs": 5, "lr": 0.1}, {"epochs": 1, "lr": 0.2, "num_negatives": 5}


@dataclass(frozen=True)
class EmbedSettings:
    model: str = "glove"
    debias: str = "none"
    strength: float = 1.0
    keep_mean: bool = False
    dim: int = 128
    epochs: int | None = None
    lr: float | None = None
    walks_per_node: int | None = None
    walk_length: int = 40
    window_size: int = 10
    p: float = 1.0
    q: float = 1.0
    directed: bool = False
    max_entries_per_row: int | None = None
    num_negatives: int | None = None
    holdout: float = 0.1
    seed: int = 0

    @property
    def is_skip_gram(self) -> bool:
        return self.model in ("deepwalk", "node2vec")

    def completed(self, num_nodes: int) -> "EmbedSettings":
        walks = int(np.clip(_AUTO_TOTAL_WALKS // num_nodes, *_AUTO_WALKS_PER_NODE))
        defaults = {"walks_per_node": walks, **(_SKIP_GRAM if self.is_skip_gram else _GLOVE)}
        missing: Any = {k: v for k, v in defaults.items() if getattr(self, k) is None}
        return replace(self, **missing)


def check_fits(num_nodes: int, num_edges: int, settings: Any) -> None:
    """The factors are bytes, measured with ``benchmarks/scale.py``."""
    places = num_nodes * settings.walks_per_node * (settings.walk_length + 1)
    cap = row_cap(settings.max_entries_per_row or "auto", num_nodes)
    entries = (
        0 if settings.is_skip_gram else min(cap * num_nodes, 2 * settings.window_size * places)
    )
    needs = {
        "--dim": 36 * num_nodes * settings.dim,
        "--walks-per-node": (4 if settings.is_skip_gram else 8) * places,
        "--max-entries-per-row": 16 * entries,
    }
    vectors, walks, counts = needs.values()
    # GloVe's walks are gone by the time that the vectors are in use.
    most = vectors + walks if settings.is_skip_gram else max(vectors, walks) + counts
    most += 130 * num_edges + _AUDIT_BYTES
    check_memory("this job", most, f"lower {max(needs, key=needs.__getitem__)}")
