from torch_geometric_fair.metrics.leakage import metadata_leakage

__all__ = ["metadata_leakage"]
