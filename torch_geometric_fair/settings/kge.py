from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Final, Literal

from torch_geometric_fair.settings.audit import MAX_ROWS, AuditSettings
from torch_geometric_fair.settings.base import Formats, Seed, Setting, Settings
from torch_geometric_fair.settings.kge_models import model_names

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


@dataclass(frozen=True)
class KGESettings(Settings):
    """``None`` for ``model``, ``dim`` or ``loss`` leaves it to an earlier model, or to its kind."""

    model: Annotated[ModelName | None, Setting("The embedding model.")] = MODEL
    sensitive: Annotated[
        list[str] | None,
        Setting("A relation from a person to a value, such as gender, to remove; may be repeated."),
    ] = None
    debias: Annotated[
        Literal["nonlinear", "provable"] | None,
        Setting("How --sensitive is removed. Default: nonlinear, and provable where that fails."),
    ] = None
    task: Annotated[
        str | None, Setting("A relation that should stay readable, such as profession.")
    ] = None
    dim: Annotated[
        int | None,
        Setting("Dimensions; complex, distmult and rotate take 512 by default.", min=1, max=4096),
    ] = DIM
    epochs: Annotated[
        int | None,
        Setting(
            f"At most. Default: {VALIDATIONS * FEWEST_EPOCHS_PER_VALIDATION}, and up to "
            f"{VALIDATIONS * MOST_EPOCHS_PER_VALIDATION} on small graphs. 60 to 75 for "
            "complex, distmult and rotate.",
            min=1,
        ),
    ] = None
    lr: Annotated[
        float | None, Setting("The learning rate. Default: the model's own.", positive=True)
    ] = None
    loss: Annotated[
        Literal["self-adversarial", "softmax", "margin"] | None,
        Setting("The loss; complex, distmult and rotate take softmax by default."),
    ] = "self-adversarial"
    margin: Annotated[
        float | None, Setting("The loss's margin. Default: the model's own.", min=0)
    ] = None
    weight_decay: Annotated[float, Setting("The L2 penalty.", min=0)] = 0.0
    n3: Annotated[
        float | None,
        Setting("The N3 penalty of complex, distmult and rotate. Default: by the graph.", min=0),
    ] = None
    negatives: Annotated[int, Setting("Negatives for each triple.", min=1, max=4096)] = 64
    sampling: Annotated[Sampling, Setting("How negatives are drawn.")] = "uniform"
    holdout: Annotated[
        float | None,
        Setting(
            f"Share of TRAIN for each missing split. Default: up to {HOLDOUT}.", min=0, max=0.4
        ),
    ] = None
    max_ranked: Annotated[
        int | None,
        Setting(
            f"Triples ranked in a split. Default: {SCORES_PER_SPLIT / 1e9:g}e9 / entities.", min=1
        ),
    ] = None
    max_rows: Annotated[int, MAX_ROWS] = AuditSettings.max_rows
    formats: Formats = None
    seed: Seed = 0
