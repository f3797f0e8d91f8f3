from dataclasses import dataclass
from typing import Annotated, Any, Self

from torch_geometric_fair.settings.base import Formats, Settings, setting
from torch_geometric_fair.utils.errors import InputError

LIMIT = 0.6  # the AUC that a removal may leave, unless --max-auc says otherwise
FEWEST_PROBED = 100


@dataclass(frozen=True, kw_only=True)
class AuditSettings(Settings):
    """For every job that audits."""

    max_rows: Annotated[int, setting("The most nodes that the probes use.", ge=FEWEST_PROBED)] = (
        5000
    )
    max_auc: Annotated[
        float | None,
        setting("Fail if a probe scores higher, or the audit cannot tell.", ge=0, le=1),
    ] = None

    def suited_to(self, inputs: Any) -> Self:
        if self.max_auc is not None and not inputs.sensitive:
            raise InputError("--max-auc needs --nodes and --sensitive")
        return self


@dataclass(frozen=True, kw_only=True)
class VectorSettings(AuditSettings):
    """For every job that writes embeddings, too."""

    formats: Formats = None
