import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from torch_geometric_fair.audit.decisions.boosting import as_ensemble, fit_ensemble
from torch_geometric_fair.nn.fairness.tree_classifier import Ensemble
from torch_geometric_fair.utils.errors import InputError


def table(classes, seed=0, rows=300):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(rows, 4)).round(1).astype(np.float32)
    return x, np.array(classes)[(3 * x[:, 0] * x[:, 1]).astype(int) % len(classes)]


@settings(max_examples=6)
@given(st.sampled_from([(0, 1), (1, 3), (0, 1, 2, 3), (0, 2, 3)]), st.integers(0, 99))
def test_the_stored_trees_predict_as_scikit_learns(classes, seed):
    model = HistGradientBoostingClassifier(max_iter=8).fit(*table(classes, seed))
    x, _ = table(classes, seed + 1)
    found = softmax(as_ensemble(model, 4, 8).logits(x), axis=1)
    np.testing.assert_allclose(found[:, classes], model.predict_proba(x), atol=1e-9)


def test_held_out_probabilities_know_nothing_of_their_own_label():
    x, _ = table((0, 1))
    y = np.random.default_rng(1).integers(2, size=len(x))
    y[0] = 2  # a class of one
    _, held_out = fit_ensemble(x, y, 4, False, 0)
    assert 0.4 < (held_out.argmax(axis=1) == y).mean() < 0.6


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("links", (0, 0), 4), ("links", (0, 2), 0), ("links", (0, 1), 10**6), ("roots", (0, 1), -1)],
)
def test_trees_that_would_loop_or_leave_their_arrays_are_refused(name, place, value):
    model = HistGradientBoostingClassifier(max_iter=2).fit(*table((0, 1)))
    tensors = as_ensemble(model, 2, 2).tensors("")
    tensors[name][place] = torch.tensor(value)
    with pytest.raises(InputError, match="do not fit"):
        Ensemble.of(tensors, "")
