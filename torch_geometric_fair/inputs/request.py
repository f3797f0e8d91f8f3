"""One call of a job, checked. It imports nothing heavy until it reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from torch_geometric_fair.io.storage.manifest import REPORT, file_names, model_file
from torch_geometric_fair.io.storage.private import companions
from torch_geometric_fair.io.tables.choices import Choices, Use
from torch_geometric_fair.settings.jobs import JOBS, Running
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.sources import InMemory, Source

MODELS = ("from_", "model", "remover")  # the inputs that are saved models


@dataclass(frozen=True)
class Request:
    job: str
    inputs: Any
    settings: Any
    running: Running

    @classmethod
    def of(cls, name: str, given: dict[str, Any]) -> Self:
        job = JOBS[name]
        for keyword in given.keys() - job.options.keys():
            near = "".join(
                f"; did you mean {k!r}?" for k in get_close_matches(keyword, job.options, 1)
            )
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}{near}")
        inputs = job.inputs.checked(given)
        return cls(
            name, inputs, job.settings.checked(given).suited_to(inputs), job.running.checked(given)
        )

    def choices(self) -> Choices:
        given = vars(self.inputs)
        pairs = (text.rpartition("=") for text in given["column_type"] or ())
        return Choices(
            given["encoding"],
            {name: kind.lower() for name, _, kind in pairs},
            next(filter(None, map(given.get, ("nodes", "edges", "train", "table"))), None),
            given.get("unknown") or (),
            given.get("keep_value") or (),
        )

    def read(self) -> tuple[Any, list[Use]]:
        """The job's data, and what became of each column."""
        choices = self.choices()
        read = resolve_name(f"torch_geometric_fair.inputs.{JOBS[self.job].read}")
        data, uses = read(self.inputs, self.settings, choices), choices.uses
        for name in choices.types.keys() - choices.found:
            raise InputError(f"--column-type names {name!r}, and no table has such a column")
        order = list(dict.fromkeys(source for source, _ in uses))
        return data, [
            uses[key] for key in sorted(uses, key=lambda key: (order.index(key[0]), key[1]))
        ]

    @property
    def author(self) -> str:
        """A job that trains nothing must not take a trained model for its own earlier result."""
        return "classify --from" if self.job == "classify" and self.inputs.from_ else self.job

    @property
    def positional(self) -> list[str]:
        return [name for name, each in JOBS[self.job].options.items() if each.is_positional]

    def sources(self) -> Iterator[tuple[str, Source]]:
        for name, value in vars(self.inputs).items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, Path | InMemory):
                    yield name, each

    def files_read(self) -> list[Path]:
        files = []
        for name, path in self.sources():
            if isinstance(path, Path):
                is_model = name in MODELS
                files += (
                    [path, model_file(path), *companions(model_file(path))] if is_model else [path]
                )
        return files

    def files_written(self) -> list[str]:
        formats = getattr(self.settings, "formats", None)
        further = (file_names(formats, name)[1:] for name in ("embeddings", "item_embeddings"))
        return [*REPORT, *JOBS[self.job].writes, *(name for each in further for name in each)]
