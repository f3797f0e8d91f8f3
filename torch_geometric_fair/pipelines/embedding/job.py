"""From a graph to embeddings and their audit."""

from dataclasses import asdict, replace

import numpy as np
from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.inputs.graph import Graph
from torch_geometric_fair.io.vectors.writing import check_ids
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.embedding.linked_part import LinkedPart
from torch_geometric_fair.pipelines.embedding.memory import check_fits
from torch_geometric_fair.pipelines.embedding.training import Embedder
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.embed import EmbedSettings


def embed(graph: Graph, settings: EmbedSettings, fitter: Fitter) -> Result:
    """Trains a twin without some edges to measure utility, and the exported embeddings on all."""
    part = LinkedPart(graph, settings.holdout, settings.seed)
    settings, attributes = settings.completed(len(part.edges.ids)), part.attributes
    asked = Removal.named(settings.debias, attributes, settings.max_auc, settings.seed)
    check_ids(part.all_ids, settings.formats)
    check_fits(len(part.edges.ids), part.edges.index.shape[1], settings)
    embedder = Embedder(part, attributes, settings, fitter)
    auditor = Auditor(
        attributes, settings.seed, fitter.progress, settings.max_rows, given=part.given
    )

    plain, twin = embedder.trained(part.kept)
    utility, start = auditor.utility(plain, links=part.links()), twin
    if part.held.any():
        plain, start = embedder.trained(part.usable, plain)
    # From here on, the removal repeats the choice that it made for the exported embeddings.
    embeddings, removal = embedder.cleaned(start, part.usable, asked)
    twin = embedder.cleaned(twin, part.kept, removal)[0] if part.held.any() else embeddings

    def again(told: list[Attribute]) -> Tensor:
        other = replace(embedder, attributes=told)
        if removal:
            return other.cleaned(plain, part.usable, removal)[0]
        return other.train(other.count(part.usable), True, "Training with values hidden")

    if settings.debias == "none":
        studies, unknown = Comparison(auditor.study(plain, utility), None), None
    else:
        after = auditor.study(embeddings, auditor.utility(twin, links=part.links()))
        studies = Comparison(after, auditor.study_before(plain, utility))
        unknown = stand_ins(auditor, plain, again, part.people)
    plain = twin = start = embeddings  # lets go of the others

    remedy, is_all = verdict.remedy("embed", removal), bool(part.people.all())
    wording = verdict.Wording(verdict.covered(part.edgeless), None, remedy, is_all)
    report = Findings(studies, wording, removal, unknown).report(
        asdict(settings), _notes(part, settings)
    )
    filler = embeddings[part.people].mean(dim=0).numpy() if removal else np.zeros(settings.dim)
    return Result(report, *part.sides(embeddings.numpy(), filler))


def _notes(part: LinkedPart, settings: EmbedSettings) -> list[str]:
    notes, edges = (
        [*part.graph.notes, settings.in_words()],
        part.graph.edges,
    )
    filler = "zero" if settings.debias in ("monet", "none") else "the mean of the others"
    if part.edgeless:
        # Projected, they would hold nothing but their group's shift, and so give the group away.
        notes.append(
            f"{part.edgeless:,} nodes have no edge; their embeddings are {filler}, "
            "and the audit leaves them out."
        )
    if part.held.any():
        notes.append(
            f"Utility comes from training without {part.held.sum():,} held-out edges. Leakage "
            "comes from training on all edges, as the exported embeddings do."
        )
    if settings.debias == "monet" and settings.strength != 1:
        notes.append("Below strength 1, MONET guarantees nothing: longer training undoes it.")
    if edges.directed and not settings.directed:
        notes.append("The graph is directed, but walks go both ways; --directed sets this.")
    if edges.num_sources is not None:
        notes.append("The users are in embeddings.npz, and the items in item_embeddings.npz.")
    return notes
