import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVR

from tests.helpers import probe_accuracy
from torch_geometric_fair.nn import MONETProjection, match_groups


def forest_accuracy(x, classes):
    return probe_accuracy(x, classes, ExtraTreesClassifier(40, min_samples_leaf=3, random_state=0))


def test_it_hides_what_a_projection_leaves_and_keeps_the_rest():
    x, other = torch.randn(1200, 5), torch.arange(1200) % 2
    group = (x[:, 0] * x[:, 1] > 0).long()
    x[:, 2] *= 1 + group
    x[:, 3] += 5 * other
    assert forest_accuracy(MONETProjection(metadata=group)(x), group) > 0.85
    matched = match_groups(x, group)
    assert 0.4 < forest_accuracy(matched, group) < 0.56
    assert probe_accuracy(matched, other) > 0.97


def test_it_leaves_no_mirror_for_a_probe_to_turn_round():
    x, group = torch.randn(400, 100), torch.arange(400) % 2
    assert probe_accuracy(MONETProjection(metadata=group)(x), group) < 0.35
    assert probe_accuracy(match_groups(x, group), group) == pytest.approx(0.5, abs=0.06)


def test_several_attributes_with_a_number():
    town, age = torch.arange(1500) % 3, torch.randn(1500)
    x = torch.randn(1500, 4) * 0.5
    x[:, 0] *= 1 + 3 * town
    x[:, 1] += age * (2 * torch.randint(2, (1500,)) - 1) * (age > 0) * 3
    matched = match_groups(x, [town, age])
    assert forest_accuracy(x, town) > 0.5 > 0.39 > forest_accuracy(matched, town)
    before, after = (cross_val_score(SVR(), z, age, cv=3).mean() for z in (x, matched))
    assert before > 0.4 > 0.03 > after


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(8, 120), st.integers(1, 5))
@pytest.mark.filterwarnings("ignore:.*too small to match", "ignore:.*too few people to check")
def test_awkward_input_stays_finite_and_repeats(seed, rows, channels):
    torch.manual_seed(seed)
    x = torch.cat([torch.randn(rows, channels).round(), torch.ones(rows, 1)], dim=1).double()
    group = torch.cat([torch.tensor([0, 0, 1, 1, 2]), torch.randint(-1, 2, (rows - 5,))])
    matched = match_groups(x, group, rounds=2, seed=seed)
    assert matched.isfinite().all()
    torch.testing.assert_close(matched[:, -1], x[:, -1])
    assert torch.equal(matched, match_groups(x, group, rounds=2, seed=seed))
