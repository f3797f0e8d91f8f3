"""Messages name the command line's flags. A Python user gets the keywords in their place."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from torch_geometric_fair.settings.base import flag_of
from torch_geometric_fair.settings.jobs import JOBS

# What stands in quotes is the user's own text.
_TERMS = re.compile(
    r"“[^”]*”|`pyg-fair (?P<job>[\w-]+)`|"
    r"(?<![\w'/-])(?P<flag>--[a-z][\w-]*)(?P<next> ((?:'[^']*'|[^\s=']+)=[\w-]+|'[^']*'|\w+))?"
)


@cache
def _flags() -> dict[str, tuple[str, list[Any]]]:
    parts: dict[str, list[Any]] = defaultdict(list)
    for keyword, option in (each for job in JOBS.values() for each in job.options.items()):
        parts[keyword] += option.parts
    return {flag_of(keyword): (keyword, each) for keyword, each in parts.items()}


def as_keywords(text: str) -> str:
    return _TERMS.sub(_translated, text.replace("another --out", "another folder"))


def _translated(match: re.Match[str]) -> str:
    if match["job"]:
        return f"`pipelines.{match['job'].replace('-', '_')}`"
    flag, following = match["flag"] or "", match["next"] or ""
    if (positive := flag.replace("--no-", "--", 1)) not in _flags():
        return match[0]
    (keyword, parts), value = _flags()[positive], following.strip()
    if bool in parts:
        return f"{keyword}={flag == positive}{following}"
    if keyword == "column_type" and "=" in value:
        return f"{keyword}={value.replace(chr(39), '')!r}"
    if value.isdecimal() or value.startswith("'"):
        return f"{keyword}={value}"
    return f"{keyword}={value!r}" if value in parts else f"{keyword}={following}"
