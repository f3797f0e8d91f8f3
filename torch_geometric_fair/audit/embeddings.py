from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.leakage.given import as_given
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.audit.utility import Links, Utility
from torch_geometric_fair.metadata.attributes import (
    Attribute,
    Kinds,
    Metadata,
    as_attributes,
    check_length,
    check_some_vary,
)
from torch_geometric_fair.metrics.link_prediction import pair_keys
from torch_geometric_fair.metrics.probes.task_probe import as_task
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import FEWEST_PROBED, AuditSettings
from torch_geometric_fair.settings.keywords import as_keywords
from torch_geometric_fair.utils.adjacency import as_edges
from torch_geometric_fair.utils.checks import as_embeddings, check_at_least
from torch_geometric_fair.utils.errors import InputError


def audit_embeddings(
    embeddings: Tensor,
    metadata: Metadata,
    *,
    edge_index: Any = None,
    train_edge_index: Any = None,
    before: Tensor | None = None,
    task: Tensor | None = None,
    given: Metadata = None,
    seen: Tensor | None = None,
    curve: Mapping[float, Tensor] | None = None,
    kind: Kinds = None,
    names: Sequence[str] | None = None,
    max_rows: int = AuditSettings.max_rows,
    seed: int = 0,
    progress: bool = False,
) -> Report:
    """Measures what embeddings reveal about sensitive metadata, and what they are good for.

    Several kinds of probe are trained afresh and cross-validated.

    Args:
        embeddings: A tensor or array with shape ``[num_nodes, channels]``.
        metadata: A vector, a matrix or a list of them, with a row for each node.
        edge_index: Edges on which to score link prediction; a sparse adjacency will do.
        train_edge_index: The edges that the embeddings were trained on. The report then calls
            ``edge_index`` held out, and checks that it is.
        before: Embeddings of the same nodes without debiasing, to show side by side.
        task: Something that the embeddings should keep: a class for each node (negative is
            unknown), or a matrix of 0 and 1 for several labels (a row of zeros is unknown).
        given: Something that the embeddings are meant to hold, in any form that ``metadata``
            takes, or a dictionary of such columns by name. The findings and the gate are then
            about what the embeddings reveal beyond it.
        seen: Marks the nodes that the debiasing was fitted on. The others are reported apart.
        curve: Embeddings for each of several λ, to plot leakage against utility. With ``seen``,
            their leakage is that of the other nodes.
        kind: ``'categorical'`` or ``'continuous'``, to override what the metadata's dtype says.
        names: A name for each attribute.
        max_rows: The most nodes that the probes use. Rare classes are kept whole.
        seed: The seed of the samples, the folds and the probes.
        progress: Show a progress bar.
    """
    matrices = [as_embeddings(matrix) for matrix in (before, embeddings) if matrix is not None]
    points = {float(weight): as_embeddings(matrix) for weight, matrix in (curve or {}).items()}
    attributes, notes = checked_attributes(
        metadata, kind, names, [*matrices, *points.values()], max_rows, seed
    )
    auditor = Auditor(attributes, seed, progress, max_rows, given=as_given(given, len(matrices[0])))
    edges, train_edges = _edges(edge_index, train_edge_index, len(matrices[0]))
    auditor.links = None if edges is None else Links(edges, train_edges)
    auditor.task = None if task is None else as_task(task, len(matrices[0]))

    found = findings_of(auditor, matrices, seen)
    unseen, original = (
        None if seen is None else ~torch.as_tensor(seen).cpu(),
        None if before is None else matrices[0],
    )
    studies = {
        weight: auditor.study(points[weight], auditor.utility(points[weight], original), unseen)
        for weight in sorted(points)
    }
    return python_report(replace(found, curve=studies), auditor, notes)


def python_report(found: Findings, auditor: Auditor, notes: list[str], **settings: Any) -> Report:
    settings |= {"seed": int(auditor.seed), "max_rows": int(auditor.max_rows)}
    remedy = "To remove it, call `removal.Independence().fit_transform(embeddings, metadata)`."
    found = replace(found, wording=replace(found.wording, remedy=remedy))
    return found.report(settings, notes).reworded(as_keywords)


def checked_attributes(
    metadata: Metadata,
    kind: Kinds,
    names: Sequence[str] | None,
    matrices: list[Tensor],
    max_rows: int,
    seed: int,
) -> tuple[list[Attribute], list[str]]:
    """The attributes that vary, and a note for each other one."""
    check_at_least(FEWEST_PROBED, max_rows=max_rows)
    check_at_least(0, seed=seed)
    attributes = _named(as_attributes(metadata, kind), names)
    check_some_vary(attributes)
    for matrix in matrices:
        check_length(attributes, len(matrix), "the embedding matrix")
    constant = [attribute.name for attribute in attributes if len(attribute.distinct) < 2]
    notes = [f"“{name}” does not vary, so it was left out." for name in constant]
    return [attribute for attribute in attributes if attribute.name not in constant], notes


def findings_of(
    auditor: Auditor,
    matrices: list[Tensor],
    seen: Tensor | None = None,
    known: Sequence[Utility | None] = (None, None),
) -> Findings:
    """``matrices`` ends with the embeddings, after those from before if there are any."""
    if seen is not None:
        seen = torch.as_tensor(seen).cpu()
        if seen.dtype != torch.bool or seen.shape != matrices[0].shape[:1]:
            raise InputError(f"seen must be a boolean vector with {len(matrices[0])} entries")
    ways = (auditor.study_before, auditor.study)[-len(matrices) :]
    studies = [
        study(matrix, auditor.utility(matrix, known=utility), seen)
        for study, matrix, utility in zip(ways, matrices, known, strict=False)
    ]
    main, unseen = Comparison(studies[-1], studies[0] if studies[1:] else None), None
    if seen is not None and not seen.all():
        unseen = auditor.compare(matrices[-1], matrices[0] if main.before else None, ~seen)
    return Findings(main, unseen=unseen)


def _named(attributes: list[Attribute], names: Sequence[str] | None) -> list[Attribute]:
    if names is None:
        return attributes
    names = [names] if isinstance(names, str) else names
    if not len(set(names)) == len(names) == len(attributes):
        raise InputError(f"names must be {len(attributes)} different names, got {list(names)}")
    return [replace(a, name=name) for a, name in zip(attributes, names, strict=True)]


def _edges(
    edge_index: Any, train_edge_index: Any, num_nodes: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    edges, train_edges = (
        None if adjacency is None else as_edges(adjacency, num_nodes)[0].numpy()
        for adjacency in (edge_index, train_edge_index)
    )
    if train_edges is not None:
        if edges is None:
            raise InputError("train_edge_index needs edge_index, the held-out edges to score")
        shared = np.intersect1d(pair_keys(edges, num_nodes), pair_keys(train_edges, num_nodes))
        if len(shared):
            raise InputError(
                f"edge_index is not held out: {len(shared)} of its pairs are in train_edge_index"
            )
    return edges, train_edges
