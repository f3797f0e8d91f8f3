from torch_geometric_fair.lightning.fan_data_module import FANDataModule
from torch_geometric_fair.lightning.fan_module import FANModule
from torch_geometric_fair.lightning.glove_data_module import GloVeDataModule
from torch_geometric_fair.lightning.glove_module import GloVeModule
from torch_geometric_fair.lightning.kge_data_module import KGEDataModule
from torch_geometric_fair.lightning.kge_module import KGEModule
from torch_geometric_fair.lightning.node_classifier_data_module import NodeClassifierDataModule
from torch_geometric_fair.lightning.node_classifier_module import NodeClassifierModule

__all__ = [
    "FANDataModule",
    "FANModule",
    "GloVeDataModule",
    "GloVeModule",
    "KGEDataModule",
    "KGEModule",
    "NodeClassifierDataModule",
    "NodeClassifierModule",
]
