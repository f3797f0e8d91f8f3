"""The probes that learn from every known row, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import NearestNeighbors

from torch_geometric_fair.metrics.probes import all_rows
from torch_geometric_fair.metrics.probes.views import exact_view
from torch_geometric_fair.utils.pairs import as_pairs

X = np.random.default_rng(0).normal(size=(1500, 4)).astype(np.float32)
Y, FOLDS = (X[:, :1] * X[:, 1:2] + X[:, 2:3] > 0.5).astype(np.float32), np.arange(1500) % 10


@pytest.mark.parametrize(("name", "k"), all_rows.NEIGHBOURS.items())
def test_a_row_is_voted_on_by_its_nearest_others(name, k):
    nearest = NearestNeighbors(n_neighbors=k).fit(X).kneighbors(return_distance=False)
    votes = all_rows.neighbour_votes(X, Y, as_pairs([range(200)] * 2, (200, 1500)))[name]
    assert np.isclose(votes, Y[nearest[:200]].mean(axis=1)).mean() > 0.99


def test_the_quadratic_probe_is_shrunk_qda_without_its_prior():
    model = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.1, priors=[0.5, 0.5])
    split, method = PredefinedSplit(FOLDS), "decision_function"
    expected = cross_val_predict(model, X, Y[:, 0], cv=split, method=method)
    found = all_rows.quadratic_scores(X, Y > 0, FOLDS, 300)
    np.testing.assert_allclose(found[:, 0], expected[:300], atol=1e-3)


def test_the_linear_probe_uses_the_other_folds_alone():
    white = exact_view(X * [1, 1e-5, 9, 1] + 3, 100)
    np.testing.assert_allclose(white.T @ white / 1500, np.eye(4), atol=1e-4)
    found, others = all_rows.linear_scores(white, Y, FOLDS, 300), FOLDS != 3
    weights = white[others].T @ (Y[others] - Y[others].mean())
    np.testing.assert_allclose(found[3::10], white[3:300:10] @ weights, atol=0.01)
