"""Fitted removers, for embeddings that are trained already: fit, transform, save."""

from torch_geometric_fair.removal.direction import Direction
from torch_geometric_fair.removal.fan import FAN
from torch_geometric_fair.removal.group_matching import GroupMatching
from torch_geometric_fair.removal.independence import Independence
from torch_geometric_fair.removal.leace import LEACE
from torch_geometric_fair.removal.loading import load
from torch_geometric_fair.removal.monet import MONET
from torch_geometric_fair.removal.provable import Provable
from torch_geometric_fair.removal.remover import Remover

__all__ = [
    "FAN",
    "LEACE",
    "MONET",
    "Direction",
    "GroupMatching",
    "Independence",
    "Provable",
    "Remover",
    "load",
]
