"""From a config and the owners' files to a model and a report for each owner."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Alignment, Federation, FederationReport, Owner
from torch_geometric_fair.federated.alignment import NONE, SAME_IDS
from torch_geometric_fair.federated.split import hold_out_by_name
from torch_geometric_fair.io.embeddings import write_npz
from torch_geometric_fair.io.staging import staged
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.federation_config import OwnerConfig, read_config
from torch_geometric_fair.pipelines.kge import MODELS, graph_warnings

_HOLDOUT = 0.05


def federate(
    config_path: Path, out: Path, seed: int, progress: bool, keeps_ledgers: bool = True
) -> FederationReport:
    config, folder = read_config(config_path), config_path.parent
    graphs = [_read_graph(owner, folder, seed) for owner in config.owners]
    owners = []
    for each, graph in zip(config.owners, graphs, strict=True):
        ledger = folder / each.ledger if each.ledger else out / each.name / "ledger.sqlite"
        owners.append(
            Owner(
                each.name,
                graph,
                MODELS[each.model],
                dim=each.dim,
                epsilon=each.epsilon,
                delta=each.delta,
                ledger=ledger if keeps_ledgers else None,
                sends=each.sends,
                epochs=each.epochs,
                seed=seed,
            )
        )
    alignments = [
        Alignment(
            *each.owners[:2], *(_matching(m, folder) for m in (each.entities, each.relations))
        )
        for each in config.alignments
    ]
    federation = Federation(
        owners,
        alignments,
        config.chosen_exchange(),
        allow_unprotected=config.allow_unprotected,
        max_rounds=config.max_rounds,
        min_improvement=config.min_improvement,
    )
    with staged(out) as stage:
        report = federation.run(progress)
        for owner in owners:
            _save_owner(owner, report, stage / owner.name)
        report.save(stage)
    return report


def _read_graph(owner: OwnerConfig, folder: Path, seed: int) -> KnowledgeGraph:
    valid, test = (folder / path if path else None for path in (owner.valid, owner.test))
    read = KnowledgeGraph.from_files(folder / owner.train, valid, test)
    graph, notes = read, [*read.notes]
    shares = [0.0 if len(split) else _HOLDOUT for split in (read.valid, read.test)]
    if any(shares):
        graph = hold_out_by_name(read, shares[0], shares[1], f"{owner.name} {seed}")
        notes.append(
            f"{len(graph.valid) - len(read.valid):,} triples were held out for validation and "
            f"{len(graph.test) - len(read.test):,} for the test, in place of files of your own."
        )
    notes += graph_warnings(graph)
    return replace(graph, notes=[f"{owner.name}: {note}" for note in notes])


def _matching(setting: str, folder: Path) -> str | Path:
    keyword = setting.strip().lower()
    return keyword if keyword in (SAME_IDS, NONE) else folder / setting


def _save_owner(owner: Owner, report: FederationReport, folder: Path) -> None:
    graph, model = owner.graph, owner.model
    report.for_owner(owner.name).save(folder)
    NamedModel(model, graph.entities, graph.relations).save(folder / "model.safetensors")
    vectors = owner._plain_model.entity_embeddings()
    write_npz(folder / "embeddings.npz", pl.Series(graph.entities), vectors.detach().numpy())
