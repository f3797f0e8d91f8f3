from torch_geometric_fair.nn.kge.named_model import NamedModel
from torch_geometric_fair.nn.kge.sketched_model import SketchedModel
from torch_geometric_fair.nn.kge.transd import TransD
from torch_geometric_fair.nn.kge.transe import TransE
from torch_geometric_fair.nn.kge.transh import TransH
from torch_geometric_fair.nn.kge.transr import TransR

__all__ = ["NamedModel", "SketchedModel", "TransD", "TransE", "TransH", "TransR"]
