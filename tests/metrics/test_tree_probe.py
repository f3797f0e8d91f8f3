import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.class_weight import compute_sample_weight

from torch_geometric_fair.metrics.probes import FOLDS, _classifier, probe_classes


@pytest.mark.parametrize("column", ["continuous", "one rare value"])
def test_it_scores_what_trees_that_bin_for_themselves_do(column):
    pytest.importorskip("sklearn", "1.9")  # earlier versions bin without the weights
    generator = np.random.default_rng(0)
    y = (generator.random(1001) < 0.1).astype(int)
    x = generator.normal(size=(len(y), 1)) * (1 + 2 * y[:, None])
    if column == "one rare value":
        x = np.zeros_like(x)
        x[np.flatnonzero(y == 0)[:25]] = -1
    given, aucs = x.copy(), []
    for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, y):
        trees = _classifier("trees", len(train), 0)
        trees.fit(x[train], y[train], sample_weight=compute_sample_weight("balanced", y[train]))
        aucs.append(roc_auc_score(y[test], trees.predict_proba(x[test])[:, 1]))

    score, _ = probe_classes("trees", x, y, ["a", "b"], 0.05, 0)
    assert score.auc.value == pytest.approx(np.mean(aucs), abs=1e-6)
    assert score.auc.value > 0.505
    np.testing.assert_array_equal(x, given)
