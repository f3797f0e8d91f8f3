"""Every job, on small generated data."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch_geometric_fair.inputs.request import Request
from torch_geometric_fair.io.storage.results import ResultGuard
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.pipelines import demo_data
from torch_geometric_fair.pipelines.federation.federate import federate
from torch_geometric_fair.pipelines.result import write_result
from torch_geometric_fair.pipelines.running import computed
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.jobs import Training


def demos(
    guard: ResultGuard, seed: int, running: Training, say: Callable[[str], object]
) -> Iterator[tuple[Report, Path]]:
    """Each job's report and folder."""
    out = guard.out

    def made_up(folder: Path, write: Callable[[Path, int], object]) -> Path:
        with staged(folder / "input", guard) as stage:
            write(stage, seed)
        return folder / "input"

    def run(job: str, folder: Path, **given: Any) -> tuple[Report, Path]:
        request = Request.of(job, given | vars(running) | {"seed": seed})
        with computed(request, *request.read()) as result:
            write_result(result, folder, guard)
        return result.report, folder

    say("TransE on a generated knowledge graph of people:")
    files = made_up(out / "kge", demo_data.write_people)
    yield run("kge", out / "kge", train=files / "people.tsv", dim=32)

    say("\nThe removal on those people's vectors, which reveal their gender through their work:")
    table = {"nodes": files / "people.csv", "sensitive": ["gender"], "task": ["lives_in"]}
    yield run("filter", out / "filter", embeddings=out / "kge/embeddings.npz", **table)

    say("\nThree owners of such graphs, who exchange private sketches:")
    config = made_up(folder := out / "federate", demo_data.write_federation) / "federation.toml"
    # Each run makes up new data, to which an earlier run's sketches would not belong.
    yield federate(config, folder, guard, seed, running, keeps_ledgers=False), folder

    say("\nFilms for generated users, chosen without their gender:")
    files = made_up(folder := out / "recommend", demo_data.write_ratings)
    table = {"nodes": files / "users.csv", "sensitive": ["gender"], "bipartite": True}
    yield run("recommend", folder, edges=files / "ratings.csv", dim=16, **table)

    say("\nLoans for generated people, after past decisions that favoured one group:")
    files = made_up(folder := out / "classify", demo_data.write_loans)
    table = {"nodes": files / "nodes.csv", "sensitive": ["group"], "label": "approved"}
    yield run("classify", folder, edges=files / "edges.csv", epochs=50, **table)

    say("\nEmbeddings of a generated social graph, in which friends tend to share a group:")
    files = made_up(out, demo_data.write_social_graph)
    table = {"nodes": files / "nodes.csv", "sensitive": ["group"]}
    yield run("embed", out, edges=files / "edges.csv", dim=16, **table)
