from torch_geometric_fair.lightning.glove_data_module import GloVeDataModule
from torch_geometric_fair.lightning.glove_module import GloVeModule
from torch_geometric_fair.lightning.kge_data_module import KGEDataModule
from torch_geometric_fair.lightning.kge_module import KGEModule
from torch_geometric_fair.lightning.node_classifier_data_module import NodeClassifierDataModule
from torch_geometric_fair.lightning.node_classifier_module import NodeClassifierModule

__all__ = [
    "GloVeDataModule",
    "GloVeModule",
    "KGEDataModule",
    "KGEModule",
    "NodeClassifierDataModule",
    "NodeClassifierModule",
]
