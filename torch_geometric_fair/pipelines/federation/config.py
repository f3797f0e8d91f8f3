"""The TOML file that describes a federation."""

import re
import tomllib
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from torch_geometric_fair.federated.exchanges.base import Exchange
from torch_geometric_fair.federated.exchanges.registry import (
    EXCHANGES,
    choose_exchange,
    with_tables,
)
from torch_geometric_fair.federated.protocol.alignment import NONE, SAME_IDS
from torch_geometric_fair.federated.protocol.federation import check_pairings
from torch_geometric_fair.federated.protocol.rules import MAX_ROUNDS, MIN_IMPROVEMENT
from torch_geometric_fair.io.text import open_text
from torch_geometric_fair.settings.base import Dim
from torch_geometric_fair.settings.kge import (
    MODEL,
    OWNER_DELTA,
    OWNER_DIM,
    OWNER_EPOCHS,
    ModelName,
)
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import check_owner_name

MOST_CHARACTERS = 1_000_000
# tomllib needs time and memory that grow with the square of the number of a dotted key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")
_TOO_DEEP = "it is nested too deeply to be a config"

_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Epsilon = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Section(BaseModel):
    # A misspelt privacy setting must not pass as an absent one.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        folded = {key.lower(): value for key, value in section.items()}
        if len(folded) < len(section):
            raise ValueError("has a setting twice, in different letter case")
        if any(isinstance(value, str) and "\0" in value for value in folded.values()):
            raise ValueError("has a setting with a NUL character")
        return folded


class OwnerConfig(Section):
    name: str
    train: str
    valid: str | None = None
    test: str | None = None
    header: bool | None = None
    columns: Annotated[list[str | int], Field(min_length=3, max_length=3)] | None = None
    model: Annotated[ModelName, _AnyCase] = MODEL
    dim: Dim = OWNER_DIM
    epochs: int = Field(OWNER_EPOCHS, ge=1)
    epsilon: _Epsilon | None = None
    delta: float = Field(OWNER_DELTA, gt=0, lt=1)
    sends: bool = True
    ledger: str | None = None

    def files(self) -> Iterator[str]:
        return filter(None, (self.train, self.valid, self.test, self.ledger))


class AlignmentConfig(Section):
    owners: list[str] = Field(min_length=2, max_length=2)
    entities: str
    relations: str = "none"

    def files(self) -> Iterator[str]:
        settings = self.entities, self.relations
        return (each for each in settings if each.lower() not in (SAME_IDS, NONE))


class Agreement(with_tables(Section)):  # type: ignore[misc]
    """The part that all owners share."""

    exchange: Annotated[Literal[*EXCHANGES], _AnyCase]  # type: ignore[valid-type]
    allow_unprotected: bool = False
    virtual_entities: bool = False
    max_rounds: int = Field(MAX_ROUNDS, ge=1)
    min_improvement: float = Field(MIN_IMPROVEMENT, ge=0, allow_inf_nan=False)
    alignments: list[AlignmentConfig] = Field(default_factory=list)

    @abstractmethod
    def check(self) -> None: ...

    def chosen_exchange(self, delta: float) -> Exchange:
        table = getattr(self, self.exchange, None) or EXCHANGES[self.exchange]()
        return table.build(self.virtual_entities, delta)


class FederationConfig(Agreement):
    owners: list[OwnerConfig]

    @property
    def delta(self) -> float:
        return min(owner.delta for owner in self.owners)

    def check(self) -> None:
        names = [check_owner_name(owner.name) for owner in self.owners]
        check_pairings(names, [(each.owners[0], each.owners[1]) for each in self.alignments])
        choose_exchange(self.chosen_exchange(self.delta), self.allow_unprotected)


Config = TypeVar("Config", bound=Agreement)


def describes_a_peer(path: Path) -> bool:
    try:
        return "owner" in map(str.lower, _parse(_text(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _text(path: Path) -> str:
    with open_text(path) as file:
        return file.read(MOST_CHARACTERS + 1)


def read_config(path: Path, kind: type[Config]) -> Config:
    """Refuses all that it can before any graph is read."""
    text = _text(path)
    try:
        config = kind.model_validate(_parse(text))
        config.check()
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_describe, error.errors()[:3]))}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return config


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"a config has at most {MOST_CHARACTERS:,} characters")
    if _DEEP_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:  # bad TOML, or an integer of thousands of digits
        raise InputError(str(error)[:200]) from error


def _describe(problem: Any) -> str:
    place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])[1:]
    if place == "exchange":
        *names, last = (f'"{name}"' for name in reversed(EXCHANGES))
        return f"exchange must be {', '.join(names)} or {last}; there is no default"
    words = {"missing": "is missing", "extra_forbidden": "is not a setting"}
    said = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{place[:100] or 'it'} {words.get(problem['type'], said)}"
