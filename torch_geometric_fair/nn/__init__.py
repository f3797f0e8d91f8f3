from torch_geometric_fair.nn.embedding.glove import GloVe
from torch_geometric_fair.nn.embedding.recommender import Recommender
from torch_geometric_fair.nn.embedding.skip_gram import SkipGram
from torch_geometric_fair.nn.fairness.afterwards import match_groups, remove_direction
from torch_geometric_fair.nn.fairness.fan_filter import FANFilter
from torch_geometric_fair.nn.fairness.independence_penalty import IndependencePenalty
from torch_geometric_fair.nn.fairness.score_equalizer import ScoreEqualizer
from torch_geometric_fair.nn.projection.calibration import calibrate
from torch_geometric_fair.nn.projection.context import node_context
from torch_geometric_fair.nn.projection.linear_eraser import LinearEraser
from torch_geometric_fair.nn.projection.monet_projection import MONETProjection
from torch_geometric_fair.nn.serving.frozen_model import FrozenModel, freeze

__all__ = [
    "FANFilter",
    "FrozenModel",
    "GloVe",
    "IndependencePenalty",
    "LinearEraser",
    "MONETProjection",
    "Recommender",
    "ScoreEqualizer",
    "SkipGram",
    "calibrate",
    "freeze",
    "match_groups",
    "node_context",
    "remove_direction",
]
