from torch_geometric_fair.nn.calibration import calibrate
from torch_geometric_fair.nn.context import node_context
from torch_geometric_fair.nn.direction_removal import remove_direction
from torch_geometric_fair.nn.fan_filter import FANFilter
from torch_geometric_fair.nn.glove import GloVe
from torch_geometric_fair.nn.group_matching import match_groups
from torch_geometric_fair.nn.linear_eraser import LinearEraser
from torch_geometric_fair.nn.monet_projection import MONETProjection
from torch_geometric_fair.nn.skip_gram import SkipGram

__all__ = [
    "FANFilter",
    "GloVe",
    "LinearEraser",
    "MONETProjection",
    "SkipGram",
    "calibrate",
    "match_groups",
    "node_context",
    "remove_direction",
]
