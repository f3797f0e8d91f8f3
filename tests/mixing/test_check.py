import numpy as np
import pytest
import torch
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score

from torch_geometric_fair import removal
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.mixing import channel_pairs, geometry
from torch_geometric_fair.mixing.check import Check
from torch_geometric_fair.utils.errors import RemovalWarning


def test_the_cubic_probe_is_a_kernel_ridge_regression():
    generator = np.random.default_rng(0)
    check = Check(as_attributes(torch.arange(120) % 3), generator)
    x = geometry.unit(generator.normal(size=(120, 5)).astype(np.float32))
    ridge = KernelRidge(0.3, kernel="poly", degree=3, gamma=0.5, coef0=0.5)
    expected = cross_val_predict(ridge, x, check._columns, cv=PredefinedSplit(np.arange(120) % 3))
    np.testing.assert_allclose(check._cubic(x), expected, atol=1e-4)


def test_what_only_the_cubic_probe_reads_goes_on_to_the_proof(monkeypatch):
    monkeypatch.setattr(Check, "_cubic", lambda self, x: self._columns[: len(x)])
    monkeypatch.setattr("torch_geometric_fair.mixing.check._NEARLY_CLEAN", 1)
    monkeypatch.setattr("torch_geometric_fair.mixing.nonlinear._ROW_ROUNDS", 1)
    with pytest.warns(RemovalWarning, match="left an AUC of 1.00"):
        removal.Independence().fit_transform(torch.randn(600, 4), torch.arange(600) % 2)


def test_a_pairs_evidence_is_pearsons_chi_squared():
    generator = np.random.default_rng(0)
    x, is_member = generator.normal(size=(5000, 3)), generator.random(5000) < 0.3
    bins = channel_pairs._binned(x)
    ((_, evidence),) = channel_pairs._grids(bins, is_member[:, None])
    table = crosstab(6 * bins[:, 0] + bins[:, 2], is_member).count
    assert evidence[0, 2] == pytest.approx(chi2_contingency(table).statistic, rel=0.02)
    assert len(channel_pairs.telling_pairs(x, is_member[:, None])) == 0
    is_member = x[:, 0] * x[:, 2] > 0
    assert channel_pairs.telling_pairs(x, is_member[:, None]).tolist() == [[0, 2]]


def test_on_few_rows_small_patches_are_read_about_as_well_as_boosted_trees_do():
    generator = np.random.default_rng(0)
    x = generator.random((1200, 16)).astype(np.float32)
    bins = (5 * x).astype(int)
    lean = sum(generator.normal(size=(5, 5))[bins[:, i], bins[:, i + 1]] for i in range(15))
    group = (lean + 6 * generator.normal(size=1200) > 0).astype(int)
    boosted = cross_val_score(HistGradientBoostingClassifier(), x, group, scoring="roc_auc").mean()
    found = Check(as_attributes(torch.from_numpy(group)), generator)(x)
    assert found.offsets["deep trees"][0] + 0.5 > boosted - 0.02 > 0.54
    placebo = Check(as_attributes(torch.from_numpy(generator.permutation(group))), generator)(x)
    assert placebo.excess(0.5, "deep trees") <= 0
