import os
import re
import signal

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metrics.probes import learners


def audit_noise(sizes, seed=0, shift=0.0, **options):
    y = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(seed).normal(size=(len(y), 3))
    x[y == 0, 0] += shift
    return audit_embeddings(x, y, seed=seed, **options)


def finding(report):
    return report.to_dict()["leakage"]["finding"]


def test_classes_of_ten_raise_no_false_alarm_and_never_pass():
    reports = [audit_noise([60, 10, 10, 10, 10], seed) for seed in range(10)]
    assert {finding(report) for report in reports} == {"cannot tell"}
    assert not any(report.passes(0.7) for report in reports)


def test_600_rows_of_noise_pass():
    assert sum(audit_noise([300, 300], seed).passes(0.6) for seed in range(10)) >= 9


@pytest.mark.long
@pytest.mark.parametrize("sizes", [[30, 50], [200, 10], [10] * 10, [300, 300], [150, 40, 10]])
def test_noise_raises_a_false_alarm_in_at_most_one_trial_of_twenty(sizes):
    assert sum(finding(audit_noise(sizes, seed)) == "leaks" for seed in range(100)) <= 5


@pytest.mark.parametrize("sizes", [[50, 50], [90, 30], [100, 100, 12], [40, 40, 3], [4, 4]])
def test_the_rows_that_it_asks_for_do(sizes):
    report = audit_noise(sizes)
    rows = report.to_dict()["leakage"]["attributes"][0]["rows_needed"]
    assert f"about {rows:,} people with a known value" in report.verdict
    assert f"about {rows:,} people with a known value" in report.explain(0.6)
    assert audit_noise(np.array(sizes) * rows // sum(sizes), 1).passes(0.6)
    assert finding(audit_noise(np.array(sizes) * rows * 4 // 5 // sum(sizes), 1)) == "cannot tell"


def test_a_number_is_told_its_rows_too():
    (study,) = audit_embeddings(torch.randn(90, 2), torch.randn(90)).to_dict()["leakage"][
        "attributes"
    ]
    rows = study["rows_needed"]
    assert audit_embeddings(torch.randn(rows, 2), torch.randn(rows)).passes(0.6)


def test_a_sample_that_is_too_small_names_the_setting():
    message = audit_noise([400, 400], max_rows=200).explain(0.6)
    assert "with a known value" not in message
    max_rows = int(re.search(r"max_rows=(\d+)", message)[1])
    assert audit_noise([400, 400], max_rows=max_rows).passes(0.6)


def test_too_many_classes_never_pass():
    assert "has 31 classes" in audit_noise([2] * 31).explain(1)


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([3, 8, 70, 280]), min_size=2, max_size=4),
    st.sampled_from([0, 0.3, 0.8, 3]),
    st.integers(0, 99),
)
def test_the_verdict_the_figures_and_the_gate_agree(sizes, shift, seed):
    report = audit_noise(sizes, seed, shift)
    leakage = report.to_dict()["leakage"]
    probes, worst = leakage["attributes"][0]["probes"], leakage["worst_class"]
    aucs = [each for p in probes for each in (p["auc"], *(p["class_aucs"] or {}).values())]
    assert (leakage["finding"] == "leaks") == any(not a["low"] <= 0.5 <= a["high"] for a in aucs)
    assert (leakage["finding"] == "leaks") == ("The leak is" in report.verdict)
    if leakage["finding"] != "leaks":
        assert report.passes(0.6) == (leakage["finding"] == "not found")

    limits = np.linspace(0.5, 1, 11)
    passed = [report.passes(limit) for limit in limits]
    assert passed == sorted(passed)
    for limit, passes in zip(limits, passed, strict=True):
        assert report.explain(limit).startswith("passed" if passes else "failed")
        if passes:
            assert report.strongest_probe_auc <= limit
            assert worst["auc"]["value"] <= max(limit, min(worst["luck"], limit + 0.1))


def test_the_headline_tells_a_slight_leak_from_a_strong_one():
    slight, strong = audit_noise([1200, 1200], shift=0.28), audit_noise([200, 200], shift=1.3)
    assert re.search(r"The leak is slight: AUC 0\.5\d", slight.verdict)
    assert re.search(r"The leak is strong: AUC 0\.8\d.*removal\.Independence", strong.verdict)
    assert "leaks, but within the limit" in slight.explain(0.6)


@pytest.fixture
def keyboard():
    """A process that was started in the background ignores Ctrl-C."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_the_mlp_probe(threads, monkeypatch, keyboard):
    train, calls = learners.train_mlp, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        train(*arguments)

    torch.set_num_threads(threads)
    monkeypatch.setattr(learners, "train_mlp", interrupted)
    with pytest.raises(KeyboardInterrupt):
        audit_noise([100, 100])
