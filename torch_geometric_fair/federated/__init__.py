from torch_geometric_fair.federated.alignment import Alignment
from torch_geometric_fair.federated.exchanges.ppat import PPAT
from torch_geometric_fair.federated.exchanges.procrustes import Procrustes
from torch_geometric_fair.federated.exchanges.sketch import Sketch
from torch_geometric_fair.federated.federation import Federation
from torch_geometric_fair.federated.owner import Owner
from torch_geometric_fair.federated.report import FederationReport
from torch_geometric_fair.federated.split import split_among_owners

__all__ = [
    "PPAT",
    "Alignment",
    "Federation",
    "FederationReport",
    "Owner",
    "Procrustes",
    "Sketch",
    "split_among_owners",
]
