"""MONET and the independence penalty, for some of a link predictor's node types."""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.nn import Module, ModuleList
from torch.nn.parameter import is_lazy

from torch_geometric_fair.lightning.core.final_removal import FinalRemoval
from torch_geometric_fair.lightning.core.penalty_watch import (
    PenaltyWatch,
    may_be_held_out,
    with_mixed_features,
)
from torch_geometric_fair.lightning.links.sides import Sides, Vectors
from torch_geometric_fair.metadata.attributes import Metadata
from torch_geometric_fair.nn import IndependencePenalty, MONETProjection
from torch_geometric_fair.utils.errors import InputError

Penalties = IndependencePenalty | dict[str, IndependencePenalty] | None


class Removal(Module):
    """An encoder's output is projected and penalised. A table is projected in place between epochs,
    so that a step need not touch all its rows, and is cleaned at the end.
    """

    def __init__(self, monet: Metadata, independence: Penalties) -> None:
        super().__init__()
        projected, penalised = _by_type(monet), _by_type(independence)
        if not all(isinstance(each, IndependencePenalty) for each in penalised.values()):
            raise InputError("independence must be an IndependencePenalty, or a dict of them")
        self._projected_types, self._penalised_types = list(projected), list(penalised)
        self.projections = ModuleList(
            MONETProjection(metadata=each, keep_mean=True) for each in projected.values()
        )
        self.penalties = ModuleList(penalised.values())
        self._watches = [PenaltyWatch(p, f"_{t}" if t else "") for t, p in penalised.items()]
        self._held: list[Tensor] = []
        self._final: list[tuple[FinalRemoval, Tensor]] = []
        self._tables: list[Tensor] = []

    def project(self, z: Vectors, sides: Sides, is_table: bool) -> Vectors:
        # Exact orthogonality would undo a part of the final removal.
        cleaned = [_type(name, sides) for name in self._penalised_types if is_table]
        for name, projection in zip(self._projected_types, self.projections, strict=True):
            if _type(name, sides) in cleaned:
                continue
            out = projection(_part(z, name, sides))
            z = z | {_type(name, sides): out} if isinstance(z, dict) else out
        return z

    def hold_out(self, encoder: Module, x: Tensor | None, sides: Sides) -> None:
        """Keeps some nodes from each penalty, to stand for new people, if the encoder can serve
        any. One with a parameter or a feature for each node would leave them uncleaned."""
        shapes = [each.shape for each in encoder.parameters() if not is_lazy(each)]
        sizes = {size for shape in shapes for size in shape} | {getattr(x, "shape", [0])[-1]}
        self._held = []
        for penalty in self._penalties:
            can_serve = not sizes & {len(penalty.attributes[0].values), sides.num_nodes}
            self._held.append(may_be_held_out(penalty, 0.1 * can_serve, 1000))

    def mixed(self, graph: Any) -> Any:
        return with_mixed_features(graph, self._penalties[0]) if self.penalties else graph

    def penalty(self, z: Vectors, sides: Sides, module: pl.LightningModule) -> Tensor | int:
        total: Any = 0
        for number, (penalty, held) in enumerate(zip(self._penalties, self._held, strict=True)):
            part, kept = _part(z, self._penalised_types[number], sides), (~held).nonzero()[:, 0]
            total = total + (penalty(part[kept], kept) if held.any() else penalty(part))
            self._watches[number].log_step(module)
        return total

    def log_probes(self, z: Vectors, sides: Sides, module: pl.LightningModule) -> None:
        for name, watch, held in zip(
            self._penalised_types, self._watches, self._held, strict=False
        ):
            if held.any():
                watch.log_probe(module, _part(z, name, sides)[held], held.nonzero()[:, 0])

    def has_settled(self) -> bool:
        return all(penalty.has_settled for penalty in self._penalties)

    @property
    def _penalties(self) -> list[Any]:
        return list(self.penalties)

    def attach(self, table: Tensor, sides: Sides) -> None:
        z = sides.by_type(table.detach())
        self._tables = [_part(z, name, sides) for name in self._projected_types]
        parts = [_part(z, name, sides) for name in self._penalised_types]
        pairs = zip(self.penalties, parts, strict=True)
        self._final = [(FinalRemoval(penalty, len(part)), part) for penalty, part in pairs]

    @torch.no_grad()
    def project_tables(self) -> None:
        for part, projection in zip(self._tables, self.projections, strict=False):
            part.copy_(projection(part))

    def finish(self, trainer: pl.Trainer) -> None:
        self.project_tables()
        for removal, part in self._final:
            part.copy_(removal(trainer, part))

    def detach(self) -> None:
        self._final, self._tables = [], []


def _by_type(given: Any) -> dict[str | None, Any]:
    return {} if given is None else given if isinstance(given, dict) else {None: given}


def _type(name: str | None, sides: Sides) -> str | None:
    return sides.edge_type[0] if name is None and sides.edge_type else name


def _part(z: Vectors, name: str | None, sides: Sides) -> Tensor:
    name, known = _type(name, sides), list(z) if isinstance(z, dict) else []
    if name is not None and name not in known:
        raise InputError(f"the attribute is for the node type {name!r}, but there are {known}")
    return z if name is None else z[name]
