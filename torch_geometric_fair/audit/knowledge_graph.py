from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.audit.embeddings import checked_attributes, findings_of, python_report
from torch_geometric_fair.audit.leakage.given import as_given
from torch_geometric_fair.audit.leanings import leanings
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.audit.utility import Utility
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.metadata.attributes import Kinds, Metadata, any_known
from torch_geometric_fair.metrics.degree_trend import quality_by_degree
from torch_geometric_fair.metrics.kge.ranking import Ranks, rank_triples
from torch_geometric_fair.metrics.probes.task_probe import as_task
from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import AuditSettings
from torch_geometric_fair.utils.checks import as_embeddings
from torch_geometric_fair.utils.errors import InputError


def audit_knowledge_graph(
    model: KGEModel,
    graph: KnowledgeGraph,
    metadata: Metadata,
    *,
    relation: str | None = None,
    given: Metadata = None,
    before: KGEModel | None = None,
    seen: Tensor | None = None,
    kind: Kinds = None,
    names: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    max_rows: int = AuditSettings.max_rows,
    seed: int = 0,
    progress: bool = False,
) -> Report:
    """As :func:`audit_embeddings`, for the entity vectors that a ``KGEModel`` scores.

    Utility is the filtered ranking of the test triples that involve an entity with a known
    attribute.

    Args:
        model: The model to audit.
        graph: Its triples, with their splits.
        metadata: A vector, a matrix or a list of them, with a row for each entity.
        relation: A relation such as profession. It is the task to probe, and the report lists its
            answers that differ most between the groups of the first attribute.
        given: What the vectors are meant to hold, such as ``graph.answers(relation)[0]``. The
            findings are then about what they reveal beyond it.
        before: The model without debiasing.
        seen: Marks the entities that the debiasing was fitted on. The others are reported apart.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
        names: A name for each attribute.
        classes: The names of the first attribute's classes, from ``graph.take_attribute``.
        max_rows: The most entities that the probes use. Rare classes are kept whole.
        seed: The seed of the samples, the folds and the probes.
        progress: Show a progress bar.
    """
    models = [each for each in (before, model) if each is not None]
    if any(
        (m.num_nodes, m.num_relations) != (graph.num_nodes, graph.num_relations) for m in models
    ):
        raise InputError("the model and the graph have different numbers of entities or relations")
    matrices = [as_embeddings(entity_vectors(each)) for each in models]
    attributes, notes = checked_attributes(metadata, kind, names, matrices, max_rows, seed)
    if classes is not None:
        if len(classes) <= attributes[0].distinct.max():
            raise InputError(f"classes has {len(classes)} names, too few for {attributes[0].name}")
        attributes[0] = replace(attributes[0], labels=list(classes))
    degrees = np.bincount(graph.train[:, ::2].flatten(), minlength=graph.num_nodes)
    auditor = Auditor(attributes, seed, progress, max_rows, degrees=degrees)
    auditor.given = as_given(given, graph.num_nodes)

    leaning = []
    if relation is not None:
        has_answer, answer_names = graph.answers(relation)
        auditor.task = as_task(has_answer, graph.num_nodes)
        if attributes[0].categorical:
            numbers = graph.encode([(name, relation, name) for name in answer_names])
            asked = int(numbers[0, 1]), numbers[:, 0], has_answer, answer_names
            leaning = leanings(models, *asked, attributes[0], seed)

    test = graph.test[any_known(attributes)[graph.test[:, ::2]].any(dim=1)]
    known = [
        ranking_utility(rank_triples(each, test, graph.triples), test, degrees)
        if len(test)
        else None
        for each in models
    ]
    found = replace(findings_of(auditor, matrices, seen, known), leanings=leaning)
    return python_report(found, auditor, notes, relation=relation)


def ranking_utility(ranks: Ranks, test: Tensor, degrees: np.ndarray) -> Utility:
    answers, scores = test[:, ::2].T.flatten(), 1 / torch.cat([ranks.head, ranks.tail])
    popularity = quality_by_degree(answers.numpy(), scores.numpy(), degrees)
    return Utility(held_out=True, ranking=ranks.to_dict(), popularity=popularity)
