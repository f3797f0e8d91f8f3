"""How a setting is declared: ``dim: Annotated[int, Setting("The help.", min=1)] = 128``.

The type gives the choices, if it is a ``Literal``. A command makes a flag of each field, a pipeline
reads the values, and a public class takes its default from the class: ``EmbedSettings.dim``.
"""

import math
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from torch_geometric_fair.utils.errors import InputError


@dataclass(frozen=True)
class Setting:
    help: str
    min: float | None = None
    max: float | None = None
    positive: bool = False  # finite and above 0
    flag: str | None = None  # where the field's name does not give it
    panel: str | None = None  # its heading in --help
    symbol: str | None = None  # what an error calls it, if not by the field's name

    def check(self, name: str, value: Any) -> None:
        if self.positive and not (math.isfinite(value) and value > 0):
            wanted = "a finite number above 0"
        elif self.min is not None and not value >= self.min:
            wanted = f"at least {self.min}"
        elif self.max is not None and not value <= self.max:
            wanted = f"at most {self.max}"
        else:
            return
        raise InputError(f"{self.symbol or name} must be {wanted}, got {value!r}")


@dataclass(frozen=True)
class Settings:
    """Checks every field. ``None`` leaves a value open, for a default that depends on others."""

    def __post_init__(self) -> None:
        for field in fields(self):
            (kind, setting), given = get_args(field.type), getattr(self, field.name)
            values = [] if given is None else given if isinstance(given, list) else [given]
            for value in values:
                if (choices := _choices(kind)) and value not in choices:
                    raise InputError(f"{field.name} must be one of {choices}, got {value!r}")
                setting.check(field.name, value)

    def with_defaults(self, **defaults: Any) -> Self:
        """Fills those of the named fields that are open."""
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})


def _choices(kind: Any) -> list[Any]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for part in get_args(kind) for choice in _choices(part)]


SEED = Setting("The seed of all but privacy noise.", min=0, max=2**32 - 1)
Seed = Annotated[int, SEED]
Dim = Annotated[int, Setting("Dimensions of an embedding.", min=1, max=4096)]
Debias = Annotated[
    Literal["nonlinear", "provable", "monet", "none"] | None,
    Setting(
        "nonlinear removes what probes read, and goes on to provable where it fails. monet removes "
        "linear leakage only. none only audits. Default: nonlinear if an attribute is named."
    ),
]
Format = StrEnum("Format", ["parquet", "csv", "word2vec"])
Formats = Annotated[
    list[Format] | None,
    Setting("Write the embeddings in this format too; may be repeated.", flag="--format"),
]


@dataclass(frozen=True)
class OutputSettings(Settings):
    formats: Formats = None
