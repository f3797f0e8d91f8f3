"""Leaks that a linear map, an average or a few outliers could hide."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, ortho_group

from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import LinearEraser, MONETProjection

GROUP = np.arange(400) % 2


def noise(rows=400, channels=8, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, channels))


def squeezed(x, condition, seed=0):
    """The first column becomes the thinnest direction, and no axis."""
    scales = np.geomspace(1 / condition, 1, x.shape[1])
    return x * scales @ ortho_group.rvs(x.shape[1], random_state=seed)


def leakage(*arguments, **options):
    return audit_embeddings(*arguments, **options).to_dict()["leakage"]


def linear_score(found):
    linear = found["attributes"][0]["probes"][0]
    return (linear["auc"] or linear["r2"])["value"]


@settings(max_examples=6)
@given(st.integers(0, 1000), st.floats(2, 6), st.sampled_from([np.float32, np.float64]))
def test_no_linear_map_hides_a_linear_leak(seed, digits, dtype):
    x = noise(seed=seed)
    x[:, 0] += 2 * GROUP
    report = audit_embeddings(squeezed(x, 10**digits, seed).astype(dtype), GROUP)
    found = report.to_dict()["leakage"]
    assert linear_score(found) == pytest.approx(norm.cdf(2 / 2**0.5), abs=0.05)
    assert found["attributes"][0]["linear_leakage"] == pytest.approx(0.5, abs=0.1)
    assert report.verdict.startswith("These embeddings reveal")
    assert not report.passes(0.8)


def test_soft_debiasing_leaves_such_a_leak():
    x = torch.from_numpy(noise() + 1.5 * GROUP[:, None]).float()
    direction = torch.ones(8, 1) / 8**0.5
    assert (
        audit_embeddings(x - 0.999 * x @ direction @ direction.T, GROUP).strongest_probe_auc > 0.99
    )


def test_a_thin_direction_hides_no_number_and_no_spread():
    x = noise()
    assert linear_score(leakage(squeezed(x, 1e6), x[:, 0] + x[:, 1])) > 0.95
    x[:, 0] *= 1 + 4 * GROUP
    found = leakage(squeezed(x, 1e6), GROUP)
    assert found["strongest_probe_auc"] > 0.75
    assert (
        max(found["attributes"][0]["probes"], key=lambda p: p["auc"]["value"])["view"] == "whitened"
    )


def test_the_raw_view_finds_what_whitening_drowns():
    x = noise(channels=2) * (1 + 0.8 * GROUP[:, None]) @ noise(2, 100, 1) + 0.05 * noise(
        400, 100, 2
    )
    (study,) = leakage(x, GROUP)["attributes"]
    assert study["finding"] == "leaks"
    assert {probe["view"] for probe in study["probes"][1:7]} == {"raw"}


def test_one_readable_class_among_twenty_fails_the_gate():
    x, town = noise(1400, 4), np.arange(1400) % 20
    assert audit_embeddings(x, town).passes(0.6)
    x[town == 7, 0] += 6
    report = audit_embeddings(x, town, names="town")
    assert report.strongest_probe_auc < 0.6
    worst = report.to_dict()["leakage"]["worst_class"]
    assert (worst["attribute"], worst["name"], worst["rows"]) == ("town", "7", 70)
    assert worst["auc"]["value"] > 0.99
    assert not report.passes(0.9)
    assert "AUC 1.00 for the worst class, “7”" in report.verdict
    assert "the class “7” of “town”" in report.explain(0.9)


def test_a_tiny_class_does_not_hide_the_finding_for_everyone_else():
    x, sex = noise(1400, 4), np.arange(1400) % 2
    sex[:6] = 2
    report = audit_embeddings(x, sex, names="sex")
    assert report.verdict.startswith(
        "None of the tests could read “sex” from these embeddings, but"
    )
    assert "cannot tell for the 6 people" in report.verdict
    assert (report.to_dict()["leakage"]["finding"], report.passes(0.6)) == ("cannot tell", False)
    sex[:120] = 2 + np.arange(120) // 6
    assert audit_embeddings(x, sex).verdict.startswith("The audit cannot tell whether")


@pytest.mark.parametrize("code", [9999, -1e30])
def test_outliers_in_a_number_change_no_finding(code):
    x = noise()
    for age, finding in (
        (x[:, 0] + noise(seed=2)[:, 0], "leaks"),
        (noise(seed=2)[:, 0], "not found"),
    ):
        clean = leakage(x, age)
        age[:3] = code
        found = leakage(x, age)
        assert clean["finding"] == found["finding"] == finding
        assert found["strongest_probe_r2"] == pytest.approx(clean["strongest_probe_r2"], abs=0.06)


def test_a_number_that_is_nearly_always_zero_is_read():
    x = noise()
    assert leakage(x, np.maximum(x[:, 0] - 1.8, 0))["finding"] == "leaks"


@pytest.mark.parametrize("where", ["rows", "one value", "equal rows", "before the map"])
@pytest.mark.parametrize("shift", [0, 2])
def test_outliers_in_the_vectors_change_no_finding(where, shift):
    x, group = noise(600), np.arange(600) % 2
    x[:, 0] += shift * group
    clean = leakage(squeezed(x, 1e4), group)
    if where == "before the map":
        x[:5, 0] = 3000
    x = squeezed(x, 1e4)
    if where == "rows":
        x[:8] = 1e30 * noise(8, seed=1)
    elif where != "before the map":
        x[:8, 3 if where == "one value" else slice(None)] = 9999
    found = leakage(x, group)
    assert found["finding"] == clean["finding"] == ("leaks" if shift else "not found")
    distances = (abs(linear_score(each) - 0.5) for each in (found, clean))
    assert next(distances) == pytest.approx(next(distances), abs=0.03)


def test_a_leak_that_lies_in_the_outliers_is_found():
    x, is_rare = noise(), np.arange(400) < 12
    x[:, 0] = is_rare
    assert leakage(x, is_rare)["strongest_probe_auc"] > 0.99


@pytest.mark.parametrize("eraser", ["MONET", "LEACE"])
def test_a_kept_mean_is_no_linear_leakage(eraser):
    group = torch.from_numpy(GROUP)
    x = 50 + torch.from_numpy(noise()).float() * (1 + 2 * group[:, None]) + group[:, None]
    if eraser == "MONET":
        after = MONETProjection(metadata=group, keep_mean=True)(x)
    else:
        leace = LinearEraser()
        leace.update(x, group)
        after = leace(x)
    report = audit_embeddings(after, group, before=x)
    assert report.verdict.startswith("These embeddings still reveal")
    (row,) = (line for line in str(report).splitlines()[1:] if line.startswith("Linear leakage"))
    assert float(row.split()[-2]) > 0.1
    assert float(row.split()[-1]) == 0


@pytest.mark.parametrize("is_number", [False, True])
def test_a_sample_does_not_hide_what_small_communities_reveal(is_number):
    """The sample holds one node of a community in two, so no probe could learn it there."""
    generator, community = np.random.default_rng(0), np.arange(30_000) // 30
    x = noise(1000)[community] + 0.05 * noise(30_000, seed=1)
    values = community % 2 + generator.normal(0, 0.2, 30_000) if is_number else community % 2
    found = leakage(x, values, max_rows=500)
    assert found["strongest_probe_r2" if is_number else "strongest_probe_auc"] > 0.75
    assert leakage(x, generator.permutation(values), max_rows=600)["finding"] == "not found"
