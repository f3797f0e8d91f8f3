"""Readable names for a knowledge graph's entities and relations."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.header import Clues, HeaderChoice, settle_header
from torch_geometric_fair.io.tables.rows import read_rows
from torch_geometric_fair.io.text import open_text
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits
from torch_geometric_fair.utils.sources import InMemory, Source

_LABEL_COLUMNS = ("label", "name", "title")


def read_labels(paths: Sequence[Source], names: Sequence[str], choices: Choices) -> dict[str, str]:
    """The labels of those ``names`` that have one. The first file that has one counts."""
    labels: dict[str, str] = {}
    known = set(names)
    for path in reversed(paths):
        if isinstance(path, InMemory) and isinstance(path.content, dict):
            pairs = [(str(name), str(label)) for name, label in path.content.items()]
        elif isinstance(path, Path) and path.name.lower().removesuffix(".gz").endswith(".json"):
            pairs = _from_json(path)
        else:
            pairs = _from_table(path, pl.Series(list(known)), choices)
        found = {name: " ".join(text.split()) for name, text in pairs if name in known and text}
        if not found:
            raise InputError(f"{path} labels no entity or relation of the graph")
        labels |= found
    return labels


def _from_json(path: Path) -> list[tuple[str, str]]:
    check_file_fits(path)
    try:
        with open_text(path) as file:
            content = json.load(file)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f'{path} must map each name to its label, or to {{"label": ...}}')
    pairs = ((k, v.get("label") if isinstance(v, dict) else v) for k, v in content.items())
    return [(name, label) for name, label in pairs if isinstance(label, str)]


def _from_table(path: Source, known: pl.Series, choices: Choices) -> list[tuple[str, str]]:
    """A first row that holds a known name is no header."""
    table = read_rows(path, True, choices)
    has_header = not known.is_in(table.cells.row(0) if len(table.cells) else []).any()
    table = settle_header(table, HeaderChoice(has_header), Clues(wanted=_LABEL_COLUMNS))
    columns = table.content()
    ids = max(columns, key=lambda column: table.column(column).is_in(known.implode()).sum())
    others = [column for column in columns if column != ids]
    named = [c for name in _LABEL_COLUMNS for c in others if table.title(c).lower() == name]
    if not named and len(others) != 1:
        raise InputError(f"{path} needs two columns, or one named label beside that of the ids")
    pairs = table.cells[:, [ids, (named or others)[0]]].reverse()  # so that the first row counts
    return list(pairs.iter_rows())
