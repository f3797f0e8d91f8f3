"""Opens a saved model of any kind. Each kind's module rebuilds its own."""

from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from torch_geometric_fair.io.storage.manifest import model_file
from torch_geometric_fair.io.storage.weights import kind_of
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import InMemory, Source

# What each is called, the module with its ``restored``, and its class there.
_KINDS = {
    "kge": ("a knowledge-graph model", "nn.kge.named_model", "NamedModel"),
    "recommender": ("a recommender", "nn.embedding.recommender", "Recommender"),
    "classifier": ("a classifier", "pipelines.classification.model", "DecisionModel"),
    "remover": ("a remover", "removal.loading", "Remover"),
    "filter": ("a FAN filter", "nn.fairness.fan_filter", "FANFilter"),
}


def load_model(path: str | PathLike[str], wanted: str | None = None) -> Any:
    """Some removers can be opened as filters, and each filter as a remover."""
    path = model_file(Path(path))
    found = kind_of(path, list(_KINDS), wanted)
    if wanted not in (None, found) and {wanted, found} != {"remover", "filter"}:
        raise InputError(f"{path} holds {_KINDS[found][0]}, and not {_KINDS[wanted][0]}")
    return _module(wanted or found).restored(path, found)


def given_model(source: Source, kind: str) -> Any:
    """From its file, as it is, or from the result that has it."""
    if not isinstance(source, InMemory):
        return load_model(source, kind)
    model = source.content.model if hasattr(source.content, "report") else source.content
    if not isinstance(model, getattr(_module(kind), _KINDS[kind][2])):
        raise InputError(f"{source} must be {_KINDS[kind][0]}, got {type(model).__name__}")
    return model


def _module(kind: str) -> Any:
    return resolve_name(f"torch_geometric_fair.{_KINDS[kind][1]}:")
