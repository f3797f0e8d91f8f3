from dataclasses import dataclass
from typing import Annotated

from torch_geometric_fair.settings.base import Setting, Settings

LIMIT = 0.6  # the AUC that a removal may leave, unless --max-auc says otherwise
MAX_ROWS = Setting("The most nodes that the probes use.", min=100)


@dataclass(frozen=True)
class AuditSettings(Settings):
    """For every command that audits."""

    given: Annotated[
        list[str] | None,
        Setting("Audit what is revealed beyond this column of the table; may be repeated."),
    ] = None
    max_rows: Annotated[int, MAX_ROWS] = 5000
