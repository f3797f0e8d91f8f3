import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from torch_geometric_fair.metrics.probes.chance import AucChance
from torch_geometric_fair.metrics.probes.targets import ClassTarget


@given(st.integers(0, 1000), st.integers(1, 8))
def test_the_auc_is_a_weighted_mean_of_each_cells(seed, num_strata):
    generator = np.random.default_rng(seed)
    y, scores = np.arange(150) % 3, generator.integers(9, size=(150, 3)).astype(float)
    target = ClassTarget(y, list("abc"), generator.permutation(150) % num_strata, 0.05, seed)
    aucs, weights = [], []
    for cell in np.unique(target.cells):
        is_b, column = (y == 1)[target.cells == cell], scores[target.cells == cell, 1]
        if 0 < is_b.sum() < len(is_b):
            aucs.append(roc_auc_score(is_b, column))
            weights.append(is_b.sum() * (~is_b).sum() / (len(is_b) + 1))
    assert target.aucs(scores)[1] == pytest.approx(np.average(aucs, weights=weights))


def test_the_variance_on_noise_is_twice_that_of_independent_scores():
    generator, y = np.random.default_rng(0), (np.arange(200) < 7).astype(int)
    target = ClassTarget(y, ["a", "b"], np.zeros_like(y), 0.05, 0)
    aucs = [target.aucs(generator.normal(size=(200, 1)))[0] for _ in range(1500)]
    assert 2 * np.var(aucs) == pytest.approx(target.chance.variance, rel=0.1)


@given(st.floats(0, 1), st.floats(1e-5, 0.1), st.floats(1e-5, 0.05))
def test_an_interval_leaves_out_chance_exactly_when_the_score_is_over_the_level(
    auc, variance, rate
):
    chance = AucChance(variance, rate)
    estimate = chance.estimate(auc)
    assert 0 <= estimate.low <= auc <= estimate.high <= 1
    if abs(auc - chance.level) > 1e-9:
        assert (estimate.low > 0.5) == (auc > chance.level)
    if abs(1 - auc - chance.level) > 1e-9:
        assert (estimate.high < 0.5) == (1 - auc > chance.level)
    assert estimate.low <= 0.5 or chance.level < 1
