"""A GCN on a whole graph, trained with a Lightning Trainer, with and without the projection."""

import pytorch_lightning as pl
from graphs import people
from torch_geometric.nn import GCN

from torch_geometric_fair.lightning import NodeClassifierDataModule, NodeClassifierModule
from torch_geometric_fair.nn import MONETProjection

data = people()
for name in ("plain", "MONET"):
    model = GCN(data.num_features, 16, num_layers=2, out_channels=2)
    if name == "MONET":
        model = MONETProjection(model, data.gender, keep_mean=True)  # logits need their mean

    module, feed = NodeClassifierModule(model, sensitive="gender"), NodeClassifierDataModule(data)
    trainer = pl.Trainer(
        max_epochs=40, logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    trainer.fit(module, feed)
    (test,) = trainer.test(module, feed, verbose=False)
    print(f"{name}: AUC {test['test_auc']:.3f}, parity gap {test['test_statistical_parity']:.3f}")
