"""How an option is declared: ``dim: Annotated[int, setting("The help.", ge=1)] = 128``.

A command makes a flag of each field, a job in Python a keyword, and a public class takes its
default from the class: ``EmbedSettings.dim``. pydantic checks the values.
"""

from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from torch_geometric_fair.utils.errors import InputError


def setting(text: str, panel: str | None = None, **options: Any) -> Any:
    """``panel`` is its heading in ``--help``."""
    return Field(description=text, json_schema_extra={"panel": panel}, **options)


class Option(NamedTuple):
    name: str
    type: Any
    default: Any
    is_positional: bool
    info: FieldInfo

    @property
    def parts(self) -> list[Any]:
        """The types and the choices that its type is made of."""
        return _parts(self.type)


def _parts(kind: Any) -> list[Any]:
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        return list(kind)
    return [get_origin(kind) or kind, *(part for each in get_args(kind) for part in _parts(each))]


def flag_of(keyword: str) -> str:
    return "--" + keyword.rstrip("_").replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Options:
    """``None`` leaves a value open, for a default that depends on others."""

    __pydantic_config__ = ConfigDict(
        allow_inf_nan=False, coerce_numbers_to_str=True, use_enum_values=True
    )

    @classmethod
    def options(cls) -> dict[str, Option]:
        """By keyword."""
        types, found = get_type_hints(cls), {}
        for each in fields(cls):
            info = FieldInfo.from_annotation(each.type)  # type: ignore[arg-type]
            option = Option(each.name, types[each.name], each.default, not each.kw_only, info)
            found[info.alias or each.name] = option
        return found

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """From those keywords that are its own."""
        try:
            return TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            found = error.errors()[0]
        if isinstance(cause := found.get("ctx", {}).get("error"), InputError):
            raise cause
        wanted = found["msg"].removeprefix("Input ")
        raise InputError(f"{flag_of(str(found['loc'][0]))} {wanted}, got {found['input']!r:.80}")

    def with_defaults(self, **defaults: Any) -> Self:
        """Fills those of the named fields that are open."""
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})


Seed = Annotated[int, setting("The seed of all but privacy noise.", ge=0, le=2**32 - 1)]
Dim = Annotated[int, setting("Dimensions of an embedding.", ge=1, le=4096)]
Debias = Annotated[
    Literal["nonlinear", "provable", "monet", "none"] | None,
    setting(
        "nonlinear moves the vectors until the groups look like a random split, and goes on to "
        "provable if its check fails. "
        "monet removes linear leakage only. "
        "none only audits. Default: nonlinear if an attribute is named."
    ),
]
Format = StrEnum("Format", ["parquet", "csv", "word2vec"])
Formats = Annotated[
    list[Format] | None,
    setting("Write the embeddings in this format too; may be repeated.", alias="format"),
]


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """What a job does with its inputs."""

    seed: Seed = 0

    def suited_to(self, inputs: Any) -> Self:
        """Settles what depends on the inputs that are named, and refuses what they rule out."""
        return self
