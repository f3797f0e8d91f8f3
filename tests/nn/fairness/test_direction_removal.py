import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space

from torch_geometric_fair.nn import remove_direction


@given(st.integers(0, 1000))
def test_it_projects_onto_the_complement_of_the_difference_of_the_means(seed):
    generator = np.random.default_rng(seed)
    x, weights = generator.normal(size=(20, 5)), np.r_[0, 2, np.nan, generator.integers(-1, 4, 17)]
    marked = weights > 0
    gap = np.average(x[marked], 0, weights[marked]) - x[weights == 0].mean(axis=0)
    kept = null_space(gap[None])
    np.testing.assert_allclose(remove_direction(x, weights), x @ kept @ kept.T, atol=1e-12)


def test_it_needs_both_groups():
    with pytest.raises(ValueError, match="only one value"):
        remove_direction(torch.eye(3), torch.ones(3))
