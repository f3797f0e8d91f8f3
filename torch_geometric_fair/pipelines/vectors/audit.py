from dataclasses import asdict, replace

from torch_geometric_fair.audit.embeddings import findings_of
from torch_geometric_fair.inputs.vectors import Vectors
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.audit import AuditSettings


def audit(vectors: Vectors, settings: AuditSettings, fitter: Fitter) -> Result:
    auditor = replace(vectors.auditor, progress=fitter.progress)
    found = findings_of(auditor, [x for x in (vectors.before, vectors.x) if x is not None])
    return Result(found.report({"embeddings": vectors.name} | asdict(settings), vectors.notes))
