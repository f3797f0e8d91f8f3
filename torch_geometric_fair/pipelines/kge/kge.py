"""From triples to a trained model, its entities' embeddings and a report."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.vectors.writing import check_ids, write_formats
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.metrics.kge.candidate_scores import entity_vectors, scored_vectors
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.kge.comparison import CleanedKGEReport, Study, compare
from torch_geometric_fair.pipelines.kge.facts import write_facts
from torch_geometric_fair.pipelines.kge.removal import Cleaning
from torch_geometric_fair.pipelines.kge.report import KGEReport
from torch_geometric_fair.pipelines.kge.sensitive import take_sensitive
from torch_geometric_fair.pipelines.kge.splits import graph_warnings, sample, with_all_splits
from torch_geometric_fair.pipelines.kge.training import Training, new_model
from torch_geometric_fair.pipelines.kge.update import Earlier
from torch_geometric_fair.settings.kge import FEWEST_RANKED, HOLDOUT, SCORES_PER_SPLIT, KGESettings
from torch_geometric_fair.utils.errors import InputError, noting_doubts
from torch_geometric_fair.utils.names import spellings


def embed_knowledge_graph(
    read: KnowledgeGraph,
    settings: KGESettings,
    out: Path,
    progress: bool = False,
    earlier: Earlier | None = None,
    labels: Mapping[str, str] | None = None,
    max_auc: float | None = None,
) -> KGEReport | CleanedKGEReport:
    notes, triples_read = list(read.notes), len(read.train)
    if earlier:
        settings = _with_earlier_removal(earlier.agreed(settings), earlier, read, notes)
        read = earlier.in_order(read)
    sensitive = (
        take_sensitive(read, settings.sensitive, labels or {}) if settings.sensitive else None
    )
    if sensitive:
        read, notes = sensitive.graph, [*notes, *sensitive.notes]
        settings = settings.with_defaults(debias="nonlinear")
        removal = Removal.named(settings.debias, sensitive.attributes, max_auc, settings.seed)
    if settings.task is not None:
        if not sensitive or settings.task in sensitive.dropped:
            raise InputError("--task needs --sensitive, and must name another relation")
        read.answers(settings.task)  # refuses an unknown name before the training

    most = settings.max_ranked or max(SCORES_PER_SPLIT // read.num_nodes, FEWEST_RANKED)
    settings = settings.with_defaults(holdout=min(HOLDOUT, most / len(read.train)), max_ranked=most)
    graph, on_splits = (
        earlier.split(read, settings)
        if earlier
        else with_all_splits(read, settings.holdout or 0, settings.seed)
    )
    notes += [*on_splits, *graph_warnings(graph)]
    ranked = {s: sample(getattr(graph, s), most, settings.seed) for s in ("valid", "test")}
    if max(len(graph.valid), len(graph.test)) > most:
        notes.append(f"At most {most:,} triples of a split were ranked (--max-ranked sets this).")
    check_ids(ids := pl.Series(graph.entities), settings.formats)
    torch.manual_seed(settings.seed)
    model = earlier.grown(graph) if earlier else new_model(graph, settings)
    training = Training(model, graph, settings, progress)
    used = training.used | {"model": type(model).__name__.lower(), "dim": model.hidden_channels}

    with staged(out) as stage, noting_doubts(notes):
        if earlier:
            notes += earlier.learn(training)
        else:
            training.run("Training")
        is_new = earlier.new_rows(graph)["node_"] if earlier else None
        if sensitive and removal:
            cleaning, start = Cleaning(sensitive.people, is_new), training.fork()
            done = cleaning.run(training, sensitive.attributes, removal)

            def again(told: list[Attribute]) -> Tensor:
                cleaning.run(other := start.fork(), told, done)
                return entity_vectors(other.model)

        ranks = {s: rank_triples(model, t, graph.triples) for s, t in ranked.items() if len(t)}
        scores = {split: each.to_dict() for split, each in ranks.items()}
        notes.append("model.facts.private.parquet holds the triples, so keep it to yourself.")
        plain = KGEReport(
            graph.num_nodes,
            graph.num_relations,
            _counts(graph, triples_read, len(ranked["test"])),
            scores.get("valid"),
            scores.get("test"),
            training.curves,
            asdict(settings) | used,
            notes,
        )
        report: KGEReport | CleanedKGEReport = plain
        if sensitive:
            study = Study(
                graph, sensitive, settings, labels or {}, ranked["test"], is_new, progress
            )
            report = compare(
                study, cleaning.control(start), model, ranks.get("test"), plain, done, again
            )
        write_formats(stage, ids, scored_vectors(model).numpy(), settings.formats)
        named = NamedModel(model, graph.entities, graph.relations, removed=settings.sensitive or ())
        named.save(stage / "model.safetensors")
        write_facts(stage / "model.safetensors", graph, read)
        report.save(stage)
    return report


def _with_earlier_removal(
    settings: KGESettings, earlier: Earlier, read: KnowledgeGraph, notes: list[str]
) -> KGESettings:
    """An update must not bring back what was removed."""
    forgotten = [
        name for name in earlier.named.removed if not spellings(name, settings.sensitive or ())
    ]
    for place, name in enumerate(forgotten):
        if not (found := spellings(name, read.relations)):
            raise InputError(
                f"the model of --from was cleaned of {name!r}, and new entities would reveal it; "
                "give that relation's triples too"
            )
        forgotten[place] = read.relations[found[0]]
        notes.append(f"The earlier model was cleaned of “{name}”, so this one is too.")
    return replace(settings, sensitive=[*(settings.sensitive or ()), *forgotten] or None)


def _counts(graph: KnowledgeGraph, read: int, ranked: int) -> dict[str, int]:
    return {
        "train": read,
        "fitted": len(graph.train),
        "valid": len(graph.valid),
        "test": len(graph.test),
        "test_ranked": ranked,
        "test_with_unseen_entity": int(graph.has_unseen_entity(graph.test).sum()),
    }
