import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Kinds, Metadata, as_attributes, check_length
from torch_geometric_fair.mixing.nonlinear import ROUNDS
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.utils.checks import as_embeddings, check_at_least


def match_groups(
    embeddings: Tensor,
    metadata: Metadata,
    *,
    kind: Kinds = None,
    rounds: int = ROUNDS,
    seed: int = 0,
) -> Tensor:
    """Moves the rows until the groups look like a random split of them, and returns them all.

    It is the non-linear removal without its fallback: what it cannot hide stays readable, so audit
    the result. A row whose attribute is unknown is cleaned of what a reader would guess.

    Args:
        embeddings: ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them.
        kind: ``'categorical'`` or ``'continuous'``, to override what the dtype says.
        rounds: The most rounds. It stops earlier once its own probes are at chance.
        seed: The seed of the random split.
    """
    check_at_least(1, rounds=rounds)
    check_at_least(0, seed=seed)
    x, attributes = as_embeddings(embeddings), as_attributes(metadata, kind)
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    check_length(attributes, len(x), "the embedding matrix")
    matched, _ = Removal(seed=seed, rounds=rounds, may_go_on=False)(x, attributes)
    return matched.to(torch.as_tensor(embeddings).device)
