from torch_geometric_fair.metrics.gaps import group_gaps
from torch_geometric_fair.metrics.leakage import metadata_leakage
from torch_geometric_fair.metrics.ranking import Ranks, rank_triples
from torch_geometric_fair.metrics.triple_classification import (
    TripleClassification,
    classify_triples,
)

__all__ = [
    "Ranks",
    "TripleClassification",
    "classify_triples",
    "group_gaps",
    "metadata_leakage",
    "rank_triples",
]
