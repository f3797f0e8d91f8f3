from torch_geometric_fair.audit.embeddings import audit_embeddings
from torch_geometric_fair.audit.report import AuditReport

__all__ = ["AuditReport", "audit_embeddings"]
