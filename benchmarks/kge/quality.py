"""Filtered test MRR of ``kge`` with default settings, and the time of ``predict``.

Usage: python -m benchmarks.kge.quality [GRAPH:MODEL:SEEDS ...]
"""

import sys
import time

import polars as pl

from benchmarks import common, knowledge_graphs
from benchmarks.kge import job
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.knowledge_graph.names import as_names

CASES = ["codex-s:complex:3", "wn18rr:complex:3", "wn18rr:rotate:3", "fb15k-237:complex:3"]


def asking(name: str, out) -> str:
    """Both sides of 5,000 test triples. Loading the model and its facts counts against us."""
    graph, model = knowledge_graphs.load(name), NamedModel.load(out / "model.safetensors").model
    names = as_names(graph.test[:5000], graph)
    queries = pl.concat([names.with_columns(pl.lit("?").alias(end)) for end in ("head", "tail")])
    queries.write_csv(out / "queries.tsv", separator="\t")
    for _ in range(2):  # the first round compiles
        start = time.process_time()
        rank_triples(model, graph.test[:5000], graph.triples)
        ranking = time.process_time() - start
        asked = job.run("predict", out, "--queries", out / "queries.tsv", out=out / "answers")
    return f"{len(queries):,} queries: predict {asked['seconds']:.1f} s, ranking {ranking:.1f} s"


def main(cases: list[str]) -> None:
    for name, model, seeds in (case.split(":") for case in cases):
        out, reports = job.FOLDER / f"{name}-{model}", []
        for seed in range(int(seeds)):
            arguments = *job.splits(name), "--model", model, "--seed", seed
            reports.append(job.run("kge", *arguments, out=out))
            print(name, model, seed, reports[-1]["valid"], reports[-1]["test"], flush=True)
        mrr = common.spread(report["test"]["mrr"] for report in reports)
        seconds = common.spread((report["seconds"] for report in reports), 0)
        print(f"{name}, {model}: MRR {mrr} in {seconds} s. {asking(name, out)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
