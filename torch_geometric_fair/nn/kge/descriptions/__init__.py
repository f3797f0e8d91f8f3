"""What a knowledge-graph model says about itself. Ranking is the lowest layer that asks."""

from torch_geometric_fair.nn.kge.descriptions.base import Defaults as Defaults
from torch_geometric_fair.nn.kge.descriptions.base import Description as Description
from torch_geometric_fair.nn.kge.descriptions.base import LossSettings as LossSettings
from torch_geometric_fair.nn.kge.descriptions.base import Penalties as Penalties
from torch_geometric_fair.nn.kge.descriptions.base import Space as Space
from torch_geometric_fair.nn.kge.descriptions.base import describe as describe
from torch_geometric_fair.nn.kge.descriptions.base import description_of as description_of
from torch_geometric_fair.nn.kge.descriptions.pyg import PYG_MODELS as PYG_MODELS
