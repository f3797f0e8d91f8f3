"""One small example of each model, and the question that it is asked.

The inputs come from formulas, so that they are the same under every version of torch.
"""

from collections.abc import Callable
from typing import NamedTuple

import pytorch_lightning as pl
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from torch_geometric_fair import lightning, nn, privacy
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.nn import kge
from torch_geometric_fair.transforms import RandomWalkCooccurrence

NODES = torch.arange(60)
GROUP = NODES % 2
X = (torch.arange(240, dtype=torch.float64).view(60, 4) ** 2).sin().float() + GROUP[:, None]
_ONE_WAY = torch.cat([torch.stack([NODES, (NODES + step) % 60]) for step in (1, 2, 6)], dim=1)
EDGES = torch.cat([_ONE_WAY, _ONE_WAY.flip(0)], dim=1)
TRIPLES = torch.stack([_ONE_WAY[0], torch.arange(180) // 60, _ONE_WAY[1]], dim=1)
ENTITIES, RELATIONS = [f"é{number}" for number in range(60)], ["next", "second", "sixth"]


def graph():
    masks = {f"{name}_mask": n == NODES // 20 for n, name in enumerate(("train", "val", "test"))}
    return Data(X, EDGES, y=NODES // 2 % 2, sensitive=GROUP, **masks)


def knowledge_graph():
    part = torch.arange(180) % 10
    return KnowledgeGraph(
        ENTITIES, RELATIONS, *(TRIPLES[m] for m in (part > 1, part == 0, part == 1))
    )


def walks():
    return RandomWalkCooccurrence(walk_length=6, walks_per_node=2, window_size=2)


def wrapped_gcn(metadata=GROUP):
    return nn.MONETProjection(GCN(4, 4, 2, 2), metadata)


def ask(model):
    """What a model of any kind answers, as one tensor."""
    with torch.no_grad():
        if isinstance(model, kge.NamedModel):
            return ask(model.model)
        if isinstance(model, lightning.FANModule):
            return ask(model.filter)
        if isinstance(model, lightning.PPATModule):
            return ask(model.client)
        if isinstance(model, pl.LightningModule):
            return ask(model.model)
        if isinstance(model, nn.MONETProjection):
            return model(X, EDGES, metadata=GROUP)
        if isinstance(model, nn.GloVe | nn.SkipGram):
            return model().clone()
        if hasattr(model, "num_relations"):
            return model(*TRIPLES[::9].T)
        return model(X)


class Training(NamedTuple):
    module: type
    parts: Callable  # the arguments that a checkpoint does not hold
    settings: dict
    data: Callable

    def build(self):
        return self.module(**self.parts(), **self.settings)


TRAININGS = {
    "GloVeModule": Training(
        lightning.GloVeModule,
        lambda: {"model": nn.GloVe(60, 4, GROUP)},
        {"lr": 0.05},
        lambda: lightning.GloVeDataModule(graph(), walks()),
    ),
    "AdversarialGloVeModule": Training(
        lightning.AdversarialGloVeModule,
        lambda: {"model": nn.GloVe(60, 4), "classes": GROUP},
        {"adversary_weight": 0.5},
        lambda: lightning.GloVeDataModule(graph(), walks()),
    ),
    "SkipGramModule": Training(
        lightning.SkipGramModule,
        lambda: {"model": nn.SkipGram(60, 4, GROUP)},
        {"lr": 0.1},
        lambda: lightning.SkipGramDataModule(graph(), walks()),
    ),
    "NodeClassifierModule": Training(
        lightning.NodeClassifierModule,
        lambda: {"model": wrapped_gcn()},
        {"penalty": "statistical_parity"},
        lambda: lightning.NodeClassifierDataModule(graph()),
    ),
    "KGEModule": Training(
        lightning.KGEModule,
        lambda: {"model": kge.TransH(60, 3, 4)},
        {"loss": "margin"},
        lambda: lightning.KGEDataModule(knowledge_graph(), 4),
    ),
    "FANModule": Training(
        lightning.FANModule,
        lambda: {"filter": nn.FANFilter(4, 4)},
        {"reconstruction_weight": 0.5},
        lambda: lightning.FANDataModule(X, GROUP, batch_size=16),
    ),
    "PPATModule": Training(
        lightning.PPATModule,
        lambda: {"client": privacy.PPATClient(X), "host": privacy.PPATHost(X.flip(1), votes=999)},
        {},
        lambda: lightning.PPATDataModule(8, 3),
    ),
}

# Each makes an object that has seen no data, for a state_dict to fill.
BLANKS = {
    "MONETProjection": lambda: wrapped_gcn(None),
    "LinearEraser": nn.LinearEraser,
    "GloVe": lambda: nn.GloVe(60, 4, GROUP),
    "SkipGram": lambda: nn.SkipGram(60, 4, GROUP),
    "FANFilter": lambda: nn.FANFilter(4, 4),
    "TransH": lambda: kge.TransH(60, 3, 4),
}


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return pl.Trainer(accelerator="cpu", enable_checkpointing=False, **quiet, **options)
