from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from torch_geometric_fair.settings.base import Formats, Settings, setting
from torch_geometric_fair.utils.errors import InputError

LIMIT = 0.6  # the AUC that a removal may leave, unless --max-auc says otherwise
FEWEST_PROBED = 100
MaxAuc = Annotated[
    float | None, setting("Fail if a probe scores higher, or the audit cannot tell.", ge=0, le=1)
]
MaxGap = Annotated[
    float | None,
    setting("Fail if the gap is larger (0.1 is ten points), or the audit cannot tell.", ge=0, le=1),
]
Criterion = Annotated[
    Literal["statistical_parity", "equal_opportunity"],
    setting("The gap that counts: among everyone, or among people with a positive outcome."),
]


@dataclass(frozen=True, kw_only=True)
class AuditSettings(Settings):
    """For every job that audits."""

    max_rows: Annotated[int, setting("The most people that the probes use.", ge=FEWEST_PROBED)] = (
        5000
    )
    max_auc: MaxAuc = None

    def suited_to(self, inputs: Any) -> Self:
        if self.max_auc is not None and not inputs.sensitive:
            raise InputError("--max-auc needs --nodes and --sensitive")
        return self


@dataclass(frozen=True, kw_only=True)
class VectorSettings(AuditSettings):
    """For every job that writes embeddings, too."""

    formats: Formats = None


@dataclass(frozen=True, kw_only=True)
class DecisionSettings(Settings):
    threshold: Annotated[
        float | None,
        setting("The lowest score that is selected. Default: 0.5, or off 0 to 1 the median."),
    ] = None
    criterion: Criterion = "statistical_parity"
    max_gap: MaxGap = None

    def suited_to(self, inputs: Any) -> Self:
        if self.criterion == "equal_opportunity" and not inputs.label:
            raise InputError("--criterion equal_opportunity needs --label")
        return self


@dataclass(frozen=True, kw_only=True)
class ListSettings(Settings):
    top: Annotated[int | None, setting("The places of a list that count. Default: all.", ge=1)] = (
        None
    )
    max_auc: MaxAuc = None
