import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from torch_geometric_fair import removal
from torch_geometric_fair.removal.loading import removers

GROUP, LABEL = np.arange(400) % 2, np.arange(400) // 2 % 2
X = np.random.default_rng(0).normal(size=(400, 3)) + 4 * np.stack([GROUP, LABEL, 0 * GROUP], 1)


@pytest.mark.parametrize("kind", removers().values())
def test_a_clone_has_the_settings_and_not_the_fit(kind):
    remover = kind(**({"epochs": 1} if kind is removal.FAN else {})).set_params(kind="categorical")
    assert make_pipeline(StandardScaler(), remover).fit_transform(X, GROUP).shape == X.shape
    copy = clone(remover)
    assert copy.get_params() == remover.get_params()
    with pytest.raises(ValueError, match="is not fitted"):
        copy.transform(X, GROUP)


def test_before_a_classifier_it_removes_the_attribute_and_not_the_label():
    pipeline = Pipeline([("clean", removal.LEACE()), ("decide", LogisticRegression())])
    assert pipeline.fit(X, LABEL, clean__metadata=GROUP).score(X, LABEL) > 0.95
    assert np.abs(np.cov(pipeline[0].transform(X).T, GROUP)[-1, :-1]).max() < 1e-6


def test_the_attribute_is_routed_to_a_remover_that_needs_it():
    pipeline = make_pipeline(removal.MONET(), LogisticRegression())
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"monet__strength": [0.5, 1]}, cv=2, error_score="raise")
        assert search.fit(X, LABEL, metadata=GROUP).best_score_ > 0.95


def test_a_setting_from_set_params_is_checked():
    with pytest.raises(ValueError, match="strength"):
        removal.MONET().set_params(strength=7).fit(X, GROUP)
