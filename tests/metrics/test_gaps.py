import math

import fairlearn.metrics as fair
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.metrics import group_gaps

PEERS = {
    "statistical_parity": fair.demographic_parity_difference,
    "equal_opportunity": fair.equal_opportunity_difference,
    "equalized_odds": fair.equalized_odds_difference,
}


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(2, 3))
def test_gaps_equal_fairlearns(seed, groups, classes):
    generator = np.random.default_rng(seed)
    prediction, target = generator.integers(classes, size=(2, 300))
    group = generator.integers(-1, groups, size=300) * 7
    known, positives = group >= 0, [1] if classes == 2 else range(classes)
    expected = {
        name: max(
            peer(target[known] == c, prediction[known] == c, sensitive_features=group[known])
            for c in positives
        )
        for name, peer in PEERS.items()
    }
    assert group_gaps(prediction, target, group) == pytest.approx(expected)


def test_a_rate_that_only_one_group_has_is_no_gap_of_zero():
    gaps = group_gaps([1, 0, 1, 1], [1, 0, 0, -1], [0, 0, 1, 1])
    assert gaps["statistical_parity"] == 0.5
    assert math.isnan(gaps["equal_opportunity"])
    assert math.isnan(group_gaps([1, 0], [1, 0], [-1, -1])["statistical_parity"])


def test_scores_are_refused():
    with pytest.raises(ValueError, match="not scores"):
        group_gaps([0.3, 0.9], [0, 1], [0, 1])
