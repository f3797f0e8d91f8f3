from torch_geometric_fair.metrics.gaps import group_gaps
from torch_geometric_fair.metrics.leakage import metadata_leakage

__all__ = ["group_gaps", "metadata_leakage"]
