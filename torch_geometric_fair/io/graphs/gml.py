"""GML, through networkx."""

import re
from pathlib import Path

import networkx as nx

from torch_geometric_fair.io.graphs.records import GraphFile, Records, assemble
from torch_geometric_fair.utils.errors import InputError

# What other programs write and networkx refuses or misreads. Strings and comments come first, so
# that nothing inside them is changed.
_DIALECT = re.compile(
    r'"[^"]*"|#.*'
    r"|\b(?P<graph>graph\s*\[)"
    r"|(?<![\w.])(?P<digits>\d+)(?=[eE][-+]?\d)"
    r"|(?<!\w)(?P<special>NaN|Inf)\b(?=[ \t]*$)"
    r"|\bCreator[ \t]+(?P<creator>\w+)",
    re.MULTILINE,
)
_CREATOR = re.compile(r'\bCreator\s+"?(igraph|Gephi)')
_ID_ATTRIBUTES = {"igraph": ("name", "label"), "Gephi": (), None: ("label", "name")}


def read_gml(path: Path, content: bytes) -> GraphFile:
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        if re.search(r'Creator "?Gephi', text[:1000]):  # it quotes no id
            text = re.sub(r'(?m)^([ \t]*(?:id|source|target)) ([^"\n]+)$', r'\1 "\2"', text)
        graph = _parse(text, "")
        directed = graph.is_directed()
        if not directed and any(own for _, _, own in graph.edges(data="directed")):
            graph = _parse(text, "directed 1")  # only then are an edge's ends kept in order
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deep") from None
    except (nx.NetworkXError, AttributeError, IndexError, TypeError, ValueError) as error:
        reason = " ".join(str(error)[:200].split())
        raise InputError(f"{path} is not valid GML: {reason}") from error

    found = _CREATOR.search(text, 0, 1000)
    creator = found[1] if found else None
    records = Records(
        directed,
        nodes=[(str(key), values) for key, values in graph.nodes(data=True)],
        id_attributes=_ID_ATTRIBUTES[creator],
        has_booleans=creator != "igraph",
    )
    for source, target, key, values in graph.edges(keys=True, data=True):
        own = values.pop("directed", None)  # as Gephi marks the edges of a mixed graph
        if "value" in values and "weight" not in values:  # as Gephi and Newman call it
            values["weight"] = values.pop("value")
        if not isinstance(key, int):  # networkx takes it out of the attributes
            values["key"] = key
        records.edges.append((str(source), str(target), None if own is None else bool(own), values))
    try:
        return assemble(path, records)
    except UnicodeEncodeError as error:
        raise InputError(f"{path} has a character reference that is no character") from error


def _parse(text: str, setting: str) -> nx.MultiGraph:
    text = _DIALECT.sub(lambda match: _for_networkx(match, setting), text)
    return nx.parse_gml(text.split("\n"), label=None)


def _for_networkx(match: re.Match[str], setting: str) -> str:
    if match["graph"]:
        return f"{match[0]} multigraph 1 {setting} "  # repeated edges are common without it
    if match["digits"]:
        return f"{match[0]}.0"  # it would read 1e-05 as 1, and an attribute e of -5
    if match["special"]:
        return match[0].upper()
    if match["creator"]:
        return f'Creator "{match["creator"]}"'
    return match[0].replace("\n", "&#10;")
