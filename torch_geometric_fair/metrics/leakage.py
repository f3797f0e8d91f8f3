"""Linear leakage of metadata into embeddings."""

from torch import Tensor

from torch_geometric_fair.utils.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    stack_values,
)
from torch_geometric_fair.utils.checks import as_embeddings
from torch_geometric_fair.utils.encoding import Encoding, covered_rows
from torch_geometric_fair.utils.span import design_matrix, whitening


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
    rows, values, encoding = _covered(embeddings, as_attributes(metadata, kind))
    columns = encoding.raw(values)
    leakage = float((columns.T @ rows).norm())
    if not relative:
        return leakage**2
    return leakage / float(columns.norm() * rows.norm()) if leakage else 0.0


def explained_variance(embeddings: Tensor, attribute: Attribute) -> float:
    """The share of the embeddings' variance that is linear in the attribute."""
    rows, values, encoding = _covered(embeddings, [attribute])
    rows = rows - rows.mean(dim=0)
    design = design_matrix(encoding, values, intercept=True)
    explained = float((whitening(design).T @ (design.T @ rows)).square().sum())
    return explained / float(rows.square().sum()) if explained else 0.0


def _covered(embeddings: Tensor, attributes: list[Attribute]) -> tuple[Tensor, Tensor, Encoding]:
    matrix = as_embeddings(embeddings)
    check_length(attributes, len(matrix), "the embedding matrix")
    values = stack_values(attributes)
    covered = covered_rows(values)
    return matrix[covered].double(), values[covered], Encoding.fit(attributes)
