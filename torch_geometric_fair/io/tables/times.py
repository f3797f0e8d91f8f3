"""Dates and times in their usual spellings, as seconds since 1970."""

import polars as pl

DAY_FIRST, MONTH_FIRST = "time-dmy", "time-mdy"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = r"\d{1,4}|[a-z]{3,9}"
_TIME = (
    rf"^(?:[a-z]+day,? |(?:mon|tue|wed|thu|fri|sat|sun),? )?"
    rf"(?<a>{_PART})(?:st|nd|rd|th)?[-/., ]+(?<b>{_PART})(?:st|nd|rd|th)?[-/., ]+(?<c>\d{{1,4}})"
    r"(?:[t, ]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s?(?<half>[ap])?m?"
    r"\s?(?:z|utc|gmt|(?<zone>[-+]\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)


def read_times(text: pl.Series) -> dict[str, pl.Series]:
    """For either order of day and month. A cell that is no time in that order is null."""
    distinct = text.drop_nulls().unique()
    parts = distinct.str.to_lowercase().str.extract_groups(_TIME).struct.unnest()
    a, b, c = map(pl.col, "abc")

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    of_twelve = number("hour") % 12 + 12 * (pl.col("half") == "p")
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(of_twelve)
    zone = 60 * number("zone") + number("zone").sign() * number("zone_minutes")
    clock = 60 * (60 * hour + number("minute") - zone) + number("second")
    found: dict[str, pl.Series] = {}
    for style in (DAY_FIRST, MONTH_FIRST):
        is_named, starts_with_year = a.str.contains("[a-z]"), a.str.contains(r"^\d{4}$")
        month_leads = is_named | (~b.str.contains("[a-z]") & (style == MONTH_FIRST))
        month = pl.when(month_leads & ~starts_with_year).then(a).otherwise(b)
        month = month.str.head(3).replace(_MONTHS, [str(n) for n in range(1, 13)])
        day = pl.when(starts_with_year).then(c).when(month_leads).then(b).otherwise(a)
        year = pl.when(starts_with_year).then(a).otherwise(c)
        written = pl.format("{} {} {}", year, month, day).str
        date = (
            pl.when(year.str.len_bytes() == 4)
            .then(written.to_date("%Y %m %d", strict=False))
            .when(year.str.len_bytes() == 2)
            .then(written.to_date("%y %m %d", strict=False))
        )
        seconds = parts.select(date.dt.epoch("s") + clock).to_series()
        found[style] = text.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)
    return found
