"""A column of a node table in which a node may have several labels."""

import polars as pl

from torch_geometric_fair.io.tables.table import MISSING
from torch_geometric_fair.utils.names import fold


def split_labels(text: pl.Series) -> pl.Series | None:
    """Each cell as a list, or ``None`` if no cell holds several labels."""
    filled = text.filter(~fold(text).is_in(MISSING))
    if len(filled) and filled.str.contains(r"(?s)^[\[({].*[\])}]$|^set\(\)$").all():
        inside = text.str.replace_all(r"np\.\w+\(([^)]*)\)", "${1}").str.replace(r"^set\(\)$", "")
        is_quoted = filled.str.contains(r"""^.\s*['"]""").any()
        has_commas = filled.str.contains(",").any()
        word = r"[^,\[\](){}]+" if has_commas else r"[^\s\[\](){}]+"
        return inside.str.extract_all(r"""'[^']*'|"[^"]*\"""" if is_quoted else word).list.eval(
            pl.element().str.strip_chars("'\" ")
        )
    for separator in "|;":
        if filled.str.contains(separator, literal=True).any():
            return text.str.split(separator)
    if filled.str.contains(r"^\d+( +\d+)*$").all() and filled.str.contains(" ").any():
        return text.str.extract_all(r"\S+")
    return text.str.split(",") if _commas_separate(filled.unique()) else None


def _commas_separate(cells: pl.Series) -> bool:
    """In "Clerks, other" they do not: there a word keeps its place, and never stands alone."""
    if not cells.str.contains(",").any():
        return False
    places: dict[str, set[tuple[int, bool]]] = {}
    for parts in cells.str.split(",").head(10_000).to_list():
        for place, part in enumerate(parts):
            places.setdefault(part.strip(), set()).add((min(place, 1), len(parts) == 1))
    return any(len(each) > 1 for each in places.values())
