import math

import numpy as np
import pytest
from dp_accounting.pld import common, privacy_loss_distribution
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.privacy import calibrate_vote_lambda, moments_epsilon, tight_epsilon
from torch_geometric_fair.privacy.accountant import compose, vote_moments
from torch_geometric_fair.privacy.noise import upset_probability

PAPER = {"votes": 29, "vote_lambda": 0.05, "delta": 1e-5}
lambdas = st.sampled_from([0.005, 0.02, 0.05, 0.25, 1.0])
deltas = st.sampled_from([1e-3, 1e-5, 1e-8])


def by_dp_accounting(counts, delta, interval=1e-3):
    total = privacy_loss_distribution.identity(interval)
    for epsilon, count in counts.items():
        one = privacy_loss_distribution.from_privacy_parameters(
            common.DifferentialPrivacyParameters(epsilon, 0), interval
        )
        total = total.compose(one.self_compose(count))
    return total.get_epsilon_for_delta(delta)


def test_the_papers_votes():
    assert moments_epsilon(**PAPER) == pytest.approx(2.729, abs=5e-4)
    assert tight_epsilon(**PAPER) == pytest.approx(2.062, abs=5e-4)


@given(st.dictionaries(lambdas, st.integers(1, 60), min_size=1, max_size=3), deltas)
def test_composition_agrees_with_dp_accounting(votes, delta):
    counts = {2 * vote_lambda: count for vote_lambda, count in votes.items()}
    # It rounds a loss up to its grid, by at most one step for each vote.
    slack = 1e-3 * sum(counts.values())
    assert -1e-4 < by_dp_accounting(counts, delta) - compose(counts, delta) < slack + 1e-4


def test_many_kinds_of_vote_are_rounded_up_and_not_down():
    counts = {k / 64: 40 for k in range(1, 8)}
    exact = by_dp_accounting(counts, 1e-5, interval=1 / 64)
    assert exact - 1e-6 <= compose(counts, 1e-5) < exact + 0.02


@given(st.integers(0, 500), lambdas, deltas)
def test_the_tight_figure_is_the_least(votes, vote_lambda, delta):
    settings = {"votes": votes, "vote_lambda": vote_lambda, "delta": delta}
    assert tight_epsilon(**settings) <= min(moments_epsilon(**settings), 2 * vote_lambda * votes)


@given(st.floats(0.05, 20), st.integers(1, 300), deltas)
def test_calibration_spends_the_target_and_no_more(epsilon, votes, delta):
    vote_lambda = calibrate_vote_lambda(epsilon=epsilon, votes=votes, delta=delta)
    assert (
        epsilon - 1e-6 < tight_epsilon(votes=votes, vote_lambda=vote_lambda, delta=delta) <= epsilon
    )


@given(st.integers(0, 200), lambdas)
def test_the_moments_bound_holds_for_the_true_distributions(gap, vote_lambda):
    def label_chances(lead):
        upset = float(upset_probability(np.array(lead), vote_lambda))
        return np.log([upset, 1 - upset] if lead >= 0 else [1 - upset, upset])

    orders, here = np.arange(1, 33), label_chances(gap)
    for neighbour in (gap - 2, gap + 2):
        terms = here + orders[:, None] * (here - label_chances(neighbour))
        true = np.logaddexp.reduce(terms, axis=1)
        assert (true <= vote_moments(gap, vote_lambda)[:32] + 1e-12).all()


def test_consensus_lowers_the_moments_only_where_the_bound_is_valid():
    assert moments_epsilon(**PAPER, gaps=[0] * 29) == moments_epsilon(**PAPER)
    assert moments_epsilon(**PAPER, gaps=[200] * 29) < 1


@pytest.mark.parametrize(
    "bad", [{"votes": -1}, {"vote_lambda": math.inf}, {"delta": 0}, {"delta": 1}, {"gaps": [4]}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        moments_epsilon(**{**PAPER, **bad})
