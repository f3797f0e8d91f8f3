"""The triples that a model was made from, in a private file beside it."""

from pathlib import Path

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.io.storage import private
from torch_geometric_fair.io.storage.weights import fingerprint_of
from torch_geometric_fair.io.triples.reading import COLUMNS
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits

SPLITS = ("train", "valid", "test")
_KEY, _FORMAT, _MODEL = "torch_geometric_fair.facts", "2", "torch_geometric_fair.model"
_SCHEMA = dict.fromkeys((*COLUMNS, "split"), pl.String) | {"in_training_file": pl.Boolean}


def model_file(path: Path) -> Path:
    """A folder of results stands for its model."""
    return path / "model.safetensors" if path.is_dir() else path


def facts_file(model: Path) -> Path:
    return private.private_facts(model) if fingerprint_of(model) else private.released_facts(model)


def write_facts(model: Path, graph: KnowledgeGraph, read: KnowledgeGraph) -> None:
    """The model is saved first. ``read`` has the splits as the user gave them."""
    parts = [
        as_names(getattr(graph, split), graph).with_columns(
            split=pl.lit(split),
            in_training_file=pl.lit(split == "train" or len(getattr(read, split)) == 0),
        )
        for split in SPLITS
    ]
    metadata = {_KEY: _FORMAT, _MODEL: str(fingerprint_of(model))}
    with private.create_private(facts_file(model)).open("wb") as file:
        pl.concat(parts).write_parquet(file, metadata=metadata)


def read_facts(model: Path) -> pl.DataFrame | None:
    if not private.is_at_hand(path := facts_file(model)):
        return None
    check_file_fits(path)
    try:
        with path.open("rb") as file:
            metadata = pl.read_parquet_metadata(file)
        if (found := metadata.get(_KEY)) not in ("1", _FORMAT):
            raise InputError(f"{path} has format {found}, and this version reads up to {_FORMAT}")
        private.check_belongs(path, metadata.get(_MODEL), model, fingerprint_of(model))
        return pl.read_parquet(path.read_bytes()).select(*_SCHEMA).cast(pl.Schema(_SCHEMA))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is damaged; remove it to go on without it: {error}") from error


def as_names(triples: Tensor, vocabulary: KnowledgeGraph | NamedModel) -> pl.DataFrame:
    tables = _tables(vocabulary)
    return pl.DataFrame({c: tables[i].gather(triples[:, i].numpy()) for i, c in enumerate(COLUMNS)})


def as_numbers(names: pl.DataFrame, vocabulary: KnowledgeGraph | NamedModel) -> Tensor:
    """-1 stands for a name that the vocabulary lacks."""
    columns = map(positions, names.select(COLUMNS), _tables(vocabulary))
    return torch.from_numpy(np.stack(list(columns), axis=1))


def _tables(vocabulary: KnowledgeGraph | NamedModel) -> list[pl.Series]:
    entities = pl.Series(vocabulary.entities, dtype=pl.String)
    return [entities, pl.Series(vocabulary.relations, dtype=pl.String), entities]
