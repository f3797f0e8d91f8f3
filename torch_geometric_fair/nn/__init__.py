from torch_geometric_fair.nn.glove import GloVe
from torch_geometric_fair.nn.monet_projection import MONETProjection

__all__ = ["GloVe", "MONETProjection"]
