"""Which character separates the cells of a table."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from torch_geometric_fair.io.tables.splitting import count_cells

_SEPARATORS = ("\t", ";", ",", "|", " ")
# networkx ends an edge with a dict, and a vector may be an unquoted list.
BRACKETS = r"""(\{(?:['"\d].*)?\}|\[[^\[\]]*\])\s*$"""


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " stands for any run of spaces and tabs
    width: int
    quoted: bool
    fitting: int = 0  # how many lines of the sample have this width


def find_dialect(sample: pl.Series, triples: bool) -> Dialect:
    """The separator that cuts the most lines into the same number of cells."""
    if sample.str.contains(r'^"[^"]*"( +("[^"]*"|[^\s",;|]+))+$').all():  # as R writes
        return _try(sample, " ", triples)
    if not triples:
        sample = sample.str.replace(rf"([\t;,| ]){BRACKETS}", "${1}x")
    found = {each: _try(sample, each, triples) for each in _SEPARATORS}
    spaces = found.pop(" ")
    if sample.str.contains(r"^[^;|]*,[-+]?\d+(\.\d+\S*[;|]|[;|].*\.)").all():
        del found[";"], found["|"]  # 4,0.5;0.25 has a vector in its second cell
    marks = [dialect for dialect in found.values() if dialect.width > 1]
    best = max(marks, key=lambda dialect: dialect.fitting, default=None)
    if best is None:
        return spaces if spaces.width > 1 else Dialect(",", 1, True)
    if triples:
        if best.separator != "\t" and found["\t"].width > 1:
            return found["\t"]  # names may hold any other separator
        threes = [each for each in marks if each.width == 3 and 2 * each.fitting >= len(sample)]
        if best.separator != "\t" and best.width < 3:
            return next(iter(threes), spaces if spaces.width == 3 else best)
        if best.separator != "\t" and threes and threes[0].fitting == best.fitting:
            return threes[0]
    elif best.separator == "\t" and sample.str.contains(r"^\d+ +\d+\s[\d\s.eE+-]*$").all():
        return spaces  # KONECT mixes the two
    # Values hold spaces far more often than a table's rows differ in length.
    is_sure = 2 * best.fitting > len(sample)
    return spaces if not is_sure and spaces.width > 1 and spaces.fitting > best.fitting else best


def _try(sample: pl.Series, separator: str, triples: bool) -> Dialect:
    quoted = True
    if triples and separator in "\t ":
        quoted = sample.str.contains(r'^\s*(("[^"]*"|[\d.]+)(\s+|$))+$').all()
    # Counted from the end, so that the body wins a tie with a title.
    widths = Counter(count_cells(sample, separator, quoted).reverse())
    width, fitting = widths.most_common(1)[0]
    if triples and 2 * widths[3] >= len(sample) and not (quoted and widths[4] == len(sample) - 1):
        width, fitting = 3, widths[3]
    return Dialect(separator, width, quoted, fitting)
