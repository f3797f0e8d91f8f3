"""Uniform, weighted and node2vec walks over a CSR adjacency with sorted rows."""

import numpy as np

from torch_geometric_fair.kernels.jit import inline, kernel
from torch_geometric_fair.kernels.random import below, open_stream, stream_key, uniform
from torch_geometric_fair.kernels.threads import spans, thread_map

# Rejection sampling stalls at extreme p or q, so after this many tries a step is drawn directly.
_MAX_REJECTIONS = 32
# Walks advance side by side, so that their cache misses overlap.
_ABREAST = 32

Graph = tuple[np.ndarray, np.ndarray, np.ndarray]  # row pointer, neighbours, running weights


def random_walks(
    pointer: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    *,
    walk_length: int,
    walks_per_node: int,
    p: float,
    q: float,
    keep: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Returns one walk a row, without the nodes that ``keep`` leaves out.

    A row that ends early is filled up with the number of nodes.
    """
    pointer, neighbours = pointer.astype(np.int64), neighbours.astype(np.int32)
    is_uniform = weights.min() == weights.max()
    running = np.empty(0) if is_uniform else _running_weights(pointer, weights / weights.max())
    graph = (pointer, neighbours, running)
    walks = np.empty((len(keep) * walks_per_node, walk_length + 1), np.int32)
    key = stream_key(seed)
    thread_map(
        lambda span: _walk(graph, 1 / p, 1 / q, keep, key, span.start, walks[span]),
        spans(len(walks), per_thread=8),
    )
    return walks


@kernel
def _running_weights(pointer: np.ndarray, weights: np.ndarray) -> np.ndarray:
    running = weights.copy()
    for node in range(len(pointer) - 1):
        for edge in range(pointer[node] + 1, pointer[node + 1]):
            running[edge] += running[edge - 1]
    return running


@inline
def _first_above(values: np.ndarray, start: int, stop: int, bound: float) -> int:
    """The first place in ``values[start:stop]`` with a value over ``bound``, or else the last."""
    stop -= 1
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] > bound:
            stop = middle
        else:
            start = middle + 1
    return start


@inline
def _first_order_step(graph: Graph, node: int, state: np.uint64) -> tuple[np.uint64, int]:
    pointer, neighbours, running = graph
    start, stop = pointer[node], pointer[node + 1]
    if len(running) == 0:
        state, offset = below(state, stop - start)
        return state, neighbours[start + offset]
    state, fraction = uniform(state)
    return state, neighbours[_first_above(running, start, stop, fraction * running[stop - 1])]


@inline
def _bias(graph: Graph, previous: int, candidate: int, back: float, away: float) -> float:
    if candidate == previous:
        return back
    pointer, neighbours, _ = graph
    place = _first_above(neighbours, pointer[previous], pointer[previous + 1], candidate - 1)
    return 1.0 if neighbours[place] == candidate else away


@inline
def _second_order_step(
    graph: Graph, previous: int, node: int, back: float, away: float, state: np.uint64
) -> tuple[np.uint64, int]:
    ceiling = max(1.0, back, away)
    for _ in range(_MAX_REJECTIONS):
        state, candidate = _first_order_step(graph, node, state)
        state, fraction = uniform(state)
        if fraction * ceiling < _bias(graph, previous, candidate, back, away):
            return state, candidate

    pointer, neighbours, running = graph
    seen = 0.0
    for edge in range(pointer[node], pointer[node + 1]):
        weight = _bias(graph, previous, neighbours[edge], back, away)
        if len(running):
            weight *= running[edge] - (running[edge - 1] if edge > pointer[node] else 0.0)
        seen += weight
        state, fraction = uniform(state)
        if fraction * seen <= weight:  # reservoir sampling
            candidate = neighbours[edge]
    return state, candidate


@kernel
def _walk(
    graph: Graph,
    back: float,
    away: float,
    keep: np.ndarray,
    key: np.uint64,
    first_walk: int,
    walks: np.ndarray,
) -> None:
    pointer = graph[0]
    num_nodes, width = len(keep), walks.shape[1]
    states, (nodes, previous, filled) = (
        np.empty(_ABREAST, np.uint64),
        np.empty((3, _ABREAST), np.int64),
    )
    for first in range(0, len(walks), _ABREAST):
        count = min(_ABREAST, len(walks) - first)
        for i in range(count):
            states[i] = open_stream(key, first_walk + first + i)
            nodes[i], previous[i], filled[i] = (first_walk + first + i) % num_nodes, -1, 0
        for step in range(width):
            for i in range(count):
                node = nodes[i]
                if node < 0:
                    continue
                walks[first + i, filled[i]] = node
                filled[i] += keep[np.uint64(node)]
                if step == width - 1 or pointer[np.uint64(node)] == pointer[np.uint64(node + 1)]:
                    nodes[i] = -1
                elif previous[i] < 0 or (back == 1.0 and away == 1.0):
                    states[i], nodes[i] = _first_order_step(graph, node, states[i])
                else:
                    states[i], nodes[i] = _second_order_step(
                        graph, previous[i], node, back, away, states[i]
                    )
                previous[i] = node
        for i in range(count):
            for place in range(filled[i], width):
                walks[first + i, place] = num_nodes
