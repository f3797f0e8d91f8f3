"""Columns of labels or decisions, and which of their classes is the positive one."""

import numpy as np
import polars as pl

from torch_geometric_fair.metadata.attribute_column import spelled_as
from torch_geometric_fair.metadata.groups import Groups, groups_of
from torch_geometric_fair.metadata.node_table import NodeTable
from torch_geometric_fair.metrics.decisions.labels import plain_positive
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import fold

_MOST_CLASSES = 100
_FAVOURABLE = (
    *("good", "approved", "accepted", "granted", "hired", "pass", "passed", "high", "approve"),
    *("accept", "selected", "admitted", "repaid", "paid"),
)
_UNFAVOURABLE = ("bad", "denied", "deny", "rejected", "reject", "refused", "declined", "failed")


def read_classes(nodes: NodeTable, name: str, role: str, known: list[str] | None = None) -> Groups:
    """Classes that differ from the ``known`` ones in spelling alone take their names."""
    attribute = nodes.attribute(name, "categorical", role)
    labels = groups_of(spelled_as(attribute, known or []))
    if len(labels.labels) > _MOST_CLASSES:
        raise InputError(
            f"“{attribute.name}” has {len(labels.labels):,} different values, over the limit "
            f"of {_MOST_CLASSES} classes; cut a number into classes"
        )
    return labels


def positive_of(classes: list[str], named: str | None) -> str | None:
    """The ``named`` one in any letter case, or else the one of two that its word settles."""
    folded = fold(pl.Series([*classes, named or ""])).str.replace(r"^(-?\d+)\.0+$", "${1}")
    spelled = dict(zip(folded, classes, strict=False))
    if named is not None or not 0 < len(classes) <= 2:
        return named and spelled.get(folded[-1], named)
    if (plain := plain_positive([*spelled])) is not None:
        return spelled.get(plain, plain)
    others = [word for word in spelled if word not in _UNFAVOURABLE]
    words = [word for word in _FAVOURABLE if word in spelled] or others * (len(classes) == 2)
    return spelled[words[0]] if len(words) == 1 else None


def places_among(labels: Groups, classes: list[str], name: str, whose: str) -> Groups:
    """The same people's labels, as places among other ``classes``."""
    if strange := [each for each in labels.labels if each not in classes]:
        raise InputError(f"“{name}” has {strange[:5]}, and {whose} {classes[:10]}; code them alike")
    places = np.array([*map(classes.index, labels.labels), -1])
    return Groups(places[labels.codes], classes)
