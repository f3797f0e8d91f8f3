from os import PathLike
from pathlib import Path
from typing import Any

from torch_geometric_fair.io.storage.models import load_model
from torch_geometric_fair.io.storage.weights import REMOVER_FORMAT, open_weights
from torch_geometric_fair.nn import FANFilter
from torch_geometric_fair.removal.fan import FAN
from torch_geometric_fair.removal.remover import Remover


def removers(base: Any = Remover) -> dict[str, type[Remover]]:
    found = {base.method: base} if "method" in vars(base) else {}
    return found | {
        name: kind for each in base.__subclasses__() for name, kind in removers(each).items()
    }


def load(path: str | PathLike[str]) -> Remover:
    """Opens a fitted remover. Nothing in the file is run.

    Args:
        path: A file from :meth:`Remover.save` or ``pyg-fair filter``. One from
            :meth:`FANFilter.save` opens as a :class:`FAN`.
    """
    return load_model(path, "remover")


def restored(path: Path, kind: str) -> Remover:
    if kind == "filter":
        return FAN().load_state_dict(FANFilter.load(path).state_dict())
    with open_weights(path, "remover", REMOVER_FORMAT) as (state, settings):
        build = removers()[settings.pop("method")]
        names = [each and list(map(str, each)) for each in settings.pop("class_names", [])]
        remover: Remover = build(**settings).load_state_dict(state)
        remover.__dict__.update(_class_names=names)
        return remover
