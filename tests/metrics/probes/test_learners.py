"""Each of our learners against scikit-learn's of the same kind."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.utils.class_weight import compute_sample_weight

from torch_geometric_fair.metrics.probes import learners
from torch_geometric_fair.metrics.probes.learners import Lesson

TREES = {
    "max_iter": 60,
    "learning_rate": 0.15,
    "max_leaf_nodes": 16,
    "min_samples_leaf": 20,
    "early_stopping": False,
}


def lesson(x, y, are_classes=True):
    weights = compute_sample_weight("balanced", y) if are_classes else np.ones(len(y))
    targets = np.eye(y.max() + 1)[y] if are_classes and y.max() > 1 else y[:, None]
    return Lesson(*(each.astype(np.float32) for each in (x, targets, weights)), are_classes, 0)


def mean_auc(y, scores):
    return np.mean([roc_auc_score(y == number, column) for number, column in enumerate(scores.T)])


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(1200, 4)).astype(np.float32)


@pytest.mark.parametrize("are_classes", [True, False])
def test_trees_give_the_same_scores_on_few_distinct_values(x, are_classes):
    x, y = x[:, :2].round(), x[:, 0] * x[:, 1] + x[:, 2]
    y = (y > 0.7).astype(int) if are_classes else y - y.mean()
    ours = lesson(x, y, are_classes)
    kind = HistGradientBoostingClassifier if are_classes else HistGradientBoostingRegressor
    theirs = kind(**TREES).fit(x, y, sample_weight=ours.weights)
    expected = theirs.decision_function(x) if are_classes else theirs.predict(x)
    np.testing.assert_allclose(learners.trees(ours, x)[:, 0], expected, atol=0.02)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (learners.trees, HistGradientBoostingClassifier(**TREES)),
        (learners.mlp, MLPClassifier((64,), alpha=0.1, learning_rate_init=0.005, max_iter=100)),
    ],
)
def test_many_classes_are_read_as_well(x, ours, theirs):
    y = np.digitize(np.hypot(x[:, 0], x[:, 1]) + 0.4 * x[:, 3], [0.5, 1.2, 2])
    x = np.ascontiguousarray(x[:, :3])
    expected = mean_auc(y[800:], theirs.fit(x[:800], y[:800]).predict_proba(x[800:]))
    assert mean_auc(y[800:], ours(lesson(x[:800], y[:800]), x[800:])) > expected - 0.015 > 0.75


def test_the_kernel_probe_is_weighted_kernel_ridge(x):
    y = (x[:300, 0] ** 2 > 1.5).astype(int)
    ours, kernel = lesson(x[:300], y), rbf_kernel(x, x[:300]) + 1
    theirs = KernelRidge(kernel="precomputed").fit(kernel[:300], y - 0.5, ours.weights)
    np.testing.assert_allclose(learners.rbf(ours, x)[:, 0], theirs.predict(kernel), atol=1e-3)


@pytest.mark.parametrize("learner", learners.LEARNERS.values())
def test_a_class_may_be_missing_from_the_lesson(x, learner):
    y = 2 * (x[:100, 0] > 0)
    scores = learner(lesson(x[:100], y), x)
    assert not np.isnan(scores).any()
    assert roc_auc_score(x[:, 0] > 0, scores[:, 2]) > 0.9
