from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from torch_geometric_fair.settings.base import Settings, setting
from torch_geometric_fair.utils.errors import InputError

Method = Literal["none", "penalty", "fairgnn", "nifty", "fairgb", "independence", "equalize"]
METHODS = get_args(Method)
BLIND_METHODS = ("penalty", "fairgnn", "nifty", "fairgb")  # what "auto" tries


@dataclass(frozen=True, kw_only=True)
class ClassifySettings(Settings):
    method: Annotated[
        Literal["auto", Method],
        setting(
            f"auto picks among none and {', '.join(BLIND_METHODS)}, on validation. Only equalize "
            "uses the attribute when deciding, which is unlawful in some uses."
        ),
    ] = "auto"
    criterion: Annotated[
        Literal["statistical_parity", "equal_opportunity"], setting("The gap to close.")
    ] = "statistical_parity"
    epochs: Annotated[int, setting("Steps of each training, on the whole graph.", ge=1)] = 100
    lr: Annotated[float, setting("The learning rate.", gt=0)] = 0.01

    def suited_to(self, inputs: Any) -> Self:
        of_training = inputs.positive, inputs.ignore, inputs.split_column, inputs.label
        if inputs.from_ and (any(of_training) or self != ClassifySettings()):
            raise InputError(
                "--from trains nothing, so leave out --label and the training's options"
            )
        return self
