"""An epoch and filtered ranking on FB15k-237, against PyKEEN on the same threads and settings.

Usage: python -m benchmarks.kge_speed [THREADS]
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pykeen.models
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import NSSALoss
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from benchmarks import common, knowledge_graphs
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import kge

DIM, NEGATIVES, MARGIN, EPOCHS = 128, 32, 5.0, 5
# PyKEEN gets its fastest batch size. Its cost for a triple is constant, so for the slower models
# it is timed on a share of the triples, and scaled up.
BATCH_SIZES = (64, 256, 1024, 4096)
SHARES = {"TransE": 1.0, "TransH": 0.2, "TransD": 0.2, "TransR": 0.015}
OPTIONS = {
    "TransE": {"scoring_fct_norm": 1},
    "TransH": {"scoring_fct_norm": 1, "power_norm": False},
    "TransD": {"interaction_kwargs": {"p": 1, "power_norm": False}},
    "TransR": {"scoring_fct_norm": 1, "relation_dim": DIM},
}
RANKED_SHARE = 0.1

logging.getLogger("pykeen").setLevel(logging.ERROR)


def pykeen_epoch(
    graph: KnowledgeGraph, name: str, share: float, batch_size: int
) -> tuple[float, pykeen.models.Model]:
    triples = graph.train[torch.randperm(len(graph.train))[: int(share * len(graph.train))]]
    factory = CoreTriplesFactory(triples, graph.num_nodes, graph.num_relations)
    model = getattr(pykeen.models, name)(
        triples_factory=factory,
        embedding_dim=DIM,
        loss=NSSALoss(MARGIN),
        random_seed=0,
        **OPTIONS[name],
    )
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adagrad(model.parameters(), lr=0.025),
        negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES},
        automatic_memory_optimization=False,
    )
    seconds = common.seconds(
        lambda: loop.train(factory, 1, batch_size, use_tqdm=False, pin_memory=False)
    )
    return seconds / share, model


def our_epoch(graph: KnowledgeGraph, name: str, **options: int) -> tuple[float, kge.TransE]:
    """The mean over a whole fit, with its set-up, after another one has compiled the kernel."""
    for epochs in (1, EPOCHS):
        model = getattr(kge, name)(graph.num_nodes, graph.num_relations, DIM)
        module = KGEModule(model, "self_adversarial", margin=MARGIN)
        feed, trainer = (
            KGEDataModule(graph, NEGATIVES, **options),
            common.trainer(epochs, limit_val_batches=0),
        )
        seconds = common.seconds(partial(trainer.fit, module, feed))
    return seconds / EPOCHS, model


def pykeen_ranking(graph: KnowledgeGraph, model: pykeen.models.Model) -> float:
    def rank(count: int, batch_size: int) -> float:
        return common.seconds(
            lambda: RankBasedEvaluator().evaluate(
                model,
                graph.test[:count],
                batch_size,
                additional_filter_triples=[graph.triples],
                use_tqdm=False,
            )
        )

    fastest = min((1, 4, 32), key=lambda batch_size: rank(128, batch_size))
    return rank(int(RANKED_SHARE * len(graph.test)), fastest) / RANKED_SHARE


def command(threads: int) -> tuple[float, float]:
    """The seconds and the MRR of `pyg-fair kge` with its defaults, compilation included."""
    train, valid, test = knowledge_graphs.files("fb15k-237")
    with tempfile.TemporaryDirectory() as out:
        program = Path(sys.executable).with_name("pyg-fair")
        arguments = [
            program,
            "kge",
            train,
            "--valid",
            valid,
            "--test",
            test,
            "--out",
            out,
            "--threads",
            str(threads),
        ]
        environment = {**os.environ, "NUMBA_CACHE_DIR": out}
        seconds = common.seconds(
            lambda: subprocess.run(arguments, env=environment, check=True, capture_output=True)
        )
        return seconds, json.loads(Path(out, "report.json").read_text())["test"]["mrr"]


def main(threads: int) -> None:
    torch.set_num_threads(threads)
    graph, rows = knowledge_graphs.load("fb15k-237"), []
    for name, share in SHARES.items():
        sizes = [size for size in BATCH_SIZES if size <= share * len(graph.train) / 8]
        trials = {size: pykeen_epoch(graph, name, min(share / 4, 0.05), size)[0] for size in sizes}
        fastest = min(trials, key=trials.__getitem__)
        peer, peer_model = pykeen_epoch(graph, name, share, fastest)
        (own, model), (shared, _) = our_epoch(graph, name, group_size=1), our_epoch(graph, name)
        rows.append([f"{name} epoch", peer, own, shared])
        if name == "TransE":
            ranking = partial(rank_triples, model, graph.test, graph.triples)
            times = [common.seconds(ranking) for _ in range(3)]
            rows.append(["TransE ranking", pykeen_ranking(graph, peer_model), np.median(times)])
            seconds, mrr = command(threads)
            print(
                f"pyg-fair kge: MRR {mrr:.3f} in {seconds:.0f} s, {seconds / peer:.1f} peer epochs"
            )
    table = [
        [title, f"{peer:.0f} s", *(f"{t:.2f} s ({peer / t:.0f}×)" for t in ours)]
        for title, peer, *ours in rows
    ]
    common.print_table([f"Threads: {threads}", "PyKEEN", "Ours", "Ours, shared negatives"], table)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2)
