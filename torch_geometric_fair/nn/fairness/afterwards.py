"""Two removers as functions. They import ``removal`` late, since it builds on ``nn``."""

import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Kinds, Metadata
from torch_geometric_fair.mixing.nonlinear import ROUNDS


def match_groups(
    embeddings: Tensor,
    metadata: Metadata,
    *,
    kind: Kinds = None,
    rounds: int = ROUNDS,
    seed: int = 0,
) -> Tensor:
    """Returns all rows after :class:`removal.GroupMatching`. Audit the result.

    Args:
        embeddings: ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        rounds: The most rounds. It stops earlier once its own probes are at chance.
        seed: The seed of the random split.
    """
    from torch_geometric_fair.removal import GroupMatching

    remover = GroupMatching(kind=kind, rounds=rounds, seed=seed)
    return remover.fit_transform(torch.as_tensor(embeddings), metadata)


def remove_direction(embeddings: Tensor, weights: Tensor) -> Tensor:
    """Returns all rows after :class:`removal.Direction`.

    Args:
        embeddings: ``[num_nodes, channels]``.
        weights: 0 for the nodes of one group, and above 0 for those of the other. Nodes with a
            negative weight or NaN have no say in the direction.
    """
    from torch_geometric_fair.removal import Direction

    return Direction(kind="continuous").fit_transform(torch.as_tensor(embeddings), weights)
