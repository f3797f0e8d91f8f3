"""The statistic against dense mathematics and autograd."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.nn.fairness import dependence
from torch_geometric_fair.nn.fairness.dependence import Dependence


def u_centred(matrix):
    n, off = len(matrix), 1 - torch.eye(len(matrix))
    matrix = matrix * off
    sums = matrix.sum(dim=0)
    return off * (matrix - (sums + sums[:, None]) / (n - 2) + sums.sum() / (n - 1) / (n - 2))


def dense_scores(x, columns):
    x = x - x.mean(dim=0)
    distances = (x[:, None] - x).square().mean(dim=2) / 2
    near = distances.detach().sort().values[:, 1:13].mean(dim=1)
    linear, kernels = u_centred(x @ x.T), []
    for scale in (1.0, 4.0, 2 / (near * near[:, None]).sqrt()):
        kernel = u_centred((-scale * distances).exp())
        kernels.append(kernel - linear * ((kernel * linear).sum() / linear.square().sum()).detach())
    labels = torch.stack([u_centred(column * column[:, None]) for column in columns.T])
    return torch.stack(
        [(k * labels).sum(dim=(1, 2)) / (2**0.5 * k.detach().norm()) for k in (linear, *kernels)]
    )


def standardised(columns):
    return (columns - columns.mean(dim=0)) / columns.std(dim=0, correction=0)


@given(st.integers(0, 1000), st.integers(50, 150), st.integers(1, 6))
def test_scores_and_gradient_are_those_of_the_dense_formula(monkeypatch, seed, rows, channels):
    monkeypatch.setattr(dependence, "_PAIRS_AT_ONCE", 1)  # so that there are several parts
    torch.manual_seed(seed)
    columns = standardised(torch.rand(rows, 3).double() ** 3)
    x = (torch.randn(rows, channels) * (1 + 0.3 * columns[:, :1])).requires_grad_()
    found, expected = Dependence(x, columns), dense_scores(x, columns)
    torch.testing.assert_close(found.scores, expected, atol=1e-4, rtol=1e-4)

    weights = torch.randn(4, 3).double()
    weights[0].abs_()  # a negative one there acts on the means alone
    (slope,) = torch.autograd.grad((weights * expected).sum(), x)
    assert (found.gradient(weights) - slope).norm() < 1e-3 * slope.norm()


@pytest.mark.parametrize("channels", [4, 1024])
def test_independent_rows_score_as_a_standard_normal(channels):
    scores = Dependence(torch.randn(300, channels), standardised(torch.randn(300, 400))).scores
    assert scores.mean(dim=1).abs().max() < 0.25
    assert scores.std(dim=1).median() == pytest.approx(1, abs=0.2)
    assert scores.std(dim=1).max() < 1.25
