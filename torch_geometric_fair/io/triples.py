"""Triples of names from a table, an RDF file or a file of an OpenKE folder."""

import gzip
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, cast

import polars as pl
import pyoxigraph

from torch_geometric_fair.io.rows import Rows, read_rows
from torch_geometric_fair.io.table import Table, plain_name
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_file_fits

COLUMNS = ("head", "relation", "tail")
_NAMES = (
    ("head", "subject", "subj", "source", "src", "from", "headentity", "entity1", "h", "s"),
    (
        "relation",
        "predicate",
        "pred",
        "rel",
        "property",
        "relationship",
        "relationtype",
        "edgetype",
        "type",
        "r",
        "p",
    ),
    (
        "tail",
        "object",
        "obj",
        "target",
        "dst",
        "destination",
        "to",
        "tailentity",
        "entity2",
        "t",
        "o",
    ),
)
_RDF = {".nt": pyoxigraph.RdfFormat.N_TRIPLES, ".ttl": pyoxigraph.RdfFormat.TURTLE}
_MAX_TITLE_ROWS = 5


@dataclass(frozen=True)
class NamedTriples:
    names: pl.DataFrame  # with COLUMNS
    notes: list[str] = field(default_factory=list)
    literals: int = 0


def read_triples(path: Path) -> NamedTriples:
    name = Path(path.name.lower().removesuffix(".gz"))
    if name.suffix in _RDF:
        return _read_rdf(path, _RDF[name.suffix])
    if name.name.endswith("2id.txt"):
        raise InputError(f"{path} is part of an OpenKE folder; give the folder instead")
    return _read_table(path)


def _read_table(path: Path) -> NamedTriples:
    rows = _tidied(read_rows(path, triples=True))
    table = Table(path, list(COLUMNS), rows.cells, rows.lines)
    order, notes = _column_order(rows.names or []), []
    if rows.names is None:
        start, order = _find_header(rows)
        if order is not None:
            notes.append(f"{path.name}: line {rows.lines[start]} is taken as a header.")
            table = Table(path, table.names, rows.cells[start + 1 :], rows.lines[start + 1 :])
    misfits = [(line, len(row)) for line, row in rows.titles]
    if table.width != 3 and len(table.cells):
        misfits.append((rows.lines[0], table.width))
    if order is None and misfits:
        line, width = misfits[0]
        raise InputError(
            f"{path}, line {line}: found {width} fields, where a triple has 3: head, relation, tail"
        )
    if table.cells.is_empty():
        return NamedTriples(pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)))

    cells = table.cells.select(
        pl.nth(i).alias(name) for i, name in zip(order or range(3), COLUMNS, strict=True)
    )
    table = Table(path, table.names, cells, table.lines)
    for number, column in enumerate(cells):
        table.refuse(column == "", number, "is empty")
        table.refuse(column.str.contains("\n", literal=True), number, "holds a line break")
    return NamedTriples(cells, notes)


def _tidied(rows: Rows) -> Rows:
    """Without the empty columns that spreadsheets add, or R's quotes round every single name."""
    if rows.names is not None or rows.cells.is_empty():
        return rows
    filled = [column for column in rows.cells if (column != "").any()]
    cells = pl.DataFrame(filled) if len(filled) >= 3 else rows.cells
    if all(column.str.contains('^".*"$').all() for column in cells):
        cells = cells.select(pl.all().str.strip_prefix('"').str.strip_suffix('"'))
    return replace(rows, cells=cells)


def _find_header(rows: Rows) -> tuple[int, list[int] | None]:
    """A spreadsheet fills up a title with empty cells, so a title is no triple."""
    for start, row in enumerate(rows.cells.head(_MAX_TITLE_ROWS).iter_rows()):
        order = _column_order(list(row))
        if order is not None or sum(map(bool, row)) >= 3:
            return start, order
    return 0, None


def _column_order(names: list[str]) -> list[int] | None:
    plain = [plain_name(name) for name in names]
    order = [next((plain.index(name) for name in usual if name in plain), -1) for usual in _NAMES]
    return None if -1 in order else order


def _read_rdf(path: Path, syntax: pyoxigraph.RdfFormat) -> NamedTriples:
    """Names are IRIs, and ``_:`` with a label or a number for blank nodes."""
    check_file_fits(path)
    rows, literals = [], 0
    blanks: dict[str, str] = {}

    def name(term: object) -> str:
        if isinstance(term, pyoxigraph.NamedNode):
            return term.value
        if not isinstance(term, pyoxigraph.BlankNode):
            raise InputError(f"{path} has a triple inside a triple, which cannot be embedded")
        # The parser gives a node without a label a random one of about 32 digits.
        is_made_up = syntax == pyoxigraph.RdfFormat.TURTLE and len(term.value) >= 24
        label = f"{path.name}#{len(blanks)}" if is_made_up else term.value
        return blanks.setdefault(term.value, f"_:{label}")

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        try:
            for quad in pyoxigraph.parse(cast(IO[bytes], file), syntax):
                if isinstance(quad.object, pyoxigraph.Literal):
                    literals += 1
                else:
                    rows.append((name(quad.subject), quad.predicate.value, name(quad.object)))
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
        except (OSError, EOFError) as error:
            raise InputError(f"{path} cannot be read: {error}") from error
    names = pl.DataFrame(rows, schema=dict.fromkeys(COLUMNS, pl.String), orient="row")
    notes = [f"{path.name}: {literals:,} triples with a literal were skipped."] if literals else []
    return NamedTriples(names, notes, literals)
