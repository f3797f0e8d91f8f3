from torch_geometric_fair.lightning.glove_data_module import GloVeDataModule
from torch_geometric_fair.lightning.glove_module import GloVeModule

__all__ = ["GloVeDataModule", "GloVeModule"]
