import os
import zlib
from collections.abc import Callable
from os import PathLike
from typing import Literal

import torch
from torch_geometric.nn.kge import KGEModel

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated.protocol.alignment import Link
from torch_geometric_fair.federated.protocol.messages import Disclosure
from torch_geometric_fair.federated.results.membership import membership_auc
from torch_geometric_fair.lightning import KGEModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metrics.intervals import Estimate
from torch_geometric_fair.nn.kge import TransE
from torch_geometric_fair.nn.kge.candidate_scores import without_sketches
from torch_geometric_fair.nn.kge.descriptions import describe, description_of
from torch_geometric_fair.privacy import Ledger
from torch_geometric_fair.privacy.noise import Noise
from torch_geometric_fair.settings.kge import OWNER_DELTA, OWNER_DIM, OWNER_EPOCHS
from torch_geometric_fair.utils.checks import check_at_least
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.names import check_owner_name


def default_training(model: KGEModel) -> KGEModule:
    return KGEModule(model, margin=describe(model).federation_margin())


class Owner:
    """A party to a :class:`Federation`: a graph that it keeps, a model and a ledger.

    After a run, ``model`` is the best model that the owner has had, by validation MRR.
    ``is_untrained`` says that it was given as a class and has not been trained yet, and
    ``last_sent`` holds what :meth:`membership_test` attacks.

    Args:
        name: Letters, digits, ``_`` and ``-``.
        graph: It needs validation triples, which decide what is kept.
        model: A subclass of ``KGEModel``, or a model of which a copy is trained. Prefer a class:
            its aligned rows then start where the peers' do, and our translation models get the L2
            norm, which a rotation leaves alone.
        dim: The channels of a model that is given as a class.
        epsilon: The budget over all peers and runs. A sketch spends all of it, and PPAT's votes
            stop at it. It does not limit or cover vectors that the owner sends.
        delta: The δ of the votes.
        ledger: The ledger's file, which an owner needs to send a sketch or to cast votes.
            ``False`` does without one: each new object then spends the whole budget again, and
            the report claims nothing across runs.
        sends: ``False`` makes an owner that only receives: it sends no vectors and no sketch.
        epochs: The most epochs of training alone, before any exchange; 0 for a trained model.
        training: Makes the :class:`KGEModule` that trains a model, for other settings than ours.
        device: Where it trains.
        seed: The seed of training, and never of privacy noise. Give all owners the same.
        noise: For tests only: a function that returns that many random bytes.
    """

    def __init__(
        self,
        name: str,
        graph: KnowledgeGraph,
        model: KGEModel | type[KGEModel] = TransE,
        *,
        dim: int = OWNER_DIM,
        epsilon: float | None = None,
        delta: float = OWNER_DELTA,
        ledger: str | PathLike[str] | Literal[False] | None = None,
        sends: bool = True,
        epochs: int = OWNER_EPOCHS,
        training: Callable[[KGEModel], KGEModule] = default_training,
        device: str = "cpu",
        seed: int = 0,
        noise: Noise = os.urandom,
    ) -> None:
        check_owner_name(name)
        check_at_least(0, epochs=epochs, seed=seed)
        if not (isinstance(ledger, str | PathLike) or ledger is None or ledger is False):
            raise InputError(f"ledger must be a path or False, got {ledger!r}")
        if not isinstance(graph, KnowledgeGraph):
            raise InputError(f"graph must be a KnowledgeGraph, got {type(graph).__name__}")
        if len(graph.valid) == 0:
            raise InputError(f"{name} has no validation triples; KnowledgeGraph.split makes some")
        self.is_untrained = isinstance(model, type) and issubclass(model, KGEModel)
        if self.is_untrained:
            check_at_least(1, dim=dim, epochs=epochs)
            model = _built(model, graph, dim, f"{name} {seed}")
        sizes = graph.num_nodes, graph.num_relations
        if not isinstance(model, KGEModel) or (model.num_nodes, model.num_relations) != sizes:
            raise InputError(
                f"{name} needs a KGEModel with {sizes[0]} entities and {sizes[1]} relations"
            )
        self.name = name
        self.graph = graph
        self.whole_graph = graph  # may have more held-out triples, which are true but not ranked
        self.model = model
        self.waives_ledger = ledger is False
        self.ledger = Ledger(
            None if ledger is False else ledger, epsilon=epsilon, delta=delta, owner=name
        )
        self.sends = sends
        self.epochs = epochs
        self.training = training
        self.fitter = Fitter(device=device)
        self.seed = seed
        self.noise = noise
        self.last_sent: dict[str, tuple[Link, Disclosure]] = {}

    def membership_test(self) -> dict[str, Estimate | None]:
        """How well each peer could tell this owner's training triples from its held-out ones.

        It attacks the last vectors or sketch that the peer was sent, and gives the AUC's ``value``,
        ``low`` and ``high``; ``None`` if there are too few triples among the aligned entities. A
        better attack may exist, so 0.5 proves nothing.
        """
        return {peer: membership_auc(self.graph, *sent) for peer, sent in self.last_sent.items()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.graph}, {self.model})"


def plain_model(owner: Owner) -> KGEModel:
    """The owner's model without the sketches that it has received."""
    return without_sketches(owner.model)[0]


def _built(kind: type[KGEModel], graph: KnowledgeGraph, dim: int, seed: str) -> KGEModel:
    arguments = description_of(kind).federation_arguments
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(zlib.crc32(seed.encode()))
        return kind(graph.num_nodes, graph.num_relations, dim, **arguments)
