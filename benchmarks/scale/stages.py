"""`embed` and `kge` on generated graphs of 100,000 and a million nodes, from files to report.

Usage: python -m benchmarks.scale.stages [embed | monet | deepwalk | kge] [NODES] [OPTIONS]
"""

import json
import pkgutil
import resource
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stdout
from multiprocessing import get_context
from pathlib import Path

from benchmarks import common
from benchmarks.scale.graphs import write_people, write_triples
from torch_geometric_fair.cli.main import main as pyg_fair

EMBED = "embed edges.csv --nodes nodes.csv --sensitive group --dim 64"
COMMANDS = {
    "embed": EMBED,
    "monet": f"{EMBED} --debias monet",
    "deepwalk": f"{EMBED} --model deepwalk",
    "kge": "kge triples.tsv",
}
STAGES = {
    "Reading": [
        "io.graphs.edge_list:read_edge_list",
        "metadata.node_table:read_node_table",
        "datasets.knowledge_graph:KnowledgeGraph.from_files",
    ],
    "Walks and counts": [
        "lightning.embedding.skip_gram_data_module:sample_walks",
        "lightning:GloVeDataModule.train_dataloader",
    ],
    "Training": [f"lightning:{name}Module.training_step" for name in ("GloVe", "SkipGram", "KGE")],
    "Removal": ["mixing.remove:Removal.__call__"],
    "Evaluation": [
        "audit.study:Auditor.study",
        "audit.study:Auditor.utility",
        "lightning:KGEModule.validation_step",
        "pipelines.knowledge_graph.job:rank_triples",
    ],
}


def clock(place: str, on_return) -> None:
    holder, name = place.rsplit(":" if "." not in place.partition(":")[2] else ".", 1)
    holder = pkgutil.resolve_name(f"torch_geometric_fair.{holder}")
    function = getattr(holder, name)

    def timed(*arguments, **options):
        start, result = time.perf_counter(), function(*arguments, **options)
        on_return(time.perf_counter() - start, arguments, result)
        return result

    setattr(holder, name, timed)


def measure(command: list[str]) -> dict:
    """Runs in a new process, whose peak memory is then that of the command."""
    stages, counts, estimates = Counter(), Counter(), []
    for stage, places in STAGES.items():

        def add(seconds, arguments, result, stage=stage):
            stages[stage] += seconds
            if stage == "Training":
                counts["epochs"] += arguments[2] == 0  # the first step of one

        for place in places:
            clock(place, add)
    checker = "knowledge_graph.training" if command[0] == "kge" else "embedding.memory"
    clock(f"pipelines.{checker}:check_memory", lambda *call: estimates.append(call[2]))
    with redirect_stdout(sys.stderr):
        total = common.seconds(lambda: pyg_fair([*command, "--out", "out"]))
    return {
        "stages": {**stages, "The rest": total - stages.total(), "All": total},
        "epoch": stages["Training"] / counts["epochs"],
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
        "estimate": estimates[0] / 1e9,
        "report": json.loads(Path("out/report.json").read_text()),
    }


def run(job: str, size: int, options: tuple[str, ...]) -> dict:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for work, argument in (
            (write_triples if job == "kge" else write_people, size),
            (measure, [*COMMANDS[job].split(), *options]),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                result = pool.submit(work, argument).result()
    return result


def quality(report: dict) -> str:
    if "test" in report:
        return f"MRR {report['test']['mrr']:.3f}"
    link, probe = report["utility"]["link_auc"]["value"], report["leakage"]["strongest_probe_auc"]
    return f"link AUC {link:.3f}, probe {probe:.3f}"


def main(job: str = "", size: str = "", *options: str) -> None:
    for each in [job] if job else COMMANDS:
        run(each, 2000, options)  # compiles, which would otherwise count against the smaller size
        results = {n: run(each, n, options) for n in ([int(size)] if size else [10**5, 10**6])}
        rows = [
            [
                f"{nodes:,}",
                *(f"{seconds:.0f} s" for seconds in result["stages"].values()),
                f"{result['epoch']:.2f} s",
                f"{result['peak']:.2f} GB ({result['estimate']:.2f})",
                quality(result["report"]),
            ]
            for nodes, result in results.items()
        ]
        stages = next(iter(results.values()))["stages"]
        common.print_table([each, *stages, "Epoch", "Peak (estimate)", "Quality"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
