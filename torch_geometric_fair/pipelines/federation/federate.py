"""From a config and the owners' files to a model and a report for each owner."""

from pathlib import Path

from torch_geometric_fair.federated import Federation, FederationReport
from torch_geometric_fair.io.storage.manifest import OF_AN_OWNER
from torch_geometric_fair.io.storage.results import ResultGuard
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.pipelines.federation.budget import Books
from torch_geometric_fair.pipelines.federation.config import FederationConfig, read_config
from torch_geometric_fair.pipelines.federation.owner_files import (
    read_alignment,
    read_owner,
    save_owner,
)
from torch_geometric_fair.settings.jobs import Training


def federate(
    config_path: Path,
    out: Path,
    guard: ResultGuard,
    seed: int,
    running: Training,
    keeps_ledgers: bool = True,
) -> FederationReport:
    config, folder, owners = read_config(config_path, FederationConfig), config_path.parent, []
    guard.expect(
        [folder / name for each in config.owners for name in each.files()]
        + [folder / name for each in config.alignments for name in each.files()],
        [f"{each.name}/{name}" for each in config.owners for name in OF_AN_OWNER],
    )
    books = [Books.of(each, folder, out) for each in config.owners]
    for each in books:
        owners.append(
            read_owner(
                each.owner, folder, each.open() if keeps_ledgers else None, seed, running.device
            )
        )
        owners[-1].graph.notes += each.notes()
    federation = Federation(
        owners,
        [read_alignment(each, folder) for each in config.alignments],
        config.chosen_exchange(config.delta),
        allow_unprotected=config.allow_unprotected,
        max_rounds=config.max_rounds,
        min_improvement=config.min_improvement,
    )
    report = federation.run(running.progress)
    with staged(out, guard) as stage:
        for owner in owners:
            save_owner(owner, report, stage / owner.name)
        report.save(stage)
    return report
