"""Triples of names from a table or an RDF file."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import show
from torch_geometric_fair.io.tables.neo4j import apoc_rows
from torch_geometric_fair.io.tables.rows import read_rows
from torch_geometric_fair.io.tables.table import Table
from torch_geometric_fair.io.triples.columns import (
    Columns,
    find_triple_columns,
    settle_triples_header,
    without_false_triples,
)
from torch_geometric_fair.io.triples.rdf import is_rdf, read_rdf
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source

COLUMNS = ("head", "relation", "tail")


@dataclass(frozen=True)
class NamedTriples:
    names: pl.DataFrame  # with COLUMNS
    notes: list[str] = field(default_factory=list)
    literals: int = 0
    columns: str | None = None  # the table's own names for COLUMNS

    def describe(self, path: Source) -> str:
        entities = pl.concat([self.names["head"], self.names["tail"]]).n_unique()
        return (
            f"{path.name}: {len(self.names):,} triples, with {entities:,} entities and "
            f"{self.names['relation'].n_unique():,} relations"
            + (f"; head, relation and tail are {self.columns}." if self.columns else ".")
        )


def read_triples(
    path: Source,
    header: bool | None = None,
    columns: Columns = (None, None, None),
    relations: pl.Series | None = None,
    choices: Choices | None = None,
) -> NamedTriples:
    """The ``relations`` of another split help to tell a first row from a header."""
    if isinstance(path, Path):
        path.stat()  # a missing file is a FileNotFoundError
        if is_rdf(path):
            names, literals = read_rdf(path)
            note = f"{path.name}: {literals:,} triples with a literal were skipped."
            return NamedTriples(names, [note] if literals else [], literals)
        if path.name.lower().removesuffix(".gz").endswith("2id.txt"):
            raise InputError(f"{path} is part of an OpenKE folder; give the folder instead")

    table = settle_triples_header(
        _unquoted(read_rows(path, True, choices)), header, columns, relations
    )
    if table.names is None and table.titles:
        line, row = table.titles[0]
        raise InputError(
            f"{path}, line {line}: found {len(row)} fields, where a triple has 3: "
            "head, relation, tail"
        )
    table = apoc_rows(table, relationships=True)
    if table.cells.is_empty():
        return NamedTriples(pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)))
    table = without_false_triples(table, columns)
    order = find_triple_columns(table, columns)
    show(table, {number: (role, "id", 0) for number, role in zip(order, COLUMNS, strict=True)})
    chosen = replace(table, names=list(COLUMNS), cells=table.cells[:, order]).with_ids(0, 1, 2)
    names = pl.DataFrame({name: chosen.text(number) for number, name in enumerate(COLUMNS)})
    return NamedTriples(names, chosen.notes, columns=table.listed(order))


def _unquoted(table: Table) -> Table:
    """Quotes round every single name are no part of it, even if some names hold more."""
    if table.names is None and all(column.str.contains('^".*"$').all() for column in table.cells):
        bare = pl.all().str.strip_prefix('"').str.strip_suffix('"')
        return replace(table, cells=table.cells.select(bare))
    return table
