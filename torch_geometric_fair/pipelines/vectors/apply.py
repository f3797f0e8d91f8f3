"""Puts new embeddings through a saved remover, and audits them if their attribute is known."""

from dataclasses import asdict, replace

from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.verdict import Wording
from torch_geometric_fair.inputs.vectors import Vectors
from torch_geometric_fair.io.vectors.writing import check_ids
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.audit import VectorSettings
from torch_geometric_fair.utils.errors import InputError, noting_doubts

_TOGETHER = "run `pyg-fair filter` on old and new vectors together, with their attribute"
_KNOWN = f"A remover does less for people whom it was not fitted on. To do better, {_TOGETHER}."


def apply(vectors: Vectors, settings: VectorSettings, fitter: Fitter) -> Result:
    remover, x, auditor = (
        vectors.remover,
        vectors.x,
        replace(vectors.auditor, progress=fitter.progress),
    )
    name, doubts, unknown = type(remover).__name__, list[str](), None
    if remover.needs_metadata and not auditor.attributes:
        raise InputError(f"{name} needs each node's attribute; pass --nodes and --sensitive")
    check_ids(vectors.ids, settings.formats)
    with noting_doubts(doubts):
        cleaned = remover.transform(x, auditor.attributes or None).float()
        is_constant = any(len(each.distinct) < 2 for each in auditor.attributes)
        auditor.attributes = [] if is_constant else auditor.attributes
        if remover.needs_metadata and not is_constant:  # or else the others fare as the audited do
            unknown = stand_ins(auditor, x, lambda told: remover.transform(x, told).float())

    wording = Wording("embeddings.npz", remedy=f"To leave less, {_TOGETHER}.")
    report = Findings(auditor.compare_filtered(cleaned, x), wording, stand_ins=unknown).report(
        {"method": remover.method} | asdict(settings), [*vectors.notes, *doubts, _KNOWN]
    )
    needed = "people of several groups" if is_constant else "--nodes and --sensitive"
    unaudited = f"The vectors went through {name}. They were not audited, which takes {needed}."
    sentences = [*doubts, *(report.sentences if auditor.attributes else [unaudited])]
    return Result(replace(report, sentences=sentences), vectors.ids.to_list(), cleaned)
