"""The jobs. Each is a command, and a function in ``pipelines``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from torch_geometric_fair.settings import inputs
from torch_geometric_fair.settings.audit import (
    AuditSettings,
    DecisionSettings,
    ListSettings,
    VectorSettings,
)
from torch_geometric_fair.settings.base import Option, Options, Settings, setting
from torch_geometric_fair.settings.classify import ClassifySettings
from torch_geometric_fair.settings.embed import EmbedSettings
from torch_geometric_fair.settings.filter import FilterSettings
from torch_geometric_fair.settings.kge import KGESettings, PredictSettings
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import InputError

Device = Annotated[str, setting("Where to train, such as cuda. All else is on the CPU.")]


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    """How a job runs, which does not change its result."""

    progress: Annotated[bool, setting("Show progress bars.")] = False
    dry_run: Annotated[bool, setting("Show how the tables are read, and stop.")] = False


@dataclass(frozen=True, kw_only=True)
class Training(Running):
    device: Device = "cpu"


@dataclass(frozen=True, kw_only=True)
class Resumable(Training):
    checkpoints: Annotated[
        Path | None, setting("A folder for checkpoints, which are removed once the job ends.")
    ] = None
    resume: Annotated[bool, setting("Carry on from the checkpoints of a killed run.")] = False

    def __post_init__(self) -> None:
        if self.resume and self.checkpoints is None:
            raise InputError("--resume needs --checkpoints")


@dataclass(frozen=True)
class Job:
    """Its two functions are named as text, so that ``--help`` imports neither."""

    summary: str
    inputs: type[Options]
    settings: type[Settings]
    running: type[Running]
    read: str  # in ``inputs``: from the inputs, the settings and the choices to the data
    compute: str  # in ``pipelines``: from the data, the settings and a Fitter to a Result
    writes: tuple[str, ...] = ()  # beside the report, and further formats

    @property
    def options(self) -> dict[str, Option]:
        found = self.inputs.options() | self.settings.options() | self.running.options()
        return dict(sorted(found.items(), key=lambda item: not item[1].is_positional))


_VECTORS, _MODEL, _PRIVATE = "embeddings.npz", "model.safetensors", "model.private.safetensors"
JOBS = {
    "embed": Job(
        "Embed a graph without a sensitive attribute, and audit the result.",
        *(inputs.GraphInputs, EmbedSettings, Resumable),
        *("graph:read_graph", "embedding.job:embed", (_VECTORS,)),
    ),
    "recommend": Job(
        "Suggest items or contacts to each person, without a sensitive attribute.",
        *(inputs.RecommendInputs, RecommendSettings, Resumable),
        *("interactions:read_ratings", "recommendation.job:recommend"),
        (_VECTORS, _MODEL, _PRIVATE, "item_embeddings.npz", "recommendations.csv"),
    ),
    "classify": Job(
        "Decide for every person, with a small gap between groups.",
        *(inputs.ClassifyInputs, ClassifySettings, Resumable),
        *("people:read_people", "classification.job:classify"),
        (_MODEL, _PRIVATE, "predictions.csv"),
    ),
    "kge": Job(
        "Embed a knowledge graph, without a sensitive relation if one is named.",
        *(inputs.KGEInputs, KGESettings, Resumable),
        *("triples:read_knowledge", "knowledge_graph.job:kge"),
        (_VECTORS, _MODEL, "model.facts.private.parquet"),
    ),
    "predict": Job(
        "Ask a knowledge-graph model for the best tails, heads or relations, or for scores.",
        *(inputs.PredictInputs, PredictSettings, Running),
        *("triples:read_questions", "knowledge_graph.predict:predict", ("predictions.csv",)),
    ),
    "filter": Job(
        "Remove a sensitive attribute from embeddings of any source, and audit before and after.",
        *(inputs.FilterInputs, FilterSettings, Training),
        *("vectors:read_vectors", "vectors.filter:filter", (_VECTORS, "filter.safetensors")),
    ),
    "apply": Job(
        "Run a saved remover on new embeddings, and audit them if their attribute is given.",
        *(inputs.ApplyInputs, VectorSettings, Running),
        *("vectors:read_vectors", "vectors.apply:apply", (_VECTORS,)),
    ),
    "audit": Job(
        "Report what embeddings from any source reveal about a sensitive attribute.",
        *(inputs.AuditInputs, AuditSettings, Running),
        *("vectors:read_vectors", "vectors.audit:audit"),
    ),
    "audit-decisions": Job(
        "Report how any system's decisions or scores differ between groups.",
        *(inputs.DecisionInputs, DecisionSettings, Running),
        *("decisions:read_decisions", "outside:audit_decisions"),
    ),
    "audit-lists": Job(
        "Report what any system's lists of suggestions reveal, and whom they serve.",
        *(inputs.ListInputs, ListSettings, Running),
        *("lists:read_lists", "outside:audit_lists"),
    ),
}
