"""Numbers as people write them: with a unit, with thousands, and with either decimal mark."""

from typing import NamedTuple

import polars as pl

POINT, COMMA = "number", "number-comma"
_UNIT = r"[\p{Sc}%]|\b(?:USD|EUR|GBP|CHF|kr|zł)\b"
_FORM = r"^[-+]?([1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}|\d*)({mark}\d*)?([eE][-+]?\d+)?$"


class Numbers(NamedTuple):
    values: pl.Series  # null where a cell is no finite number
    style: str
    unit: str = ""
    doubtful: pl.Series | None = None  # marks cells that have another reading


def read_numbers(text: pl.Series, style: str | None = None) -> Numbers:
    """``text`` is null at its gaps. A ``style`` says which the decimal mark is."""
    plain = text.cast(pl.Float64, strict=False)
    if style != COMMA and plain.null_count() == text.null_count():
        return Numbers(_finite(plain), POINT, "", None if style else _may_be_thousands(text, plain))
    text = text.str.normalize("NFKC")
    unit = text.str.extract(_UNIT, 0).drop_nulls().unique().sort()
    bare = text.str.replace_all(_UNIT, "").str.strip_chars().str.replace(r"^\((.*)\)$", "-${1}")
    bare = bare.str.replace_all(r"(\d)[\s'’](\d{3})", "${1}${2}").str.replace(r"^[−–-]\s*", "-")
    bare = bare.str.replace_all(r"(\d)[\s'’](\d{3})", "${1}${2}")  # the matches overlap
    readings = {POINT: _parsed(bare, ",", "."), COMMA: _parsed(bare, ".", ",")}
    if style:
        return Numbers(readings[style], style, "".join(unit))
    point, comma = readings.values()
    only_point, only_comma = (
        point.is_not_null() & comma.is_null(),
        comma.is_not_null() & point.is_null(),
    )
    doubtful = None
    if len(unit) > 1:
        doubtful = text.str.contains(unit[1], literal=True)
    elif only_point.any() and only_comma.any():
        doubtful = min(only_comma, only_point, key=pl.Series.sum)
    elif not only_point.any() and not only_comma.any() and not {"$", "£"} & set(unit):
        commas = bare.str.contains(",", literal=True) & point.is_not_null()
        doubtful = commas if commas.any() else _may_be_thousands(bare, point)
    style = COMMA if only_comma.sum() > only_point.sum() else POINT
    return Numbers(readings[style], style, "".join(unit), doubtful)


def _parsed(text: pl.Series, group: str, mark: str) -> pl.Series:
    fits = text.str.contains(_FORM.format(group=f"[{group}]", mark=f"[{mark}]")).fill_null(False)
    digits = text.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
    return _finite(digits.cast(pl.Float64, strict=False)).set(~fits, None)


def _finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite().fill_null(True), None)


def _may_be_thousands(text: pl.Series, values: pl.Series) -> pl.Series | None:
    """1.054 beside 834."""
    dotted = text.str.contains(".", literal=True) & values.is_not_null()
    whole = values.filter(~dotted).abs()
    if not dotted.any() or not (whole >= 100).any() or (whole >= 1000).any():
        return None
    are_groups = text.filter(dotted).str.contains(r"^[-+]?[1-9]\d{0,2}\.\d{3}$").all()
    return dotted if are_groups else None
