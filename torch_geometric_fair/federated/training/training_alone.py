"""An owner's training before any exchange."""

import copy
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from torch_geometric_fair.federated.protocol.alignment import Link, Pairs
from torch_geometric_fair.federated.training.owner import Owner, plain_model
from torch_geometric_fair.kernels.core.random import keyed_uniform
from torch_geometric_fair.kernels.kge.sketch import name_keys
from torch_geometric_fair.lightning import KGEDataModule
from torch_geometric_fair.lightning.core.fitter import ValidateEvery

_EPOCHS_PER_VALIDATION = 10


def train_alone(
    owner: Owner, progress: bool, *link_sets: Collection[Link], checkpoint: Path | None = None
) -> None:
    """Where two sets of links align the same row, the later decides its start."""
    if owner.epochs == 0:
        return
    model = copy.deepcopy(plain_model(owner)).cpu()
    for links in link_sets if owner.is_untrained else ():
        _start_in_common(model.node_emb.weight, owner, {k.peer: k.entities for k in links})
        _start_in_common(model.rel_emb.weight, owner, {k.peer: k.relations for k in links})
    replace(owner.fitter, progress=progress).fit(
        owner.training(model),
        KGEDataModule(owner.graph, seed=owner.seed),
        owner.epochs,
        f"Training {owner.name} alone",
        [ValidateEvery(_EPOCHS_PER_VALIDATION)],
        checkpoint,
    )
    owner.model, owner.epochs, owner.is_untrained = model, 0, False


def _start_in_common(table: Tensor, owner: Owner, pairs_by_peer: Mapping[str, Pairs]) -> None:
    """Draws each aligned row from its names and the seed, as the peers do.

    The spaces then stay roughly aligned, which PPAT needs, since it starts at the identity. It
    takes no message, and nothing but the alignment goes into it.
    """
    names: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for peer, pairs in pairs_by_peer.items():
        for row, own, theirs in zip(pairs.rows.tolist(), pairs.own, pairs.theirs, strict=True):
            if row >= 0:
                names[row] |= {(owner.name, own), (peer, theirs)}
    keys = name_keys(f"{owner.seed} {_common_name(each)}" for each in names.values())
    drawn = torch.from_numpy(keyed_uniform(keys, table.size(1)))
    table = table.detach()
    table[list(names)] = (2 * drawn - 1).to(table) * table.abs().max()


def _common_name(names: set[tuple[str, str]]) -> str:
    owner, name = min(names)
    return name if all(other == name for _, other in names) else f"{owner} {name}"
