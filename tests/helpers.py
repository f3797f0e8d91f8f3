"""Graphs, trainers and independent answers that several test files use."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from torch_geometric.data import Data, HeteroData

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.pipelines.demo_data import people_triples

ROOT = Path(__file__).parent.parent
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def planted_graph(num_nodes=120, seed=0):
    """Links follow ``group`` and, independently of it, ``y``. The features hint at both."""
    generator = torch.Generator().manual_seed(seed)
    group, y = torch.arange(num_nodes) % 2, torch.arange(num_nodes) // 2 % 3
    odds = (1 + 5 * (group[:, None] == group)) * (1 + 9 * (y[:, None] == y))
    linked = (
        torch.rand(odds.shape, generator=generator) < odds * 12 * num_nodes / odds.sum()
    ).triu(1)
    x = torch.randn(num_nodes, 8, generator=generator)
    x[:, 0] += 2 * group
    x[torch.arange(num_nodes), 1 + y] += 2
    return Data(x=x, edge_index=(linked | linked.T).nonzero().T.contiguous(), group=group, y=y)


def hetero_graph():
    people, data = planted_graph(), HeteroData()
    data["user"].update({key: people[key] for key in ("x", "y", "group")})
    data["item"].x = torch.randn(20, 8)
    data["user", "knows", "user"].edge_index = people.edge_index
    likes = torch.stack([torch.arange(120), torch.arange(120) % 20])
    data["user", "likes", "item"].edge_index = likes
    data["item", "liked_by", "user"].edge_index = likes.flip(0)
    return data


def with_masks(store):
    part = torch.arange(len(store.y)) // 6 % 4
    store.train_mask, store.val_mask, store.test_mask = part < 2, part == 2, part == 3
    return store


def people_graph(num_people=150):
    """The demo's knowledge graph, split."""
    names = people_triples(0, num_people)
    entities = sorted({name for head, _, tail in names for name in (head, tail)})
    whole = KnowledgeGraph(entities, sorted({name for _, name, _ in names}), [[0, 0, 0]])
    return KnowledgeGraph(entities, whole.relations, whole.encode(names)).split(0.1, 0.1)


def randomised(model, std=0.3):
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=std)
    return model


def trainer(epochs=1, **options):
    quiet = {
        "accelerator": "cpu",
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
    }
    return pl.Trainer(max_epochs=epochs, **{**quiet, **options})


def dense_projector(columns, strength=1.0):
    """I − λ M M⁺, with n × n entries."""
    columns = columns.double()
    identity = torch.eye(len(columns), dtype=torch.float64)
    return identity - strength * columns @ torch.linalg.pinv(columns, rtol=1e-7)


def one_hot(classes):
    return torch.nn.functional.one_hot(classes).double()


def relative_leakage(embeddings, columns):
    embeddings, columns = embeddings.detach().double(), columns.double()
    return float((columns.T @ embeddings).norm() / (columns.norm() * embeddings.norm()))


def probe_accuracy(embeddings, classes, model=None):
    x = scale(np.asarray(torch.as_tensor(embeddings).detach().double()))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_score(
        LogisticRegression() if model is None else model, x, np.asarray(classes), cv=folds
    ).mean()


def run_python(*arguments, cwd, nodes=1):
    """Runs a script in a process for each of DDP's nodes, and returns what the first printed."""
    paths = [str(ROOT), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    # Left to itself, the first process would listen for the others on every interface.
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    store = torch.distributed.TCPStore(
        host, port, is_master=True, master_listen_fd=listener.detach(), use_libuv=False
    )
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(ROOT / path) for path in paths),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "MASTER_ADDR": host,
        "MASTER_PORT": str(store.port),
        "USE_LIBUV": "0",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
    }

    def run(rank):
        command, own = [sys.executable, *map(str, arguments)], {"NODE_RANK": str(rank)}
        return subprocess.run(
            command, cwd=cwd, env=environment | own, capture_output=True, text=True, timeout=400
        )

    with ThreadPoolExecutor(nodes) as pool:
        results = list(pool.map(run, range(nodes)))
    for done in results:
        assert done.returncode == 0, done.stdout + done.stderr
    return results[0].stdout
