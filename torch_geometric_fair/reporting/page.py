"""A report as one self-contained page, and a table as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from torch_geometric_fair import __version__

Rows = Sequence[Sequence[str]]  # with the header first


@dataclass(frozen=True)
class Section:
    template: str
    data: dict[str, Any]


@cache
def _environment() -> Environment:
    from torch_geometric_fair.reporting import charts  # matplotlib takes a while to import

    environment = Environment(
        loader=PackageLoader("torch_geometric_fair.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "version": __version__}
    environment.globals["show"] = environment.get_template("macros.html").module
    return environment


def render(report: Any, sections: Sequence[Section], has_verdict: bool = True) -> str:
    def rendered(template: str, **data: Any) -> Markup:
        return Markup(_environment().get_template(f"{template}.html").render(report=report, **data))

    body = [rendered(each.template, **each.data) for each in sections]
    return str(rendered("page", body=body, has_verdict=has_verdict))


def aligned(rows: Rows) -> str:
    """A column that starts with a figure is flush right."""
    columns = [
        [
            (str.rjust if number and _is_figure(cells) else str.ljust)(c, max(map(len, cells)))
            for c in cells
        ]
        for number, cells in enumerate(zip(*rows, strict=True))
    ]
    return "\n".join("   ".join(row).rstrip() for row in zip(*columns, strict=True))


def _is_figure(cells: Sequence[str]) -> bool:
    return any(cell.lstrip("+-")[:1].isdigit() for cell in cells[1:])
