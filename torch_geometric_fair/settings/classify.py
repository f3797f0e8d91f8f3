from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from torch_geometric_fair.settings.audit import Criterion, MaxGap
from torch_geometric_fair.settings.base import Settings, setting
from torch_geometric_fair.utils.errors import InputError

Method = Literal[
    "none", "penalty", "fairgnn", "nifty", "fairgb", "trees", "independence", "equalize"
]
METHODS = get_args(Method)
BLIND_METHODS = ("penalty", "fairgnn", "nifty", "fairgb", "trees")  # what "auto" tries
FOR_ANY_RUN = "seed", "criterion", "explain", "max_gap"


@dataclass(frozen=True, kw_only=True)
class ClassifySettings(Settings):
    method: Annotated[
        Literal["auto", Method],
        setting(
            f"auto picks among none and {', '.join(BLIND_METHODS)}, on validation. Only equalize "
            "uses the attribute when deciding, which is unlawful in some uses."
        ),
    ] = "auto"
    criterion: Criterion = "statistical_parity"
    epochs: Annotated[int, setting("Steps of each training, on the whole graph.", ge=1)] = 100
    lr: Annotated[float, setting("The learning rate.", gt=0)] = 0.01
    explain: Annotated[
        int, setting("Name so many features that weighed most for each decision.", ge=0, le=20)
    ] = 0
    max_gap: MaxGap = None

    def suited_to(self, inputs: Any) -> Self:
        of_training = inputs.positive, inputs.ignore, inputs.split_column
        usual = ClassifySettings(**{name: getattr(self, name) for name in FOR_ANY_RUN})
        if inputs.from_ and (any(of_training) or self != usual):
            raise InputError("--from trains nothing, so leave out the training's options")
        if not inputs.sensitive and (self.max_gap is not None):
            raise InputError("--max-gap needs --sensitive")
        if self.criterion == "equal_opportunity" and not inputs.label:
            raise InputError("--criterion equal_opportunity needs --label")
        return self
