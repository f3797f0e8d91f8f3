"""What a job returns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from torch import Tensor

from torch_geometric_fair.io.storage.private import create_private
from torch_geometric_fair.io.storage.results import ResultGuard, guarding
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.tables.spreadsheet import write_csv
from torch_geometric_fair.io.triples.facts import write_facts
from torch_geometric_fair.io.vectors.writing import write_formats
from torch_geometric_fair.pipelines.checksums import of_outputs
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.keywords import as_keywords
from torch_geometric_fair.utils.errors import reworded_errors
from torch_geometric_fair.utils.stages import announce


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What a job made. What the job does not make is ``None``. A notebook shows its report.

    Args:
        report: What was found, and what it cost.
        ids: The id of each row of ``embeddings``, as text.
        embeddings: ``[num_nodes, channels]``. With two sides, they are the sources'.
        item_ids: The id of each row of ``item_embeddings``.
        item_embeddings: Those of the targets, if there are two sides.
        model: The :class:`Recommender`, :class:`DecisionModel`, :class:`NamedModel` or remover.
        recommendations: Each source's list. Show each source only its own.
        predictions: The decisions of ``classify``, or the answers of ``predict``.
        facts: The triples that the model of ``kge`` was made from. They are private.
        job: The job's name, under which :meth:`save` lists its files.
        inputs: The files that the job read, which :meth:`save` never overwrites.
    """

    report: Report
    ids: list[str] | None = None
    embeddings: Tensor | None = None
    item_ids: list[str] | None = None
    item_embeddings: Tensor | None = None
    model: Any = None
    recommendations: pl.DataFrame | None = None
    predictions: pl.DataFrame | None = None
    facts: pl.DataFrame | None = None
    job: str = ""
    inputs: Sequence[Path] = ()

    def save(self, folder: str | PathLike[str]) -> Path:
        """Writes what the command writes, with the same care for what the folder holds already.
        Returns the path of the report's page.

        Args:
            folder: Where to write.
        """
        folder = Path(folder)
        with (
            reworded_errors(as_keywords),
            guarding(self.job, folder, self.inputs, [], _warn) as guard,
        ):
            write_result(self, folder, guard)
        return folder / "report.html"

    def __str__(self) -> str:
        return str(self.report)

    def __repr__(self) -> str:
        held = [each.name for each in fields(self)[:-2] if getattr(self, each.name) is not None]
        return f"Result({', '.join(held)})"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def write_result(result: Result, folder: Path, guard: ResultGuard) -> None:
    announce("Writing the results")
    formats = result.report.settings.get("formats")
    with staged(folder, guard) as stage:
        for side in ("", "item_"):
            if (vectors := getattr(result, f"{side}embeddings")) is not None:
                ids = pl.Series(getattr(result, f"{side}ids"))
                write_formats(stage, ids, vectors.numpy(), formats, f"{side}embeddings")
        if result.model is not None:
            name = "filter" if hasattr(result.model, "transform") else "model"
            result.model.save(stage / f"{name}.safetensors")
        if result.facts is not None:
            write_facts(stage / "model.safetensors", result.facts)
        for name in ("recommendations", "predictions"):
            if (table := getattr(result, name)) is not None:
                write_csv(create_private(stage / f"{name}.csv"), table)
        result.report.extended(checksums=of_outputs(stage)).save(stage)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
