"""Imported by the fork server alone, which so pays once for what each peer would do first.

Nothing here may use polars or gRPC, whose threads do not survive a fork.
"""

import gc
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from tests.federated.network import tapped_peer  # noqa: F401
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Owner, Sketch
from torch_geometric_fair.federated.exchanges.base import Party
from torch_geometric_fair.federated.protocol.alignment import Link, Pairs
from torch_geometric_fair.federated.protocol.handshake import answer
from torch_geometric_fair.federated.training.learner import Learner
from torch_geometric_fair.federated.training.training_alone import train_alone
from torch_geometric_fair.reporting.page import png_base64


def load_the_kernels():
    """An owner takes a sketch from itself."""
    entities, relations = [f"e{i}" for i in range(20)], ["r0", "r1"]
    triples = torch.from_numpy(np.random.default_rng(0).integers([20, 2, 20], size=(3, 40, 3)))
    owner = Owner(
        "a", KnowledgeGraph(entities, relations, *triples), dim=8, epochs=1, epsilon=9, ledger=False
    )
    pairs = (Pairs(names, names, torch.arange(len(names))) for names in (entities, relations))
    link, sketch = Link("a", *pairs, True), Sketch()
    train_alone(owner, False, [link])
    party = Party(owner, {"a": link})
    party.learner = Learner(owner, 0)
    sketch.fetch(party, link, 0, lambda request: answer(party, sketch, "a", request))


torch.set_num_threads(1)
load_the_kernels()
png_base64(Figure().subplots().figure)
threads = [each.read_text() for each in Path("/proc/self/task").glob("*/comm")]
assert "polars-0\n" not in threads, "every peer would hang"
gc.freeze()  # or each peer's collector would walk, and so copy, all that it inherited
