"""Mini-batches on two processes of each machine. The projection's statistics are summed over all.

Usage: python ddp.py [MACHINES]
"""

import sys

import pytorch_lightning as pl
from graphs import people
from torch_geometric.nn import GraphSAGE

from torch_geometric_fair.lightning import NodeClassifierDataModule, NodeClassifierModule
from torch_geometric_fair.nn import MONETProjection

if __name__ == "__main__":
    data = people()
    model = MONETProjection(GraphSAGE(data.num_features, 16, 2, 2), data.gender, keep_mean=True)
    module = NodeClassifierModule(model, sensitive="gender")
    feed = NodeClassifierDataModule(data, batch_size=50, num_neighbors=[10, 10])
    trainer = pl.Trainer(
        accelerator="cpu",
        num_nodes=int(sys.argv[1]) if sys.argv[1:] else 1,
        devices=2,
        strategy="ddp",
        max_epochs=10,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(module, feed)
    (test,) = trainer.test(module, feed, verbose=False)
    if trainer.is_global_zero:
        print(
            f"MONET: AUC {test['test_auc']:.3f}, parity gap {test['test_statistical_parity']:.3f}"
        )
