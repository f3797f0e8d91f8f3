import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher

import polars as pl

from torch_geometric_fair.utils.errors import InputError


def check_owner_name(name: str) -> str:
    """A name is also that of a folder or a file."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,59}", name)):
        raise InputError(f"an owner's name is up to 60 letters, digits, _ and -, got {name!r}")
    return name


def fold(text: pl.Series) -> pl.Series:
    """Without spaces, invisible marks or a final period. By way of capitals, so that ß is ss."""
    plain = text.str.normalize("NFKC").str.replace_all(r"[\s\p{Cc}\p{Cf}]", "")
    plain = plain.str.replace(r"(\p{L})\.$", "${1}")
    return plain.str.to_uppercase().str.to_lowercase()


def spellings(name: str, names: Iterable[str]) -> list[int]:
    """The places of the ``names`` that differ from this one in nothing but their spelling."""
    folded = fold(pl.Series([name, *names], dtype=pl.String))
    return (folded[1:] == folded[0]).arg_true().to_list()


def nearest(name: str, names: Iterable[str]) -> str:
    """The end of an error about an unknown name. Shared letter pairs make a short list first."""
    wanted, known = str(name).lower()[:200], pl.Series(list(names), dtype=pl.String)
    pairs = list({wanted[i : i + 2] for i in range(max(len(wanted) - 1, 1))})
    lower = known.str.to_lowercase()
    shared = lower.str.extract_many(pairs, overlapping=True).list.n_unique()
    table = pl.DataFrame({"name": known, "shared": shared, "length": lower.str.len_chars()})
    short = table.sort("shared", "length", descending=[True, False], maintain_order=True)[:200]

    def likeness(other: str) -> float:
        return SequenceMatcher(None, wanted, other.lower()).ratio() + (wanted in other.lower())

    return f"; the nearest are {sorted(short['name'], key=likeness, reverse=True)[:3]}"


def by_label(
    wanted: Sequence[str], names: Sequence[str], labels: Mapping[str, str], lacks: str
) -> list[int]:
    """The places among ``names`` of what is wanted by its name or, failing that, by its label."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names if wanted else ()):
        if name in labels:
            places.setdefault(labels[name], []).append(place)
    places |= {name: [place] for place, name in enumerate(names if wanted else ())}
    for each in dict.fromkeys(wanted):
        if each not in places:
            raise InputError(f"{lacks} {each!r}{nearest(each, places)}")
        if len(places[each]) > 1:
            meant = [names[place] for place in places[each][:5]]
            raise InputError(f"{each!r} is the label of several names; give one of {meant}")
    return [places[each][0] for each in wanted]
