"""APOC's export, which has the nodes and the relationships in one table."""

from dataclasses import replace

from torch_geometric_fair.io.tables.names import SOURCE, TARGET, plain_name
from torch_geometric_fair.io.tables.table import Table


def apoc_rows(table: Table, *, relationships: bool) -> Table:
    """The rows of one kind. Any other table is returned as it is."""
    if not {"_id", "_start", "_end"} <= set(table.names or []):
        return table
    if relationships:  # its own columns outrank a property that is named like them
        ends = (*SOURCE, *TARGET, "relation", "type", "kind")
        names = [
            f"{n} (property)" if n[:1] != "_" and plain_name(n) in ends else n
            for n in table.names or []
        ]
        table = replace(table, names=names)
    return table.filter((table.column(table.find("_start")) != "") == relationships)
