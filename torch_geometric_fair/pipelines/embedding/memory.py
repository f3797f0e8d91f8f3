"""Whether the settings of ``embed`` fit in memory, on a graph of a given size."""

from typing import Any

from torch_geometric_fair.settings.embed import LOCAL_STEPS, STRANGERS
from torch_geometric_fair.transforms.random_walk_cooccurrence import row_cap
from torch_geometric_fair.utils.memory import check_memory

_AUDIT_BYTES, _BYTES_PER_EDGE = 150_000_000, 30


def check_fits(num_nodes: int, num_edges: int, settings: Any) -> None:
    """The factors are bytes, measured with ``benchmarks.scale.stages``."""
    is_local = settings.counting == "local"
    steps = LOCAL_STEPS if is_local else settings.walk_length
    places = num_nodes * settings.walks_per_node * (steps + 1)
    if is_local:
        copies, walks, counts = 4, 12 * (places + STRANGERS * num_nodes), 0
    elif settings.is_skip_gram:
        copies, walks, counts = 5, 4 * places, 0
    else:
        cap = row_cap(settings.max_entries_per_row or "auto", num_nodes)
        copies, walks, counts = (
            5,
            8 * places,
            16 * min(cap * num_nodes, 2 * settings.window_size * places),
        )
    # Two tables, their sum and its projection; and the copies that the removal works on.
    copies += 5 * (settings.debias in ("nonlinear", "provable"))
    vectors = 4 * copies * num_nodes * settings.dim
    needs = {"--dim": vectors, "--walks-per-node": walks, "--max-entries-per-row": counts}
    # The walks of the full counts are gone by the time that the vectors are in use.
    most = max(vectors, walks) + counts if counts else vectors + walks
    most += _BYTES_PER_EDGE * num_edges + _AUDIT_BYTES
    check_memory("this job", most, f"lower {max(needs, key=needs.__getitem__)}")
