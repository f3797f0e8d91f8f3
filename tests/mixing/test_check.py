import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from torch_geometric_fair import removal
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.mixing import geometry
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
