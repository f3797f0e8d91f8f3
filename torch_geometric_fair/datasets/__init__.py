from torch_geometric_fair.datasets.fairgnn import NBA, Pokec
from torch_geometric_fair.datasets.nifty import Bail, Credit, German
from torch_geometric_fair.datasets.ogb_node import OGBNodeDataset

__all__ = ["NBA", "Bail", "Credit", "German", "OGBNodeDataset", "Pokec"]
