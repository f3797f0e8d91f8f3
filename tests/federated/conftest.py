from itertools import combinations

import numpy as np
import pytest

from tests.helpers import people_graph
from torch_geometric_fair.federated import Alignment, Federation, Owner, split_among_owners

NAMES = ("ann", "bo", "cy")


def aligned(names, entities="same-ids", relations="same-ids"):
    return [Alignment(*pair, entities, relations) for pair in combinations(names, 2)]


@pytest.fixture(scope="session")
def graphs():
    """Each owner knows about half of the facts, and tests itself on some that its peers hold."""
    whole = people_graph(300)
    whole = type(whole)(whole.entities, whole.relations, whole.triples)
    parts = split_among_owners(whole, 3, overlap=0.25)
    return {name: part.split(0.15, 0.15) for name, part in zip(NAMES, parts, strict=True)}


@pytest.fixture(scope="session")
def trained(graphs):
    owners = [Owner(name, graph, dim=16, epochs=100) for name, graph in graphs.items()]
    Federation(owners, aligned(NAMES), "ppat", allow_unprotected=True).train_alone()
    return {owner.name: owner.model for owner in owners}


@pytest.fixture
def owner(graphs, trained):
    """Makes an owner that has trained alone."""

    def make(name, **options):
        noise = np.random.default_rng(NAMES.index(name)).bytes
        options = {"epochs": 0, "noise": noise, "ledger": False} | options
        return Owner(name, graphs[name], trained[name], **options)

    return make


@pytest.fixture
def federation():
    def make(owners, exchange, max_rounds=1, **aligning):
        alignments = aligned([each.name for each in owners], **aligning)
        return Federation(
            owners, alignments, exchange, allow_unprotected=True, max_rounds=max_rounds
        )

    return make
