from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, Self

from torch_geometric_fair.settings.audit import VectorSettings
from torch_geometric_fair.settings.base import Settings, setting
from torch_geometric_fair.settings.kge_models import model_names
from torch_geometric_fair.utils.errors import InputError

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[tuple(model_names())]
Sampling = Literal["uniform", "bernoulli", "typed"]

MODEL: Final = "transe"
DIM = 128

# The defaults that depend on the graph. Those that depend on the model are in its description.
HOLDOUT = 0.05
VALIDATIONS, FEWEST_EPOCHS_PER_VALIDATION, MOST_EPOCHS_PER_VALIDATION = 15, 2, 10
VALID_TRIPLES = 3000
# A ranking scores every entity, so on a large graph a sample of the triples has to do.
SCORES_PER_SPLIT, FEWEST_RANKED = 5 * 10**9, 1000

# Where an owner in a federation differs.
OWNER_DIM, OWNER_EPOCHS, OWNER_DELTA = 64, 200, 1e-5


@dataclass(frozen=True, kw_only=True)
class KGESettings(VectorSettings):
    """``None`` for ``model``, ``dim`` or ``loss`` leaves it to an earlier model, or to its kind."""

    model: Annotated[ModelName | None, setting(f"The embedding model. Default: {MODEL}.")] = None
    sensitive: Annotated[
        list[str] | None,
        setting("A relation from a person to a value, such as gender, to remove; may be repeated."),
    ] = None
    debias: Annotated[
        Literal["nonlinear", "provable"] | None,
        setting("How --sensitive is removed. Default: nonlinear, and provable where that fails."),
    ] = None
    task: Annotated[
        str | None, setting("A relation that should stay readable, such as profession.")
    ] = None
    dim: Annotated[
        int | None,
        setting(f"Default: {DIM}, or 512 for complex, distmult and rotate.", ge=1, le=4096),
    ] = None
    epochs: Annotated[
        int | None,
        setting(
            f"At most. Default: {VALIDATIONS * FEWEST_EPOCHS_PER_VALIDATION}, and up to "
            f"{VALIDATIONS * MOST_EPOCHS_PER_VALIDATION} on small graphs. 60 to 75 for "
            "complex, distmult and rotate.",
            ge=1,
        ),
    ] = None
    lr: Annotated[float | None, setting("The learning rate. Default: the model's own.", gt=0)] = (
        None
    )
    loss: Annotated[
        Literal["self-adversarial", "softmax", "margin"] | None,
        setting("Default: self-adversarial, or softmax for complex, distmult and rotate."),
    ] = None
    margin: Annotated[
        float | None, setting("The loss's margin. Default: the model's own.", ge=0)
    ] = None
    weight_decay: Annotated[float, setting("The L2 penalty.", ge=0)] = 0.0
    n3: Annotated[
        float | None,
        setting("The N3 penalty of complex, distmult and rotate. Default: by the graph.", ge=0),
    ] = None
    negatives: Annotated[int, setting("Negatives for each triple.", ge=1, le=4096)] = 64
    sampling: Annotated[Sampling, setting("How negatives are drawn.")] = "uniform"
    holdout: Annotated[
        float | None,
        setting(f"Share of TRAIN for each missing split. Default: up to {HOLDOUT}.", ge=0, le=0.4),
    ] = None
    max_ranked: Annotated[
        int | None,
        setting(
            f"Triples ranked in a split. Default: {SCORES_PER_SPLIT / 1e9:g}e9 / entities.", ge=1
        ),
    ] = None

    def suited_to(self, inputs: Any) -> Self:
        if not inputs.from_:  # which may have been cleaned
            self.check_removes()
        return self

    def check_removes(self) -> None:
        needs = {"--debias": self.debias, "--max-auc": self.max_auc, "--task": self.task}
        for flag, value in needs.items():
            if value is not None and not self.sensitive:
                raise InputError(f"{flag} needs --sensitive")


@dataclass(frozen=True, kw_only=True)
class PredictSettings(Settings):
    top: Annotated[int, setting("Answers for each query.", ge=1, le=100_000)] = 10
    keep_known: Annotated[bool, setting("Mark known facts instead of leaving them out.")] = False
