"""People who are added to a cleaned table.

Old people who are clean stay where they are. Cleaning them again would move them by their group,
which a comparison of the two releases shows.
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
    removal: Removal,
    x: Tensor,
    attributes: list[Attribute],
    new: Tensor,
    old: Tensor,
    removed: Collection[str],
    was_proved: bool,
) -> bool:
    """Whether the ``old`` rows are clean, alone and beside new ones that are clean among
    themselves. If they were cleaned of these very attributes, only a plain leak says no."""
    if not removed or not old.any() or (removal.is_provable and not was_proved):
        return False
    names, generator = {name.casefold() for name in removed}, np.random.default_rng(removal.seed)
    doubt = _DOUBT * all(each.name.casefold() in names for each in attributes)
    # Where most new people are of one group, looking new gives that away.
    x = x.index_put((new,), x[new][generator.permutation(int(new.sum()))])

    parts = [old, old | new] if new.any() else [old]
    return all(_is_clean(x, attributes, rows, removal.limit + doubt, generator) for rows in parts)


def cleaned(
    removal: Removal,
    x: Tensor,
    attributes: list[Attribute],
    new: Tensor,
    old: Tensor,
    do_old_stay: bool,
    as_if_new: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Removal]:
    """Old and new are cleaned apart, since a move that suits all would mark the new by their group.
    If the new are too few, some old ones make up the numbers, with vectors from ``as_if_new``."""
    if not do_old_stay and not all(_is_enough(each.select(old)) for each in attributes):
        return removal(x, attributes, old | new)
    z, done = (x, removal) if do_old_stay else removal(x, attributes, old)
    z = z.index_put((new,), _new_rows(done, x, attributes, new, old, as_if_new))
    generator = np.random.default_rng(removal.seed)
    if do_old_stay or _is_clean(z, attributes, old | new, removal.limit, generator):
        return z, done
    return replace(done, may_go_on=removal.may_go_on)(z, attributes, old | new)


def _is_clean(
    x: Tensor,
    attributes: list[Attribute],
    rows: Tensor,
    limit: float,
    generator: np.random.Generator,
) -> bool:
    check = Check([each.select(rows) for each in attributes], generator)
    return check((x[rows] / units(x[rows])).numpy()).excess(limit) <= 0


def _new_rows(
    removal: Removal,
    x: Tensor,
    attributes: list[Attribute],
    new: Tensor,
    old: Tensor,
    as_if_new: Callable[[Tensor], Tensor],
) -> Tensor:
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
