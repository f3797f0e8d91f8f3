from dataclasses import dataclass

from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.removal.batch_remover import BatchRemover
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.utils.checks import check_fraction


@dataclass(kw_only=True, eq=False)
class Independence(BatchRemover):
    """The removal that the commands use. It moves the rows until the groups look like a random
    split of them, and checks that with probes of its own. Where these still read the attribute, it
    warns and does what :class:`Provable` does. A row whose attribute is unknown is cleaned of what
    a reader would guess.

    It fits no map. A new batch is given the fitted mean and cleaned by itself, and needs at least
    200 known rows, or as many as the fit had.

    Args:
        seed: The seed of the random split.
        max_auc: The highest AUC that its own probes may reach.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
    """

    method = "nonlinear"

    max_auc: float = LIMIT

    def __post_init__(self) -> None:
        super().__post_init__()
        check_fraction(max_auc=self.max_auc)

    @property
    def _removal(self) -> Removal:
        return Removal(limit=self.max_auc, seed=self.seed)
