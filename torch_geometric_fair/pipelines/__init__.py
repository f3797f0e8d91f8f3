"""Each job as one call. Its keywords are the command's flags, and it returns a result."""

from torch_geometric_fair.pipelines.classification.model import DecisionModel
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.pipelines.running import as_function
from torch_geometric_fair.reporting.report import Report

_GRAPHS = """A table is a path, or a pandas or polars frame. ``edges`` may also be an
``edge_index``, a SciPy matrix, or a ``Data`` or ``HeteroData``, whose node attributes then serve
as ``nodes``."""
_TABLES = "A table is a path, or a pandas or polars frame. The result has a ``report``."
_VECTORS = "``embeddings`` is a path, a frame, a matrix, or the result of another job."

embed = as_function("embed", f"{_GRAPHS} The result has ``ids`` and ``embeddings``.")
recommend = as_function(
    "recommend", f"{_GRAPHS} The result has ``recommendations`` and a ``model``."
)
classify = as_function("classify", f"{_GRAPHS} The result has ``predictions`` and a ``model``.")
kge = as_function(
    "kge",
    "The triples are paths, frames, PyG's graphs or a :class:`KnowledgeGraph`. The result has "
    "``ids``, ``embeddings`` and a ``model``.",
)
predict = as_function("predict", "``model`` may be the result of :func:`kge`. See ``predictions``.")
filter = as_function("filter", f"{_VECTORS} The result's ``model`` is the remover.")
apply = as_function("apply", f"{_VECTORS} ``remover`` may be the result of :func:`filter`.")
audit = as_function("audit", _VECTORS)
audit_decisions = as_function("audit-decisions", _TABLES)
audit_lists = as_function("audit-lists", _TABLES)

__all__ = [
    "DecisionModel",
    "Report",
    "Result",
    "apply",
    "audit",
    "audit_decisions",
    "audit_lists",
    "classify",
    "embed",
    "filter",
    "kge",
    "predict",
    "recommend",
]
