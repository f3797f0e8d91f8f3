"""What embeddings reveal beyond a column that they are meant to hold."""

import numpy as np
import pytest
from scipy.stats import norm

from torch_geometric_fair.audit import audit_embeddings

ROWS = 1200


@pytest.fixture
def people():
    """The vectors hold the job, and the job leans on gender."""
    generator = np.random.default_rng(0)
    gender = generator.integers(2, size=ROWS)
    job = generator.integers(3, size=ROWS) + 3 * (gender ^ (generator.random(ROWS) < 0.25))
    return generator.normal(size=(6, 4))[job] * 3 + generator.normal(size=(ROWS, 4)), gender, job


def test_vectors_that_hold_only_the_job_pass_given_the_job(people, tmp_path):
    x, gender, job = people
    report = audit_embeddings(x, gender, given={"job": job}, names="gender")
    (study,) = report.to_dict()["leakage"]["attributes"]
    assert study["given_alone"]["value"] == pytest.approx(0.75, abs=0.04)
    assert study["without_given"]["value"] == pytest.approx(0.75, abs=0.04)
    assert report.passes(0.6)
    assert report.verdict.startswith("None of the tests could read “gender” beyond “job”")
    assert "What is given reveals it at AUC 0.7" in report.save(tmp_path).read_text()


@pytest.mark.parametrize(
    "form", ["a shift", "a shift that turns with the job", "drowned by the job"]
)
def test_a_leak_beyond_the_job_scores_its_known_auc(people, form):
    x, gender, job = people
    x[:, 0] += 1.5 * gender * (1 - 2 * (job % 2) if "turns" in form else 1)
    x[:, 0] += 1e4 * job if "drowned" in form else 0
    report = audit_embeddings(x, gender, given=job)
    assert report.strongest_probe_auc == pytest.approx(norm.cdf(1.5 / 2**0.5), abs=0.04)
    assert not report.passes(0.6)


def test_nodes_whose_job_is_unknown_are_audited_too(people):
    x, gender, job = people
    job[:400] = -1
    x[:400, 0] += 30 * gender[:400]
    assert not audit_embeddings(x, gender, given=job).passes(0.6)


@pytest.mark.parametrize("is_number", [False, True])
def test_numbers_and_several_labels_may_be_given(is_number):
    generator = np.random.default_rng(1)
    age, labels = generator.normal(size=ROWS), generator.integers(2, size=(ROWS, 3))
    x = np.column_stack([age, labels, generator.normal(size=ROWS)])
    pay = age + labels.sum(axis=1) + 1.5 * generator.normal(size=ROWS)
    for extra, finding in ((0, "not found"), (1, "leaks")):
        y = pay + extra * x[:, -1]
        report = audit_embeddings(x, y if is_number else y > 1.5, given=[age, labels])
        assert report.to_dict()["leakage"]["finding"] == finding


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("column", ["the attribute", "an id"])
def test_a_column_that_leaves_nothing_to_compare_never_passes(people, column, is_number):
    x, gender, _ = (each[:200] for each in people)
    given = gender if column == "the attribute" else np.arange(200)
    report = audit_embeddings(x, gender * 1.0 if is_number else gender, given=given)
    assert not report.passes(1)
    assert "none can be compared" in report.verdict


def test_the_length_is_checked(people):
    with pytest.raises(ValueError, match="given has 5 rows for 1200"):
        audit_embeddings(*people[:2], given=np.arange(5))
