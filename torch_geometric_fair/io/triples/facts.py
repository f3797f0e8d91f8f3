"""The triples that a model was made from, in a private file beside it."""

from pathlib import Path

import polars as pl

from torch_geometric_fair.io.storage import private
from torch_geometric_fair.io.storage.weights import fingerprint_of
from torch_geometric_fair.io.triples.reading import COLUMNS
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits

_KEY, _FORMAT, _MODEL = "torch_geometric_fair.facts", "2", "torch_geometric_fair.model"
_SCHEMA = dict.fromkeys((*COLUMNS, "split"), pl.String) | {"in_training_file": pl.Boolean}


def facts_file(model: Path) -> Path:
    return private.private_facts(model) if fingerprint_of(model) else private.released_facts(model)


def write_facts(model: Path, facts: pl.DataFrame) -> None:
    """The model is saved first."""
    metadata = {_KEY: _FORMAT, _MODEL: str(fingerprint_of(model))}
    with private.create_private(facts_file(model)).open("wb") as file:
        facts.write_parquet(file, metadata=metadata)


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
