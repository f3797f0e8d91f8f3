from torch_geometric_fair.privacy.accountant import (
    calibrate_vote_lambda,
    moments_epsilon,
    tight_epsilon,
)
from torch_geometric_fair.privacy.ledger import BudgetError, Ledger
from torch_geometric_fair.privacy.ppat_client import PPATClient
from torch_geometric_fair.privacy.ppat_host import PPATHost

__all__ = [
    "BudgetError",
    "Ledger",
    "PPATClient",
    "PPATHost",
    "calibrate_vote_lambda",
    "moments_epsilon",
    "tight_epsilon",
]
