"""People who are added to a cleaned table.

The old people stay where they are. Cleaning them again would move them by their group, which a
comparison of the two releases shows.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.check import Check
from torch_geometric_fair.mixing.geometry import units
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.utils.errors import InputError

COMPARED = "Give nobody both releases: comparing them shows the attribute of those in both."
_FEWEST_ALONE, _FEWEST_TO_GUESS, _PADDING, _DOUBT = 20, 400, 800, 0.05


def can_stay(
    removal: Removal, x: Tensor, attributes: list[Attribute], old: Tensor, removed: Collection[str]
) -> bool:
    """Whether the ``old`` rows are clean. If they were cleaned of these very attributes, only a
    plain leak says no."""
    if not removed or not old.any():
        return False
    names, x = {name.casefold() for name in removed}, x[old]
    doubt = _DOUBT * all(each.name.casefold() in names for each in attributes)
    check = Check([each.select(old) for each in attributes], np.random.default_rng(removal.seed))
    return check((x / units(x)).numpy()).excess(removal.limit + doubt) <= 0


def cleaned(
    removal: Removal,
    x: Tensor,
    attributes: list[Attribute],
    new: Tensor,
    old: Tensor,
    as_if_new: Callable[[Tensor], Tensor],
) -> Tensor:
    """The rows of the mask ``new``. Where they are too few, some ``old`` ones make up the numbers,
    and ``as_if_new`` gives vectors for the rows of both."""
    new, anew = new.nonzero()[:, 0], replace(removal, may_go_on=True)
    own = [each.select(new) for each in attributes]
    if len(new) == 0:
        return x[new]
    if all(map(_is_enough, own)):
        return anew(x[new], own)[0]
    padding = np.random.default_rng(removal.seed).permutation(np.flatnonzero(old))[:_PADDING]
    rows = torch.cat([new, torch.from_numpy(padding)])
    moved = anew(as_if_new(rows), [each.select(rows) for each in attributes])[0][: len(new)]
    # People who come late are not like the old, so a clean pool does not vouch for them.
    if removal.is_provable or any_known(own).sum() >= _FEWEST_ALONE:
        with suppress(InputError):  # they may all be in one class
            moved = replace(removal, is_provable=True)(moved, own)[0]
    return moved


def _is_enough(attribute: Attribute) -> bool:
    """Guessing unknown values takes more people."""
    fewest = _FEWEST_ALONE if attribute.known.all() else _FEWEST_TO_GUESS
    return int(attribute.known.sum()) >= fewest and len(attribute.distinct) > 1
