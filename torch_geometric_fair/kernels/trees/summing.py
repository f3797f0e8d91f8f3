import numpy as np

from torch_geometric_fair.kernels.core.jit import kernel


@kernel
def add_leaves(
    x: np.ndarray, roots: np.ndarray, links: np.ndarray, numbers: np.ndarray, sums: np.ndarray
) -> None:
    """``roots`` has each tree's first node and its column of ``sums``. ``links`` has each node's
    feature and two children, which are 0 in a leaf. ``numbers`` has its threshold or its value."""
    for start in range(0, len(x), 256):  # so that rows and tree stay in the cache
        for tree in range(len(roots)):
            for row in range(start, min(start + 256, len(x))):
                node = roots[tree, 0]
                while links[node, 1]:
                    node = links[node, 1 + (x[row, links[node, 0]] > numbers[node])]
                sums[row, roots[tree, 1]] += numbers[node]
