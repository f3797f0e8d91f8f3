"""What became of each column, as a table."""

from collections.abc import Sequence

from torch_geometric_fair.io.tables.choices import Use

_MOST_ROWS = 60


def column_rows(uses: Sequence[Use]) -> list[list[str]]:
    rows = [[*each[:4], "" if each.gaps is None else f"{each.gaps:,}"] for each in uses]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [["", f"and {len(rows) - _MOST_ROWS:,} more", "", "", ""]]
    return [["Table", "Column", "Role", "Type", "Gaps"], *rows] if rows else []
