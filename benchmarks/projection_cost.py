"""The time and memory that MONETProjection adds to a GCN's training step.

Usage: python -m benchmarks.projection_cost
"""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch_geometric.nn import GCN

from benchmarks import common
from torch_geometric_fair.nn import MONETProjection

CHANNELS, DEGREE, REPEATS = 64, 10, 25


def training_steps(num_nodes: int) -> tuple[Callable[[], None], Callable[[], None]]:
    """The bare model's and the wrapped one's."""
    x, y = torch.randn(num_nodes, CHANNELS), torch.randint(CHANNELS, (num_nodes,))
    edge_index = torch.randint(num_nodes, (2, DEGREE * num_nodes))
    bare = GCN(CHANNELS, CHANNELS, num_layers=2, cached=True)

    def step_of(model: torch.nn.Module) -> Callable[[], None]:
        optimizer = torch.optim.Adam(model.parameters())

        def step() -> None:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x, edge_index), y).backward()
            optimizer.step()

        step()
        return step

    wrapped = MONETProjection(copy.deepcopy(bare), torch.randint(2, (num_nodes,)))
    return step_of(bare), step_of(wrapped)


def projection_seconds(num_nodes: int) -> float:
    """Forward and backward. The steps themselves vary by more than this takes."""
    layer = MONETProjection(metadata=torch.randint(2, (num_nodes,)))
    x = torch.randn(num_nodes, CHANNELS, requires_grad=True)
    times = [common.seconds(lambda: torch.autograd.grad(layer(x), x, x)) for _ in range(REPEATS)]
    return float(np.median(times))


def allocated_bytes(work: Callable[[], object]) -> int:
    """Everything that torch allocates, freed or not: a bound on the growth of the peak."""
    with torch.profiler.profile(profile_memory=True) as profile:
        work()
    return sum(max(event.self_cpu_memory_usage, 0) for event in profile.events())


def main() -> None:
    torch.manual_seed(0)
    steps, rows = training_steps(100_000), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = np.array([[common.seconds(step) for step in steps] for _ in range(REPEATS)])
        ratio = np.percentile(times[:, 1] / times[:, 0], [50, 25, 75])
        medians = [f"{seconds:.3f} s" for seconds in np.median(times, axis=0)]
        share = projection_seconds(100_000) / np.median(times[:, 0])
        rows.append([threads, *medians, "{:.2f} ({:.2f} to {:.2f})".format(*ratio), f"{share:.1%}"])
    common.print_table(
        ["Threads", "Bare", "Wrapped", "Ratio (quartiles)", "Projection alone"], rows
    )

    rows = []
    for num_nodes in (25_000, 100_000, 400_000):
        bare, wrapped = (allocated_bytes(step) / num_nodes for step in training_steps(num_nodes))
        rows.append([f"{num_nodes:,}", f"{bare:,.0f}", f"{wrapped - bare:,.0f}"])
    common.print_table(["Nodes", "Bytes allocated for a node, bare", "Extra, wrapped"], rows)


if __name__ == "__main__":
    main()
