"""Each remover against an independent answer."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from tests.helpers import dense_projector, one_hot, probe_accuracy
from tests.release import DATA
from torch_geometric_fair import removal
from torch_geometric_fair.nn import FANFilter, match_groups, remove_direction
from torch_geometric_fair.utils.errors import InputError


def sample(seed, count=90):
    """Vectors, three classes and a number, and the columns of those two."""
    torch.manual_seed(seed)
    classes, age = torch.arange(count) % 3, 40 + 9 * torch.randn(count).double()
    columns = torch.cat([one_hot(classes), age[:, None]], dim=1)
    z = torch.randn(count, 6).double() + columns / columns.std(dim=0) @ torch.randn(4, 6).double()
    return z, [classes, age], columns


@given(st.integers(0, 99), st.floats(0, 1), st.booleans())
def test_monet_is_the_dense_projection(seed, strength, keep_mean):
    z, metadata, columns = sample(seed)
    expected = dense_projector(columns, strength) @ z + keep_mean * strength * z.mean(dim=0)
    remover = removal.MONET(strength=strength, keep_mean=keep_mean)
    torch.testing.assert_close(remover.fit_transform(z, metadata), expected)


def test_monet_subtracts_the_fitted_regression_from_new_rows(tmp_path):
    (z, metadata, columns), (new, new_metadata, new_columns) = sample(0), sample(1, 4)
    removal.MONET(kind=["categorical", None]).fit(z, metadata).save(tmp_path / "saved")
    new_metadata[0][3], new_metadata[1][3], new_columns[3] = -1, torch.nan, columns.mean(dim=0)
    expected = new - new_columns @ torch.linalg.pinv(columns) @ z
    loaded = removal.load(tmp_path / "saved")
    torch.testing.assert_close(loaded.transform(new, new_metadata), expected)


@given(st.integers(0, 99))
def test_leace_agrees_with_concept_erasure(seed):
    (z, metadata, columns), new = sample(seed), torch.randn(7, 6).double()
    peer = LeaceEraser.fit(z, columns, shrinkage=False, constrain_cov_trace=False, svd_tol=1e-7)
    torch.testing.assert_close(removal.LEACE().fit(z, metadata).transform(new), peer(new))


def test_direction_removes_the_difference_of_the_means():
    z, (classes, _), _ = sample(0)
    v = (z[classes > 0].mean(dim=0) - z[classes == 0].mean(dim=0))[:, None]
    clean = removal.Direction().fit_transform(z, classes > 0)
    torch.testing.assert_close(clean, z @ dense_projector(v))
    weighted = removal.Direction(kind="continuous").fit_transform(z, classes)
    assert torch.equal(weighted, remove_direction(z, classes))
    with pytest.raises(InputError, match="the attribute has 3"):
        removal.Direction().fit(z, classes)


def test_matching_gives_the_rows_of_the_function():
    z, metadata, _ = sample(0)
    metadata[0][:5], metadata[1][3:8] = -1, torch.nan
    clean = removal.GroupMatching(rounds=2, seed=3).fit_transform(z, metadata)
    assert torch.equal(clean, match_groups(z, metadata, rounds=2, seed=3))


@pytest.mark.filterwarnings("ignore:these vectors are unlike")
def test_a_new_batch_is_matched_by_itself_and_lands_among_the_old_rows():
    group = torch.arange(600) % 2
    old, new = (torch.randn(600, 3) * (1 + 3 * group[:, None]) + 7 for _ in "ab")
    remover = removal.GroupMatching(rounds=3)
    old, clean = remover.fit_transform(old, group), remover.transform(2 * new + 5, group)
    assert probe_accuracy(new, group, SVC()) > 0.85
    assert probe_accuracy(clean, group, SVC()) < 0.58
    torch.testing.assert_close(clean.mean(dim=0), old.mean(dim=0), atol=0.3, rtol=0)
    torch.testing.assert_close(clean.std(dim=0), old.std(dim=0), atol=0, rtol=0.15)
    with pytest.raises(InputError, match=r"at least 200 rows .* has 199"):
        remover.transform(new, group.where(torch.arange(600) < 199, -1))
    with pytest.raises(InputError, match="only one value"):
        remover.transform(new, group * 0)


@pytest.mark.parametrize("name", ["fan", "leace"])
def test_a_released_filter_opens_as_a_remover_and_back(name, tmp_path):
    path, z = DATA / f"filters/{name}.safetensors", torch.randn(9, 4)
    expected = FANFilter.load(path)(z)
    np.testing.assert_array_equal(removal.load(path).transform(z.numpy()), expected)
    removal.load(path).save(tmp_path / "again")
    assert torch.equal(FANFilter.load(tmp_path / "again")(z), expected)


def test_a_remover_that_is_no_filter_says_how_to_open_it(tmp_path):
    removal.MONET().fit(*sample(0)[:2]).save(tmp_path / "saved")
    with pytest.raises(InputError, match=r"use removal\.load"):
        FANFilter.load(tmp_path / "saved")


def test_leace_on_fewer_rows_than_channels_is_the_dense_formula():
    x, group, new = torch.randn(12, 60).double(), torch.arange(12) % 2, torch.randn(5, 60).double()
    std, mean = torch.std_mean(x, dim=0)
    z, centred = (x - mean) / std, group.double()[:, None] - 0.5
    reading = torch.linalg.pinv(z, rtol=1e-8) @ centred / centred.norm()
    expected = new - (new - mean) / std @ reading @ (reading.T @ z.T @ z) * std
    torch.testing.assert_close(removal.LEACE().fit(x, group).transform(new), expected)
