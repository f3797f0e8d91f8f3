"""Linear leakage of metadata into embeddings."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    stack_values,
)
from torch_geometric_fair.metadata.encoding import Encoding, covered_rows
from torch_geometric_fair.metadata.span import design_matrix
from torch_geometric_fair.utils.checks import as_embeddings

_ROWS_AT_ONCE = 8192


def metadata_leakage(
    embeddings: Tensor, metadata: Metadata, *, kind: Kinds = None, relative: bool = False
) -> float:
    r"""The metadata leakage :math:`\|M^\top W\|_F^2` of Palowitch and Perozzi, in float64.

    :math:`M` holds a one-hot for classes and the plain value for numbers. Nodes with no known
    attribute are left out; other gaps take the attribute's mean.

    Args:
        embeddings: :math:`W`, with shape ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them, with a row for each node.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        relative: Return :math:`\|M^\top W\| / (\|M\| \|W\|)` instead, which lies in [0, 1].
    """
    matrix, attributes = as_embeddings(embeddings), as_attributes(metadata, kind)
    check_length(attributes, len(matrix), "the embedding matrix")
    return leakages(matrix, attributes)[bool(relative)]


def leakages(embeddings: Tensor, attributes: list[Attribute]) -> tuple[float, float]:
    """The absolute figure and the relative one."""
    encoding = Encoding.fit(attributes)
    product = column_squares = row_squares = torch.zeros(())
    for rows, values in _covered_chunks(embeddings, attributes):
        columns = encoding.raw(values)
        product = product + columns.T @ rows
        column_squares, row_squares = (
            column_squares + columns.norm() ** 2,
            row_squares + rows.norm() ** 2,
        )
    leakage = float(product.norm()) ** 2
    return leakage, (leakage / float(column_squares * row_squares)) ** 0.5 if leakage else 0.0


def coarse(figure: float) -> float:
    """For a report. All of its digits would be an equation in the people's values."""
    return float(f"{figure:.3g}")


def explained_variance(embeddings: Tensor, attribute: Attribute) -> float:
    """The share of the embeddings' variance that is linear in the attribute."""
    encoding = Encoding.fit([attribute])
    mean = (
        sum(rows.sum(dim=0) for rows, _ in _covered_chunks(embeddings, [attribute]))
        / attribute.known.sum()
    )
    gram = product = total = torch.zeros(())
    for rows, values in _covered_chunks(embeddings, [attribute]):
        design, rows = design_matrix(encoding, values, intercept=True), rows - mean
        gram, product, total = (
            gram + design.T @ design,
            product + design.T @ rows,
            total + rows.norm() ** 2,
        )
    explained = float(
        (product * (torch.linalg.pinv(gram, hermitian=True, rtol=1e-12) @ product)).sum()
    )
    return max(explained, 0.0) / float(total) if total else 0.0


def adjusted_r2(x: np.ndarray, columns: np.ndarray) -> float | None:
    """The largest share of a column's variance that is linear in ``x``, less what luck explains.

    ``None`` if the rows are too few to tell the two apart.
    """
    if len(x) < 3 * (x.shape[1] + 1):
        return None
    x, columns = (each - each.mean(axis=0, dtype=float) for each in (x, columns))
    weights, _, rank, _ = np.linalg.lstsq(x, columns, rcond=1e-4)
    left = np.square(columns - x @ weights).sum(axis=0) / np.square(columns).sum(axis=0)
    return max(1 - float(left.min()) * (len(x) - 1) / (len(x) - 1 - int(rank)), 0.0)


def _covered_chunks(
    embeddings: Tensor, attributes: list[Attribute]
) -> Iterator[tuple[Tensor, Tensor]]:
    values = stack_values(attributes)
    for rows in covered_rows(values).nonzero()[:, 0].split(_ROWS_AT_ONCE):
        yield embeddings[rows].double(), values[rows]
