from dataclasses import dataclass
from typing import Annotated, Any, Final, Literal, Self

from pydantic import PositiveFloat

from torch_geometric_fair.settings.audit import VectorSettings
from torch_geometric_fair.settings.base import setting
from torch_geometric_fair.utils.errors import InputError

# Each is the ``method`` of a remover.
Method = Literal["nonlinear", "provable", "fan", "leace", "matching"]
Preset = Literal["robust", "paper"]

UNSEEN_SHARE = 0.2  # of the labelled nodes, which stand for new ones in the audit

# FAN's defaults.
PRESET: Final = "robust"
RECONSTRUCTION_WEIGHT, EPOCHS, STEPS_PER_EPOCH = 0.7, 8, 100


@dataclass(frozen=True, kw_only=True)
class FilterSettings(VectorSettings):
    method: Annotated[
        Method | None,
        setting(
            "nonlinear removes what probes read, and goes on to provable where it fails; matching "
            "does not go on. fan and leace can clean single new nodes, but leave more. Default: "
            "nonlinear, or fan if one of its options is given."
        ),
    ] = None
    preset: Annotated[Preset | None, setting(f"paper is FAN's plain form. Default: {PRESET}.")] = (
        None
    )
    reconstruction_weight: Annotated[
        float | None,
        setting(
            f"FAN's λ: smaller removes more. Default: {RECONSTRUCTION_WEIGHT}.",
            gt=0,
            alias="lambda_",
        ),
    ] = None
    epochs: Annotated[
        int | None, setting(f"Of {STEPS_PER_EPOCH} steps each. Default: {EPOCHS}.", ge=1)
    ] = None
    match: Annotated[
        bool | None,
        setting(
            "Match the groups where the attribute is known. Default: yes, but not for paper.",
        ),
    ] = None
    curve: Annotated[
        list[PositiveFloat] | None, setting("A λ for the leakage-utility curve; may be repeated.")
    ] = None

    def __post_init__(self) -> None:
        if self.method not in (None, "fan") and self._tunes_fan:
            raise InputError("--lambda, --preset, --match, --epochs and --curve need --method fan")

    @property
    def _tunes_fan(self) -> bool:
        of_fan = self.preset, self.reconstruction_weight, self.epochs, self.match, self.curve
        return any(value is not None for value in of_fan)

    def suited_to(self, inputs: Any) -> Self:
        """What the method does not use stays ``None``."""
        if self.method != "fan" and not self._tunes_fan:
            return self.with_defaults(method="nonlinear")
        return self.with_defaults(
            method="fan",
            preset=PRESET,
            reconstruction_weight=RECONSTRUCTION_WEIGHT,
            epochs=EPOCHS,
            match=self.preset != "paper",
            curve=[],
        )
