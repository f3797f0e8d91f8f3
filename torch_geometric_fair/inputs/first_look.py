"""The check of the columns' names, which need not wait for torch to be imported."""

from pathlib import Path
from typing import Any

from torch_geometric_fair.inputs.request import Request
from torch_geometric_fair.io.graphs.graph_file import is_graph_file
from torch_geometric_fair.io.tables.header import Clues, HeaderChoice, read_table
from torch_geometric_fair.io.tables.names import loose
from torch_geometric_fair.utils.errors import InputError

# For each table, the options that name its columns.
_NAMED = {
    "nodes": ("sensitive", "given", "task", "label", "ignore", "split_column", "id_column"),
    "edges": ("source_column", "target_column", "weight_column", "time_column"),
    "items": ("item_group",),
    "table": ("decision_column", "score_column", "rank_column", "source_column", "target_column"),
    "train": ("head_column", "relation_column", "tail_column"),
}


def check_columns(request: Request) -> None:
    """Only what is surely wrong is refused. All else is left to the job's reader."""
    given = vars(request.inputs)
    for role, options in _NAMED.items():
        # The outcomes of an audit may be in either of its tables.
        options = tuple(each for each in options if not (each == "label" and "table" in given))
        names = [name for each in options for name in _listed(given.get(each))]
        names = [name for name in names if not name.lstrip("@").isdecimal()]
        if names and isinstance(path := given.get(role), Path) and path.is_file():
            _check_table(path, names, request)


def _listed(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] * (value is not None)


def _check_table(path: Path, names: list[str], request: Request) -> None:
    if is_graph_file(path):
        return
    try:
        table = read_table(path, HeaderChoice(), Clues(1, tuple(names)), request.choices())
    except InputError:
        return
    is_plain = table.has_header and not table.titles and len(table.cells)
    if is_plain and not any(cell.startswith("{") for cell in table.cells.row(0)):
        for name in names:
            if loose(name) not in map(loose, table.lists):
                table.find(name)
