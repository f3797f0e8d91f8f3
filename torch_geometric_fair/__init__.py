"""Remove a sensitive attribute from graph embeddings and GNNs, and check that it is gone."""

import sys
from os import PathLike
from typing import Any

from torch_geometric_fair.utils.moved_modules import MovedModules

__version__ = "0.3.0"
__all__ = ["load"]

sys.meta_path.append(MovedModules())


def load(path: str | PathLike[str]) -> Any:
    """Opens any model or remover that this package saved. Nothing in the file is run.

    Args:
        path: The safetensors file, or a job's folder of results. A private file that lies beside
            it is read too.
    """
    from torch_geometric_fair.io.storage.models import load_model

    return load_model(path)
