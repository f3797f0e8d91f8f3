"""What a removal does for people whose value is unknown, measured on others by hiding theirs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.utils.errors import InputError

_ENOUGH = 2000


@dataclass(frozen=True)
class StandIns:
    nodes: int  # that they stand for
    studies: Comparison

    def to_dict(self) -> dict[str, Any]:
        return {"nodes": self.nodes, **self.studies.to_dict()}


def stand_ins(
    auditor: Auditor,
    before: Tensor,
    remove: Callable[[list[Attribute]], Tensor],
    people: Tensor | None = None,
) -> StandIns | None:
    """Runs ``remove`` with more values hidden, or gives ``None`` if all ``people`` have theirs.

    As many are hidden as are unknown, since a reader may find out nearly all of those. But it
    takes enough for the probes, and no more than half of a class.
    """
    gaps = [~each.known if people is None else ~each.known & people for each in auditor.attributes]
    if not (count := int(torch.stack(gaps).any(dim=0).sum())):
        return None
    told, hidden = [], []
    for attribute, unknown in zip(auditor.attributes, gaps, strict=True):
        like_them = attribute if people is None else attribute.among(people)
        rows = _some_known(like_them, max(count, _ENOUGH) if unknown.any() else 0, auditor.seed)
        told.append(attribute.among(~rows))
        hidden += [attribute.among(rows)] if unknown.any() else []
    auditor = replace(auditor, attributes=hidden)
    try:
        after = auditor.study(remove(told))
    except InputError:  # too few values are left for it, so the audit cannot tell
        after = auditor.study(before, rows=torch.zeros_like(gaps[0]))
    return StandIns(count, Comparison(after, auditor.study_before(before)))


def _some_known(attribute: Attribute, most: int, seed: int) -> Tensor:
    known = np.random.default_rng([seed, 2]).permutation(np.flatnonzero(attribute.known))
    share = min(most / max(len(known), 1), 0.5)
    classes = attribute.values.numpy()[known] * attribute.categorical
    rows = torch.zeros_like(attribute.known)
    for value in np.unique(classes):
        members = known[classes == value]
        rows[members[: int(share * len(members))]] = True
    return rows
