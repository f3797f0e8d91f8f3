import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import one_hot
from torch_geometric_fair.metrics import metadata_leakage


def test_a_figure_worked_by_hand():
    embeddings = torch.tensor([[1.0, 2], [3, 4], [5, 6], [100, 100]])
    assert metadata_leakage(embeddings, [0, 0, 1, -1]) == pytest.approx(16 + 36 + 25 + 36)
    numbers = torch.tensor([2, 0, 1, torch.nan])
    assert metadata_leakage(embeddings, numbers) == pytest.approx(49 + 100)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_it_is_the_dense_formula(seed, classes):
    torch.manual_seed(seed)
    w, group, age = (
        torch.randn(20, 3).double(),
        torch.arange(20) % classes,
        torch.randint(90, (20,)),
    )
    m = torch.cat([one_hot(group), age[:, None]], dim=1)
    options = {"metadata": [group, age], "kind": [None, "continuous"]}
    assert metadata_leakage(w, **options) == pytest.approx(float((m.T @ w).square().sum()))
    relative = float((m.T @ w).norm() / m.norm() / w.norm())
    assert metadata_leakage(w.numpy(), **options, relative=True) == pytest.approx(relative)


@pytest.mark.parametrize(
    ("embeddings", "metadata", "message"),
    [
        (torch.ones(3, 2), [0, 1], "metadata has 2 rows"),
        (torch.tensor([[1.0], [torch.nan]]), [0, 1], "first in row 1"),
        (torch.ones(2, 2), ["a", "b"], "number the classes"),
        (torch.ones(2, 2), [[0, 1], [0, 1, 1]], "different lengths"),
        (torch.ones(2, 2), [1.0, torch.inf], "infinity"),
    ],
)
def test_bad_input_is_named(embeddings, metadata, message):
    with pytest.raises(ValueError, match=message):
        metadata_leakage(embeddings, metadata)
