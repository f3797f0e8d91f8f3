from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

from torch_geometric_fair import removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.metrics.link_prediction import link_auc
from torch_geometric_fair.mixing import assignment, provable
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.mixing.secret import Secret


class OtherLastDraw(Secret):
    """The same throw-away draws, and so the same positions."""

    def __init__(self, number):
        super().__init__(0)
        self._last = Secret(number)

    def order(self, purpose, size):
        return (self._last if purpose == "last draw" else super()).order(purpose, size)


def labelling(z, classes):
    return tuple(np.asarray(classes)[np.lexsort(np.asarray(z).T)].tolist())


def assert_uniform(counts, classes):
    assert counts.keys() == set(permutations(classes.tolist()))
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_given_the_positions_every_labelling_is_equally_likely(monkeypatch):
    monkeypatch.setattr(provable, "_MOST_DRAWS", 2)
    classes = np.array([0, 0, 1, 1, 2])
    x = np.random.default_rng(0).normal(size=(5, 2)).astype(np.float32) + 3 * classes[:, None]
    results = [
        provable.dealt_out(provable.Wishes(x, classes), classes, OtherLastDraw(number))
        for number in range(1, 901)
    ]
    assert len({np.sort(z, axis=0).tobytes() for z in results}) == 1
    assert_uniform(Counter(labelling(z, classes) for z in results), classes)


def test_the_public_remover_draws_each_labelling_equally_often(monkeypatch):
    monkeypatch.setattr(provable, "_MOST_DRAWS", 1)
    x, classes = torch.tensor([[0.0], [1], [10], [12]]), torch.tensor([0, 0, 1, 1])
    results = [removal.Provable(seed=seed).fit_transform(x, classes) for seed in range(300)]
    assert_uniform(Counter(labelling(z, classes) for z in results), classes)


def test_the_order_depends_on_the_private_input():
    x = np.arange(9.0)
    orders = [Secret(0, each).order("last draw", 50).tolist() for each in (x, x, x + (x == 4))]
    assert orders[0] == orders[1] != orders[2]


@given(st.integers(0, 99), st.integers(1, 700), st.integers(1, 4))
def test_the_assignment_is_one_to_one_within_each_class(seed, rows, count):
    generator = np.random.default_rng(seed)
    x, positions = generator.normal(size=(2, rows, 3)).round().astype(np.float32)
    classes = generator.integers(count, size=rows)
    dealt = generator.permutation(classes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assignment, "_ROUGH_BLOCK", 200)
        taken = assignment.assign(x, classes, positions, dealt, False)
    assert sorted(taken) == list(range(rows))
    assert (dealt[taken] == classes).all()


def test_one_block_is_assigned_as_well_as_can_be():
    x, positions = np.random.default_rng(0).normal(size=(2, 80, 3))
    costs, classes = cdist(x, positions, "sqeuclidean"), np.zeros(80, int)
    taken = assignment.assign(x, classes, positions, classes, True)
    assert costs[range(80), taken].sum() == pytest.approx(costs[linear_sum_assignment(costs)].sum())


@given(st.integers(0, 99), st.sampled_from([1, 3, 150]), st.sampled_from([1e-12, 1.0, 1e9]))
def test_prices_change_no_best_assignment(seed, distinct, scale):
    generator = np.random.default_rng(seed)
    people, places = generator.standard_t(2, (2, distinct, 3))[:, np.arange(150) % distinct]
    costs = (scale * cdist(people, places, "sqeuclidean")).astype(np.float32)
    found, best = (linear_sum_assignment(each) for each in (assignment._with_prices(costs), costs))
    assert costs[found].sum() <= costs[best].sum() * (1 + 1e-4)


def test_several_attributes_and_a_number_go_and_the_rest_stays():
    town, gender, age = torch.arange(1500) % 3, torch.arange(1500) % 2, torch.rand(1500)
    x = torch.randn(1500, 4) * torch.tensor([1, 1, 1, 4])
    x[:, :3] += 4 * torch.stack([town, gender ^ (town == 1), (age > 0.5)], dim=1)
    clean = removal.Provable().fit_transform(x, [town, gender, age])
    metadata = [town, gender ^ (town == 1), age]
    assert audit_embeddings(x, metadata).strongest_probe_auc > 0.95
    assert audit_embeddings(clean, metadata).passes(0.6)
    assert np.corrcoef(x[:, 3], clean[:, 3])[0, 1] > 0.85


def test_classes_in_spaces_of_their_own_are_overlaid():
    """Each of six classes is a ring of friends in its own plane."""
    classes, place = np.divmod(np.arange(600), 100)
    x = np.zeros((600, 6, 2), np.float32)
    x[range(600), classes] = np.stack([f(place * np.pi / 50) for f in (np.cos, np.sin)], axis=1)
    x, attributes = torch.from_numpy(x).flatten(1), as_attributes(classes)
    known, held = (np.stack([np.arange(600), 100 * classes + (place + d) % 100]) for d in (1, 3))
    aucs = [
        link_auc(Removal(True)(x, attributes, None, e)[0].numpy(), held, known, [classes * 1.0], 0)
        for e in (None, known)
    ]
    assert aucs[1][0].value > max(0.9, aucs[0][0].value + 0.1)
