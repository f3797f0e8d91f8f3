from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Self

from torch_geometric_fair.settings.base import Debias, Dim, Formats, Seed, Setting, Settings
from torch_geometric_fair.utils.errors import InputError

REGULARIZATIONS, SMALL_GRAPH = (0.6, 0.35, 1.0), 500_000
LARGE_REGULARIZATIONS = 0.6, 1.5
TOTAL_EDGES, FEWEST_EPOCHS, MOST_EPOCHS = 60_000_000, 6, 60

_training = partial(Setting, panel="Training")


@dataclass(frozen=True)
class RecommendSettings(Settings):
    top: Annotated[int, Setting("Suggestions for each source.", min=1, max=10_000)] = 20
    debias: Debias = None
    min_weight: Annotated[
        float | None,
        Setting("The lowest rating or weight that means liking. Default: any above 0."),
    ] = None
    split: Annotated[
        Literal["random", "time"], Setting("Hold out random edges, or the latest.")
    ] = "random"
    holdout: Annotated[
        float,
        Setting("Share of edges that test the lists, unless --test has them.", min=0, max=0.5),
    ] = 0.1
    dim: Dim = 64
    epochs: Annotated[
        int | None,
        _training(
            f"The most; validation stops earlier. Default: {MOST_EPOCHS}, down to {FEWEST_EPOCHS} "
            "on large graphs.",
            min=1,
        ),
    ] = None
    lr: Annotated[float, _training("The learning rate.", positive=True)] = 0.1
    regularization: Annotated[
        float | None,
        _training(
            f"More gives more popular lists. Default: the best in validation of {REGULARIZATIONS}, "
            f"or past {SMALL_GRAPH:,} edges of {LARGE_REGULARIZATIONS}.",
            min=0,
            max=1000,
        ),
    ] = None
    formats: Formats = None
    seed: Seed = 0

    def with_debiasing(self, has_attribute: bool) -> Self:
        if not has_attribute and self.debias not in (None, "none"):
            raise InputError(f"--debias {self.debias} needs --nodes and --sensitive")
        return self.with_defaults(debias="nonlinear" if has_attribute else "none")

    def completed(self, num_edges: int) -> Self:
        epochs = min(max(TOTAL_EDGES // num_edges, FEWEST_EPOCHS), MOST_EPOCHS)
        return self.with_defaults(epochs=epochs)
