from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.study import DEFAULT_MAX_ROWS, Study, measure_utility, run_study
from torch_geometric_fair.metrics.link_prediction import pair_keys
from torch_geometric_fair.utils.adjacency import as_edges
from torch_geometric_fair.utils.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    check_some_vary,
)
from torch_geometric_fair.utils.checks import as_embeddings, check_at_least
from torch_geometric_fair.utils.errors import InputError


def audit_embeddings(
    embeddings: Tensor,
    metadata: Metadata,
    *,
    edge_index: Any = None,
    train_edge_index: Any = None,
    before: Tensor | None = None,
    kind: Kinds = None,
    names: Sequence[str] | None = None,
    max_rows: int = DEFAULT_MAX_ROWS,
    seed: int = 0,
    progress: bool = False,
) -> AuditReport:
    """Measures what embeddings reveal about sensitive metadata, and what they are good for.

    Linear, MLP, RBF and boosted-tree probes are trained afresh and cross-validated.

    Args:
        embeddings: A tensor or array with shape ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them, with a row for each node.
        edge_index: Edges on which to score link prediction; a sparse adjacency will do.
        train_edge_index: The edges that the embeddings were trained on. The report then calls
            ``edge_index`` held out, and checks that it is.
        before: Embeddings of the same nodes without debiasing, to show side by side.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
        names: A name for each attribute.
        max_rows: The most nodes that the probes use. Rare classes are kept whole.
        seed: The seed of the samples, the folds and the probes.
        progress: Show a progress bar.
    """
    check_at_least(100, max_rows=max_rows)
    check_at_least(0, seed=seed)
    attributes = _named(as_attributes(metadata, kind), names)
    check_some_vary(attributes)
    constant = [attribute.name for attribute in attributes if len(attribute.distinct) < 2]
    attributes = [attribute for attribute in attributes if attribute.name not in constant]

    matrices = [as_embeddings(matrix) for matrix in (embeddings, before) if matrix is not None]
    for matrix in matrices:
        check_length(attributes, len(matrix), "the embedding matrix")
    edges, train_edges = _edges(edge_index, train_edge_index, len(matrices[0]))

    def study(matrix: Tensor) -> Study:
        utility = None
        if edges is not None:
            utility = measure_utility(matrix, attributes, edges, train_edges, seed)
        return run_study(
            matrix, attributes, utility, seed=seed, progress=progress, max_rows=max_rows
        )

    return AuditReport(
        study(matrices[0]),
        None if before is None else study(matrices[1]),
        {"seed": int(seed), "max_rows": int(max_rows)},
        [f"“{name}” does not vary, so it was left out." for name in constant],
    )


def _named(attributes: list[Attribute], names: Sequence[str] | None) -> list[Attribute]:
    if names is None:
        return attributes
    names = [names] if isinstance(names, str) else names
    if not len(set(names)) == len(names) == len(attributes):
        raise InputError(f"names must be {len(attributes)} different names, got {list(names)}")
    return [replace(a, name=name) for a, name in zip(attributes, names, strict=True)]


def _edges(
    edge_index: Any, train_edge_index: Any, num_nodes: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    edges, train_edges = (
        None if adjacency is None else as_edges(adjacency, num_nodes)[0].numpy()
        for adjacency in (edge_index, train_edge_index)
    )
    if train_edges is not None:
        if edges is None:
            raise InputError("train_edge_index needs edge_index, the held-out edges to score")
        shared = np.intersect1d(pair_keys(edges, num_nodes), pair_keys(train_edges, num_nodes))
        if len(shared):
            raise InputError(
                f"edge_index is not held out: {len(shared)} of its pairs are in train_edge_index"
            )
    return edges, train_edges
