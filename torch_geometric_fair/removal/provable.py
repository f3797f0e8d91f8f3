from dataclasses import dataclass

from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.removal.batch_remover import BatchRemover


@dataclass(kw_only=True, eq=False)
class Provable(BatchRemover):
    """Fixes a position for each row, deals the classes to the positions in a secret random order,
    and gives each row a near position of its class. So no probe of any kind reads a known class
    from the result. A number is hidden up to its bin, of which there are four to ten.

    The order comes from a hash of the seed and the input, so keep the input to yourself, and pass
    on one result only. It takes batches as :class:`Independence` does.

    Args:
        seed: Another seed gives another order.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
    """

    method = "provable"

    @property
    def _removal(self) -> Removal:
        return Removal(is_provable=True, seed=self.seed)
