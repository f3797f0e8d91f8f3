from torch_geometric_fair.audit.decisions.compare_methods import compare_methods
from torch_geometric_fair.audit.decisions.method_comparison import MethodComparison
from torch_geometric_fair.audit.embeddings import audit_embeddings
from torch_geometric_fair.audit.knowledge_graph import audit_knowledge_graph
from torch_geometric_fair.audit.shilling import ShillingAttack
from torch_geometric_fair.reporting.report import Report as AuditReport

__all__ = [
    "AuditReport",
    "MethodComparison",
    "ShillingAttack",
    "audit_embeddings",
    "audit_knowledge_graph",
    "compare_methods",
]
