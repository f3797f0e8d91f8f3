from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, Self

from torch_geometric_fair.settings.audit import VectorSettings
from torch_geometric_fair.settings.base import Debias, setting
from torch_geometric_fair.utils.errors import InputError


class Effort(NamedTuple):
    regularizations: tuple[float, ...]  # that validation chooses among
    patience: int  # in epochs
    further_epochs: int  # of a training that carries on from another
    tries_all: bool  # or else only a run that overfitted is worth repeating


SMALL_GRAPH = 500_000  # edges
THOROUGH, BRISK = Effort((0.6, 0.35, 1.0), 5, 12, True), Effort((0.6, 1.5), 2, 2, False)
NARROW, WIDE = 64, 128
TOTAL_EDGES, FEWEST_EPOCHS, MOST_EPOCHS = 60_000_000, 6, 60

_training = partial(setting, panel="Training")


@dataclass(frozen=True, kw_only=True)
class RecommendSettings(VectorSettings):
    top: Annotated[int, setting("Suggestions for each user.", ge=1, le=10_000)] = 20
    debias: Debias = None
    min_weight: Annotated[
        float | None,
        setting("The lowest rating or weight that means liking. Default: any above 0."),
    ] = None
    split: Annotated[
        Literal["random", "time"], setting("Hold out random edges, or the latest.")
    ] = "random"
    holdout: Annotated[
        float,
        setting("Share of edges that test the lists, unless --test has them.", ge=0, le=0.5),
    ] = 0.1
    dim: Annotated[
        int | None,
        setting(
            f"Dimensions of an embedding. Default: {WIDE}, or {NARROW} if they do as well.",
            ge=1,
            le=4096,
        ),
    ] = None
    epochs: Annotated[
        int | None,
        _training(
            f"The most; validation stops earlier. Default: {MOST_EPOCHS}, down to {FEWEST_EPOCHS} "
            "on large graphs.",
            ge=1,
        ),
    ] = None
    lr: Annotated[float, _training("The learning rate.", gt=0)] = 0.1
    regularization: Annotated[
        float | None,
        _training(
            "More gives more popular lists. Default: the best in validation.",
            ge=0,
            le=1000,
        ),
    ] = None

    def suited_to(self, inputs: Any) -> Self:
        if not inputs.sensitive and self.debias not in (None, "none"):
            raise InputError(f"--debias {self.debias} needs --nodes and --sensitive")
        usual = "nonlinear" if inputs.sensitive else "none"
        return super().suited_to(inputs).with_defaults(debias=usual)

    def completed(self, num_edges: int) -> Self:
        epochs = min(max(TOTAL_EDGES // num_edges, FEWEST_EPOCHS), MOST_EPOCHS)
        return self.with_defaults(epochs=epochs)
