"""An owner and its alignments from their configs, and its results to a folder."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Alignment, FederationReport, Owner
from torch_geometric_fair.federated.protocol.alignment import NONE, SAME_IDS
from torch_geometric_fair.federated.training.split import hold_out_by_name, not_given_away
from torch_geometric_fair.io.triples.facts import write_facts
from torch_geometric_fair.io.vectors.npz import write_npz
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.nn.kge.candidate_scores import scored_vectors
from torch_geometric_fair.pipelines.checksums import of_outputs
from torch_geometric_fair.pipelines.federation.config import AlignmentConfig, OwnerConfig
from torch_geometric_fair.pipelines.knowledge_graph.names import facts_of
from torch_geometric_fair.pipelines.knowledge_graph.splits import graph_warnings
from torch_geometric_fair.pipelines.knowledge_graph.training import check_fits
from torch_geometric_fair.privacy import Ledger
from torch_geometric_fair.settings.kge import HOLDOUT
from torch_geometric_fair.settings.kge_models import model_class


def read_owner(
    config: OwnerConfig, folder: Path, ledger: Ledger | None, seed: int, device: str = "cpu"
) -> Owner:
    settings = config.model_dump(include={"dim", "epsilon", "delta", "sends", "epochs"})
    graph, whole = _read_graphs(config, folder, seed)
    check_fits(graph, config.model, config.dim, f"the dim of {config.name}", copies=9)
    kind = model_class(config.model)
    owner = Owner(config.name, graph, kind, ledger=False, device=device, seed=seed, **settings)
    owner.ledger, owner.whole_graph = ledger or owner.ledger, whole
    return owner


def read_alignment(config: AlignmentConfig, folder: Path) -> Alignment:
    first, second = config.owners
    entities, relations = (_matching(each, folder) for each in (config.entities, config.relations))
    return Alignment(first, second, entities, relations)


def _read_graphs(owner: OwnerConfig, folder: Path, seed: int) -> list[KnowledgeGraph]:
    """One without the held-out triples that training gives away, and the whole."""
    valid, test = (folder / path if path else None for path in (owner.valid, owner.test))
    read = KnowledgeGraph.from_files(
        folder / owner.train, valid, test, header=owner.header, columns=owner.columns
    )
    graph, whole, notes = read, read, [*read.notes]
    shares = [0.0 if len(split) else HOLDOUT for split in (read.valid, read.test)]
    if any(shares):
        whole = hold_out_by_name(read, shares[0], shares[1], f"{owner.name} {seed}")
        valid_triples, test_triples = (
            not_given_away(each, whole) if share else each
            for each, share in zip((whole.valid, whole.test), shares, strict=True)
        )
        if len(whole.valid) and not len(valid_triples):
            valid_triples = whole.valid
            notes.append(
                "Training has the reverse of every validation triple, which flatters them."
            )
        graph = replace(whole, valid=valid_triples, test=test_triples)
        notes.append(
            f"{len(graph.valid) - len(read.valid):,} triples were held out for validation and "
            f"{len(graph.test) - len(read.test):,} for the test, in place of files of your own."
        )
        if dropped := len(read.triples) - len(graph.triples):
            notes.append(f"{dropped:,} more are not ranked, as training has their reverse.")
    notes += graph_warnings(graph)
    return [replace(graph, notes=[f"{owner.name}: {note}" for note in notes]), whole]


def _matching(setting: str, folder: Path) -> str | Path:
    keyword = setting.strip().lower()
    return keyword if keyword in (SAME_IDS, NONE) else folder / setting


def save_owner(owner: Owner, report: FederationReport, folder: Path) -> None:
    graph, model = owner.whole_graph, owner.model
    NamedModel(model, graph.entities, graph.relations).save(folder / "model.safetensors")
    unsplit = replace(graph, valid=graph.valid[:0], test=graph.test[:0])  # it knows them all
    write_facts(folder / "model.safetensors", facts_of(graph, unsplit))
    write_npz(folder / "embeddings.npz", pl.Series(graph.entities), scored_vectors(model).numpy())
    report.for_owner(owner.name).extended(checksums=of_outputs(folder)).save(folder)
