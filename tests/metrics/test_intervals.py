import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from torch_geometric_fair.metrics.intervals import auc_with_influence, share_interval, z_score


@given(st.integers(0, 1000), st.integers(2, 50))
def test_auc_equals_scikit_learns_with_ties(seed, levels):
    scores, positive = np.random.default_rng(seed).integers(levels, size=40), np.arange(40) < 11
    assert auc_with_influence(scores, positive)[0] == pytest.approx(roc_auc_score(positive, scores))


def test_the_auc_interval_covers_the_truth_95_times_in_100():
    generator, positive, covered = np.random.default_rng(0), np.arange(200) < 50, 0
    for _ in range(1000):
        auc, influence = auc_with_influence(generator.normal(size=200) + positive, positive)
        interval = share_interval(auc, np.square(influence).sum(), 50, z_score())
        covered += interval.low <= norm.cdf(0.5**0.5) <= interval.high
    assert 925 <= covered <= 970


@pytest.mark.parametrize("hits", [0, 7, 30])
def test_a_plain_share_gets_wilsons_interval(hits):
    interval = share_interval(hits / 30, hits * (30 - hits) / 30**3, 30, z_score())
    expected = binomtest(hits, 30).proportion_ci(method="wilson")
    assert (interval.low, interval.high) == pytest.approx(expected)
