"""Which columns of a table hold the ids and the vectors."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from torch_geometric_fair.io.ids import counts_rows
from torch_geometric_fair.io.tables import names as usual
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.header import Clues, HeaderChoice, read_table
from torch_geometric_fair.io.tables.id_column import named_id_columns
from torch_geometric_fair.io.tables.likeness import check_is_no_output
from torch_geometric_fair.io.tables.neo4j import apoc_rows
from torch_geometric_fair.io.tables.table import Table, holds_fractions, parse_numbers
from torch_geometric_fair.io.tables.vector_cells import as_matrix, holds_vectors, parse_vectors
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import Source

_VECTOR = ("embedding", "embeddings", "emb", "vector", "vectors", "vec")
_NO_DIMENSION = ("label", "class", "split", "cluster", "community", *usual.TIME)


@dataclass(frozen=True)
class EmbeddingsSpec:
    path: Source
    header: HeaderChoice = field(default_factory=HeaderChoice)
    id_column: str | None = None
    vector_columns: list[str] = field(default_factory=list)  # each a column, or FIRST:LAST
    row_ids: bool = False  # a table may then have no ids
    choices: Choices = field(default_factory=Choices)
    refuses_outputs: bool = False  # scores or lists


@dataclass(frozen=True)
class Embeddings:
    ids: pl.Series | None  # None if the file has the vectors alone
    matrix: np.ndarray
    notes: list[str] = field(default_factory=list)
    row_number_column: str | None = None  # if the ids are an unnamed column that counts the rows


def read_embedding_table(spec: EmbeddingsSpec) -> Embeddings:
    wanted = tuple(filter(None, [spec.id_column, *spec.vector_columns]))
    table = apoc_rows(
        read_table(spec.path, spec.header, Clues(1, wanted), spec.choices), relationships=False
    )
    if not len(table.lines):
        raise InputError(f"{spec.path}: the embeddings are not a matrix of numbers, or are empty")
    if spec.refuses_outputs and not spec.vector_columns:
        check_is_no_output(table)
    chosen = [
        c for name in spec.vector_columns if name not in table.lists for c in _span(table, name)
    ]
    packed = {table.title(c): c for c in chosen or table.content() if _is_packed(table, c)}
    free = [c for c in table.content() if c not in chosen and c not in packed.values()]
    id_column = _id_column(table, free, spec)
    free = [column for column in free if column != id_column]

    if name := _vector_cell(table, [*table.lists, *packed], spec):
        origin, used = name, [packed.get(name)]
        if name in packed:
            matrix = parse_vectors(table, packed[name])
        else:
            matrix = as_matrix(table, name, table.lists[name])
    else:
        dimensions = chosen or _dimensions(table, free)
        origin, used = table.listed(dimensions), [*dimensions]
        if len(dimensions) > 3:
            origin = f"{table.title(dimensions[0])} to {table.title(dimensions[-1])}"
        matrix = pl.DataFrame([table.numbers(column) for column in dimensions]).to_numpy()

    ids = None if id_column is None else table.ids(id_column)[0]
    note = f"{spec.path.name}: the vectors are in {origin}"
    if id_column is not None:
        note += f", and the ids in {table.title(id_column)}"
    if unused := [c for c in table.content() if c not in (*used, id_column)]:
        note += f"; not used: {table.listed(unused)}"
    is_guessed = spec.id_column is None and id_column in table.unnamed_indexes()
    counter = None
    if ids is not None and id_column is not None and is_guessed and counts_rows(ids):
        counter = table.number(id_column)
    return Embeddings(ids, matrix, [*table.notes, note + "."], counter)


def _span(table: Table, name: str) -> list[int]:
    if ":" not in name or name in (table.names or []):
        return [table.find(name)]
    first, last = map(table.find, name.split(":", 1))
    if first > last:
        raise InputError(f"--vector-column {name}: the first column comes after the last")
    return [*range(first, last + 1)]


def _is_packed(table: Table, column: int) -> bool:
    return column not in table.index and holds_vectors(table.column(column))


def _vector_cell(table: Table, names: list[str], spec: EmbeddingsSpec) -> str | None:
    """The column that holds a whole vector in each cell, if there is one."""
    if spec.vector_columns:
        names = [name for name in names if name not in table.lists or name in spec.vector_columns]
        if names and len(spec.vector_columns) > 1:
            raise InputError(f"{names[0]} holds whole vectors, so give one --vector-column")
        return next(iter(names), None)
    names = [n for n in names if n not in table.lists or table.lists[n].dtype.inner.is_numeric()]  # type: ignore[attr-defined]
    named = [name for name in names if usual.plain_name(name) in _VECTOR]
    has_dimensions = sum(holds_fractions(table.column(c).head(100)) for c in table.content()) > 1
    if len(named or names) > 1 or (names and not named and has_dimensions):
        raise InputError(
            f"{table.path}: {', '.join(names[:5])} and other columns could each hold the vectors; "
            "--vector-column names them"
        )
    return next(iter(named or names), None)


def _id_column(table: Table, free: list[int], spec: EmbeddingsSpec) -> int | None:
    if spec.id_column is not None:
        return table.find(spec.id_column)
    named = [c for c in named_id_columns(table, free) if not holds_fractions(table.column(c))]
    texts = [c for c in free if not _is_numeric(table, c) and table.column(c).is_unique().all()]
    first = [column for column in free[:1] if not holds_fractions(table.column(column))]
    if named:
        is_plain = named[0] in table.index or usual.plain_name(table.title(named[0])) in usual.NODE
        return first[0] if not is_plain and first and first[0] in texts else named[0]
    indexes = table.unnamed_indexes()
    labels = [column for column in indexes if not counts_rows(table.column(column))]
    if first and indexes and first[0] not in texts:
        # Beside row labels, whole numbers are ids only if the dimensions are not whole too.
        others = [c for c in free[1:9] if _is_numeric(table, c)]
        differs = not others or any(holds_fractions(table.column(c)) for c in others)
        first = first if differs and table.column(first[0]).is_unique().all() else []
    if labels and first:
        raise InputError(
            f"{table.path}: cannot tell whether the ids are the unnamed {table.title(labels[-1])} "
            f"or {table.title(first[0])}; pass --embeddings-id-column "
            f"{table.number(labels[-1])} or {table.number(first[0])}"
        )
    found = [*first, *labels[::-1], *texts, *([] if spec.row_ids else indexes[::-1])]
    if not found and not spec.row_ids:
        shown = f", but holds numbers like {table.cells[0, free[0]]}" if free else ""
        raise InputError(
            f"{table.path}: the first column must hold ids{shown}; --embeddings-id-column names "
            "another, and with --row-ids the rows follow the node table's"
        )
    return next(iter(found), None)


def _is_numeric(table: Table, column: int) -> bool:
    """A stray word among numbers is a mistake, which ``Table.numbers`` reports."""
    sample = table.column(column).head(100)
    return 2 * parse_numbers(sample).null_count() <= len(sample)


def _dimensions(table: Table, free: list[int]) -> list[int]:
    if table.names is None:
        return free
    patterns = {column: usual.number_pattern(table.title(column)) for column in free}
    counts = Counter(patterns[c] for c in free if _is_numeric(table, c) or table.is_empty(c))
    series = [each for each, count in counts.items() if count > max(1, counts.total() / 2 - 1)]
    members = [column for column in free if patterns[column] in series]
    others = [c for c in free if c not in members and _is_numeric(table, c)]
    others = [c for c in others if not (members and usual.is_key_name(table.title(c)))]
    whole = [c for c in others if (parse_numbers(table.column(c)) % 1 == 0).all()]
    unused = [c for c in whole if usual.plain_name(table.title(c)) in _NO_DIMENSION and members]
    doubtful = [column for column in whole if column not in unused]
    if doubtful and any(holds_fractions(table.column(column)) for column in members[:9]):
        raise InputError(
            f"{table.path}: cannot tell whether {table.listed(doubtful)} is part of the vectors; "
            f"name them, as in --vector-column {table.number(members[0])}:"
            + table.number(members[-1])
        )
    return sorted({*members, *others} - {*unused})
