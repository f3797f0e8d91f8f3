"""From triples to a trained model, its entities' embeddings and a report."""

from dataclasses import asdict
from typing import Any

import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.inputs.triples import Knowledge
from torch_geometric_fair.io.vectors.writing import check_ids
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.mixing import added
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors, scored_vectors
from torch_geometric_fair.pipelines.knowledge_graph.cleaned_report import Subject, with_audit
from torch_geometric_fair.pipelines.knowledge_graph.names import facts_of
from torch_geometric_fair.pipelines.knowledge_graph.removal import Cleaning
from torch_geometric_fair.pipelines.knowledge_graph.report import ranking_report
from torch_geometric_fair.pipelines.knowledge_graph.sensitive import take_sensitive
from torch_geometric_fair.pipelines.knowledge_graph.splits import (
    graph_warnings,
    sample,
    with_all_splits,
)
from torch_geometric_fair.pipelines.knowledge_graph.training import Training, new_model
from torch_geometric_fair.pipelines.knowledge_graph.update import Earlier
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.kge import FEWEST_RANKED, HOLDOUT, SCORES_PER_SPLIT, KGESettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.stages import announce


def kge(data: Knowledge, settings: KGESettings, fitter: Fitter) -> Result:
    read, labels, notes = data.graph, data.labels, list(data.graph.notes)
    earlier = Earlier(data.earlier.named, data.earlier.facts) if data.earlier else None
    if earlier:
        settings = earlier.with_its_removal(earlier.agreed(settings), read, notes)
        settings.check_removes()
        read = earlier.in_order(read)
    sensitive = take_sensitive(read, settings.sensitive, labels) if settings.sensitive else None
    if sensitive:
        read, notes = sensitive.graph, [*notes, *sensitive.notes]
        settings = settings.with_defaults(debias="nonlinear")
        removal = Removal.named(
            settings.debias, sensitive.attributes, settings.max_auc, settings.seed
        )
        if settings.task in sensitive.dropped:
            raise InputError("--task needs --sensitive, and must name another relation")
        if settings.task is not None:
            read.answers(settings.task)  # refuses an unknown name before the training
    settings, graph, ranked = _split(read, settings, earlier, notes)
    check_ids(pl.Series(graph.entities), settings.formats)
    torch.manual_seed(settings.seed)
    model = earlier.grown(graph) if earlier else new_model(graph, settings)
    training = Training(model, graph, settings, fitter)
    used = training.used | {"model": type(model).__name__.lower(), "dim": model.hidden_channels}

    staying = None
    if earlier:
        if sensitive and removal:
            staying = earlier.staying(training, sensitive, removal)
            notes.append(added.COMPARED if staying is None else "Old people keep their vectors.")
        notes += earlier.learn(training, staying)
    else:
        training.run("Training")
    is_new = earlier.new_rows(graph)["node_"] if earlier else None
    if sensitive and removal:
        cleaning, start = Cleaning(sensitive.people, is_new, staying), training.fork()
        done = cleaning.run(training, sensitive.attributes, removal)

    def again(told: list[Attribute]) -> Tensor:
        cleaning.run(other := start.fork(), told, done)
        return entity_vectors(other.model)

    announce("Ranking the held-out triples")
    ranks = {s: rank_triples(model, t, graph.triples) for s, t in ranked.items() if len(t)}
    figures = _counts(graph, len(data.graph.train), len(ranked["test"])) | {
        "curves": training.curves
    }
    figures |= {split: ranks[split].to_dict() if split in ranks else None for split in ranked}
    notes.append("model.facts.private.parquet holds the triples, so keep it to yourself.")
    report = ranking_report(figures, asdict(settings) | used, notes)
    if sensitive:
        subject = Subject(
            graph,
            sensitive,
            settings,
            labels,
            ranked["test"],
            is_new,
            cleaning.movable,
            fitter.progress,
        )
        report = with_audit(
            subject, cleaning.control(start), model, ranks.get("test"), report, done, again
        )
    named = NamedModel(model, graph.entities, graph.relations, removed=settings.sensitive or ())
    named.is_proved = bool(sensitive and done.is_provable)
    return Result(
        report, named.entities, scored_vectors(model), model=named, facts=facts_of(graph, read)
    )


def _split(
    read: KnowledgeGraph, settings: KGESettings, earlier: Earlier | None, notes: list[str]
) -> tuple[KGESettings, KnowledgeGraph, dict[str, Tensor]]:
    """Also gives the triples to rank."""
    most = settings.max_ranked or max(SCORES_PER_SPLIT // read.num_nodes, FEWEST_RANKED)
    settings = settings.with_defaults(holdout=min(HOLDOUT, most / len(read.train)), max_ranked=most)
    if earlier:
        graph, on_splits = earlier.split(read, settings)
    else:
        graph, on_splits = with_all_splits(read, settings.holdout or 0, settings.seed)
    notes += [*on_splits, *graph_warnings(graph)]
    if max(len(graph.valid), len(graph.test)) > most:
        notes.append(f"At most {most:,} triples of a split were ranked (--max-ranked sets this).")
    return (
        settings,
        graph,
        {s: sample(getattr(graph, s), most, settings.seed) for s in ("valid", "test")},
    )


def _counts(graph: KnowledgeGraph, read: int, ranked: int) -> dict[str, Any]:
    triples = {"train": read, "fitted": len(graph.train), "valid": len(graph.valid)}
    triples |= {"test": len(graph.test), "test_ranked": ranked}
    triples["test_with_unseen_entity"] = int(graph.has_unseen_entity(graph.test).sum())
    return {"entities": graph.num_nodes, "relations": graph.num_relations, "triples": triples}
