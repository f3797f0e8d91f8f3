"""Groups that are more alike than a random split can be read too."""

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear
from scipy.stats import norm

from benchmarks import planted_leaks
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import MONETProjection


def erased(rows, channels):
    group = torch.arange(rows) % 2
    return MONETProjection(metadata=group)(torch.randn(rows, channels)), group


def scores(report):
    leakage = report.to_dict()["leakage"]
    return {p["probe"]: (p["auc"] or p["r2"])["value"] for p in leakage["attributes"][0]["probes"]}


def test_a_score_below_chance_stays_signed_and_counts_as_its_mirror_image(tmp_path):
    report = audit_embeddings(*erased(1000, 64))
    found = scores(report)
    # The held-out hundred's means differ by what makes up for the others'.
    assert found["linear_nine_tenths"] == pytest.approx(norm.cdf(-((2 * 0.64) ** 0.5)), abs=0.04)
    assert report.strongest_probe_auc == pytest.approx(1 - min(found.values()))
    assert report.to_dict()["leakage"]["finding"] == "leaks"
    assert report.to_dict()["leakage"]["worst_class"]["auc"]["value"] > 0.8
    assert "turned round" in report.explain(0.6)
    assert not report.passes(0.8)
    assert "can solve for the rest" in report.verdict
    assert "below chance is a leak too" in report.save(tmp_path).read_text()


def test_no_number_of_rows_hides_an_exact_projection():
    x, group = erased(40_000, 64)
    report = audit_embeddings(x, group, max_rows=1000)
    assert scores(report)["linear_nearly_all"] < 0.2
    assert not report.passes(0.6)
    x, signs = x.double().numpy(), 2 * group.numpy() - 1
    solved = lsq_linear(x[:100].T, -x[100:].T @ signs[100:], (-1, 1)).x
    assert (np.sign(solved) == signs[:100]).mean() > 0.9  # so the audit is right


def test_an_erased_number_is_read_in_reverse():
    age = torch.randn(1000)
    report = audit_embeddings(MONETProjection(metadata=age)(torch.randn(1000, 64)), age)
    assert report.to_dict()["leakage"]["strongest_probe_r2"] == -min(scores(report).values()) > 0.2
    assert not report.passes(0.6)


@pytest.mark.parametrize(("plant", "auc"), [("twins_within", 0.75), ("twins_across", 0.25)])
def test_the_nearest_neighbour_reads_twins_beyond_the_sample(plant, auc):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(20_000, 16))
    report = audit_embeddings(x, getattr(planted_leaks, plant)(x, generator), max_rows=1000)
    assert scores(report)["neighbours_1"] == pytest.approx(auc, abs=0.04)
    assert abs(scores(report)["neighbours"] - 0.5) < 0.1
    assert not report.passes(0.7)


def test_twins_are_read_beyond_what_is_given_too():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(10_000, 16))
    group, job = planted_leaks.twins_across(x, generator), np.arange(10_000) // 2 % 3
    assert scores(audit_embeddings(x, group, given=job, max_rows=700))["neighbours_1"] < 0.32


def test_the_quadratic_probe_reads_a_faint_difference_in_many_correlations():
    generator, group = np.random.default_rng(0), np.arange(20_000) % 2
    x = generator.normal(size=(20_000, 32))
    x[:, 1::2] += 0.2 * (group[:, None] - 0.5) * x[:, ::2]
    found = scores(audit_embeddings(x, group, max_rows=1000))
    assert found["quadratic"] == max(found.values()) > 0.65


@pytest.mark.parametrize("distinct", [1, 7, 300])
def test_equal_vectors_raise_no_false_alarm(distinct):
    generator, group = np.random.default_rng(0), np.arange(1200) < 400
    x = generator.normal(size=(distinct, 4))[generator.integers(distinct, size=1200)]
    assert audit_embeddings(x, group).passes(0.6)


def test_the_verdict_says_whom_it_could_not_check():
    group = torch.where(torch.arange(1000) < 750, torch.arange(1000) % 2, -1)
    report = audit_embeddings(torch.randn(1000, 2), group)
    assert "That says nothing about the 250 people whose value is unknown." in report.verdict
