from torch_geometric_fair.lightning.adversarial_glove_module import AdversarialGloVeModule
from torch_geometric_fair.lightning.fan_data_module import FANDataModule
from torch_geometric_fair.lightning.fan_module import FANModule
from torch_geometric_fair.lightning.glove_data_module import GloVeDataModule
from torch_geometric_fair.lightning.glove_module import GloVeModule
from torch_geometric_fair.lightning.kge_data_module import KGEDataModule
from torch_geometric_fair.lightning.kge_module import KGEModule
from torch_geometric_fair.lightning.node_classifier_data_module import NodeClassifierDataModule
from torch_geometric_fair.lightning.node_classifier_module import NodeClassifierModule
from torch_geometric_fair.lightning.ppat_data_module import PPATDataModule
from torch_geometric_fair.lightning.ppat_module import PPATModule
from torch_geometric_fair.lightning.skip_gram_data_module import SkipGramDataModule
from torch_geometric_fair.lightning.skip_gram_module import SkipGramModule

__all__ = [
    "AdversarialGloVeModule",
    "FANDataModule",
    "FANModule",
    "GloVeDataModule",
    "GloVeModule",
    "KGEDataModule",
    "KGEModule",
    "NodeClassifierDataModule",
    "NodeClassifierModule",
    "PPATDataModule",
    "PPATModule",
    "SkipGramDataModule",
    "SkipGramModule",
]
