"""SIGKILL at planned points, checked against what the tap saw leave."""

import re
import signal
import time
from collections import Counter

import numpy as np
import pytest

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.network.link.messages import IdAnswer, IdQuery, News
from torch_geometric_fair.federated.network.state.progress import Progress
from torch_geometric_fair.federated.network.state.state_folder import StateFolder
from torch_geometric_fair.federated.protocol.messages import Batch, Gradient, SketchBits, Vectors
from torch_geometric_fair.federated.training.split import hold_out_by_name, not_given_away
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.privacy import Ledger

NETWORK = "federated.network"
# The place, the function, and how many of its calls are sure to come.
POINTS = [
    ("federated.exchanges.ppat:_RemoteClient", "update", 2),
    (f"{NETWORK}.state.archive:Archive", "save_sent", 2),
    (f"{NETWORK}.state.archive:Archive", "drop_models_before", 2),
    ("privacy.ledger:Ledger", "_insert", 1),  # inside the transaction
    ("privacy.ledger:Ledger", "release_once", 1),
    (f"{NETWORK}.state.archive:Archive", "save_model", 2),
    (f"{NETWORK}.state.state_folder:StateFolder", "put", 15),
    (f"{NETWORK}.state.state_folder:StateFolder", "log", 20),
    (f"{NETWORK}.tracker:Tracker", "meet", 2),
    (f"{NETWORK}.linking:Linking", "answer", 2),
    (f"{NETWORK}.linking:Linking", "_settle", 2),
    (f"{NETWORK}.peer", "train_alone", 1),
    ("federated.training.learner:Learner", "scored", 4),
    ("io.storage.staging", "_sync", 6),
    ("pipelines.federation.peer", "save_owner", 1),
    None,  # from outside, at a random time
]


def valid_mrr(victim, path):
    graph = KnowledgeGraph.from_files(victim.folder / "train.tsv")
    graph = hold_out_by_name(graph, 0.05, 0.05, f"{victim.name} 0")
    valid = not_given_away(graph.valid, graph)
    return rank_triples(NamedModel.load(path).model, valid, graph.triples).mrr


def charged(victim):
    charges = Ledger(victim.folder / f"{victim.name}-state" / "ledger.sqlite").charges()
    return sum((Counter({charge.kind: charge.number}) for charge in charges), Counter())


def distinct(victim, kind, field):
    return {(peer, getattr(message, field).tobytes()) for peer, message in victim.sent(kind)}


def check_the_books(victim, exchange):
    """Returns the validation MRR of the model that a restart would load."""
    state, ledger = StateFolder(victim.folder / f"{victim.name}-state"), charged(victim)
    assert sum(each.number for each in state.sent()) >= len(victim.frames)
    assert ledger["sketch"] >= len({bits for _, bits in distinct(victim, SketchBits, "bits")})
    assert ledger["vectors"] >= len({peer for peer, _ in victim.sent(Batch | Vectors)})
    if exchange == "procrustes":
        assert ledger["vectors"] >= len(distinct(victim, Vectors, "entities"))

    progress = Progress.load(state)
    told = [float(score) for score in re.findall(r"(?:kept \(|MRR )(0\.\d{4})", victim.output)]
    for _, news in victim.sent(News):
        assert progress.num_kept >= news.board[progress.run].improvements
    if progress is None or progress.score is None:
        assert not told
        return 0
    model = state.files_of(progress.run) / f"model-{progress.num_kept}.safetensors"
    score = valid_mrr(victim, model)
    assert score >= max(told, default=0) - 1e-4
    return score


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 203))]
)
def test_a_killed_peer_loses_nothing_and_carries_on(organise, seed):
    generator, point = np.random.default_rng(seed), POINTS[seed % len(POINTS)]
    exchange = "ppat" if point is POINTS[0] else ("ppat", "sketch", "procrustes")[seed % 3]
    victim, *others = organise(exchange, patience=30, own={"epochs": 10})
    crash = point and (
        *point[:2],
        int(generator.integers(point[2])) + 1,
        seed // len(POINTS) % 2 == 0,
    )
    for each in others:
        each.start()
    victim.start(crash=crash)
    if crash is None:
        victim.wait_to_say("Trained alone")
        time.sleep(generator.uniform(0, 0.5))
        victim.process.kill()
    victim.wait(-signal.SIGKILL)
    assert charged(victim)["votes"] >= 29 * len(victim.sent(Gradient))
    score = check_the_books(victim, exchange)

    victim.start()
    for each in (victim, *others):
        handshakes = each.wait().result["handshakes"]
        assert {h["peer"] for h in handshakes} == set(each.result["aligned"])
        assert [h["failure"] for h in handshakes if h["failure"]] == []
        assert charged(each)["votes"] == 29 * len(handshakes) * (exchange == "ppat")
        assert len({bits for _, bits in distinct(each, SketchBits, "bits")}) == (
            exchange == "sketch"
        )
        assert (
            len(distinct(each, IdQuery, "points")) == len(distinct(each, IdAnswer, "points")) == 2
        )
        assert set(each.result["membership"]) == set(each.result["aligned"])
    assert check_the_books(victim, exchange) >= score
    assert valid_mrr(victim, victim.folder / "out" / "model.safetensors") >= score
