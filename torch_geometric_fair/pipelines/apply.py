"""Puts new embeddings through a saved remover, and audits them if their attribute is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
from torch import Tensor

from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.verdict import Wording
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.vectors.writing import check_ids, write_formats
from torch_geometric_fair.removal import Remover
from torch_geometric_fair.utils.errors import InputError, noting_doubts

_TOGETHER = "run `pyg-fair filter` on old and new vectors together, with their attribute"
_KNOWN = f"A remover does less for people whom it was not fitted on. To do better, {_TOGETHER}."


@dataclass(frozen=True, repr=False, kw_only=True)
class _Report(AuditReport):
    _template: ClassVar = "audit.html"

    remover: str
    doubts: list[str]

    def _headline(self) -> str:
        unaudited = (
            f"The vectors went through {self.remover}. They were not audited, which takes --nodes "
            "and --sensitive."
        )
        return " ".join(
            [*self.doubts, super()._headline() if self._study.attributes else unaudited]
        )


def apply_remover(
    remover: Remover,
    ids: pl.Series,
    x: Tensor,
    auditor: Auditor,
    notes: list[str],
    formats: Sequence[str] | None,
    out: Path,
) -> AuditReport:
    name, doubts = type(remover).__name__, []  # type: tuple[str, list[str]]
    if remover.needs_metadata and not auditor.attributes:
        raise InputError(f"{name} needs each node's attribute; pass --nodes and --sensitive")
    check_ids(ids, formats)
    with staged(out) as stage:
        with noting_doubts(doubts):
            cleaned = remover.transform(x, auditor.attributes or None).float()
            unknown = None
            if remover.needs_metadata:  # or else the others fare as the audited do
                unknown = stand_ins(auditor, x, lambda told: remover.transform(x, told).float())
        settings: dict[str, Any] = {"method": remover.method, "seed": auditor.seed}
        report = _Report(
            auditor.study(cleaned, auditor.utility(cleaned, x)),
            auditor.study(x, auditor.utility(x, x)),
            settings,
            [*notes, *doubts, _KNOWN],
            _wording=Wording("embeddings.npz", remedy=f"To leave less, {_TOGETHER}."),
            _stand_ins=unknown,
            remover=name,
            doubts=doubts,
        )
        write_formats(stage, ids, cleaned.numpy(), formats)
        report.save(stage)
    return report
