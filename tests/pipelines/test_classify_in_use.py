from itertools import permutations

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import torch_geometric_fair
from torch_geometric_fair import pipelines
from torch_geometric_fair.pipelines.classification.reasons import shapley_values
from torch_geometric_fair.utils.errors import InputError

JOB = {"label": "hired", "sensitive": "gender"}


def people(count=4000, seed=0):
    """The label needs a product of features, which a small GNN hardly learns."""
    generator = np.random.default_rng(seed)
    is_man, (a, b, c, d, noise) = generator.random(count) < 0.5, generator.normal(size=(5, count))
    merit = 2 * np.sign(np.sin(3 * a) * b) + c + 2.2 * is_man + 0.5 * noise
    columns = {"a": a, "b": b, "c": c, "height": d + 3 * is_man}
    labels = {"gender": np.where(is_man, "M", "F"), "hired": np.where(merit > 1.1, "yes", "no")}
    return pd.DataFrame({"id": range(count)} | columns | labels)


@pytest.fixture(scope="module")
def trained():
    return pipelines.classify(nodes=people(), method="trees", epochs=10, **JOB)


def test_a_table_alone_is_as_accurate_as_boosted_trees_and_its_gap_closes(trained):
    table, split = people(), trained.predictions["split"].to_numpy()
    x, y = table[["a", "b", "c", "height"]], table["hired"] == "yes"
    peer = HistGradientBoostingClassifier().fit(x[split == "train"], y[split == "train"])
    auc = roc_auc_score(y[split == "test"], peer.predict_proba(x[split == "test"])[:, 1])
    plain, test = (trained.report.figures["methods"][name]["test"] for name in ("none", "trees"))
    assert plain["auc"] > auc - 0.005
    assert test["auc"] > auc - 0.03
    assert test["statistical_parity"] < test["chance"]["statistical_parity"]["high"]
    assert plain["statistical_parity"] > 2 * test["chance"]["statistical_parity"]["high"]


def test_a_saved_model_is_monitored_on_later_outcomes(trained, tmp_path):
    trained.model.save(tmp_path / "model.safetensors")
    later = people(2000, seed=1).assign(hired=lambda t: t["hired"].str.upper().mask(t.index < 200))
    result = pipelines.classify(nodes=later, from_=tmp_path / "model.safetensors", **JOB)
    own, known = result.predictions.to_dict(as_series=False), later[200:]
    found, decided = result.report.to_dict(), np.array(own["decision"]) == "yes"
    y = known["hired"] == "YES"
    assert found["test"]["auc"] == pytest.approx(roc_auc_score(y, own["score"][200:]))
    gap = fair.equal_opportunity_difference(y, decided[200:], sensitive_features=known["gender"])
    assert found["test"]["equal_opportunity"] == pytest.approx(gap)
    assert result.report.passes(max_gap=0.1)
    with pytest.raises(InputError, match="code them alike"):
        pipelines.classify(nodes=later.assign(hired="maybe"), from_=trained, **JOB)


def test_a_tiny_group_changes_no_decision():
    table = people(1500)
    is_tiny = table.index < 12
    table = table.assign(
        fold=np.resize(["train", "val", "train", "test"], 1500),
        hired=table["hired"].mask(is_tiny, "no"),
    )
    options = {"method": "penalty", "epochs": 10, "split_column": "fold", **JOB}
    named, blank = (
        pipelines.classify(
            nodes=table.assign(gender=table["gender"].mask(is_tiny, word)), **options
        )
        for word in ("prefer not to say", None)
    )
    assert named.predictions.equals(blank.predictions)
    assert named.report.sentences[0] == blank.report.sentences[0]
    assert "“prefer not to say”" in named.report.verdict


def test_one_applicant_without_edges_is_decided_by_their_own_features(tmp_path):
    generator = np.random.default_rng(0)
    y = np.arange(600) % 2
    edges = 2 * generator.integers(300, size=(2, 3000)) + np.arange(3000) % 2
    table = pd.DataFrame({"id": range(600), "gender": np.arange(600) // 2 % 2, "hired": y})
    table["grade"] = np.where(generator.random(600) < 0.2 + 0.6 * y, "A", "B")
    pipelines.classify(edges, nodes=table, method="none", epochs=30, **JOB).save(tmp_path)
    model = torch_geometric_fair.load(tmp_path)
    (tmp_path / "none.csv").write_text("source,target\n")
    for grade, share in (("A", 0.8), ("B", 0.2)):
        for links in (None, tmp_path / "none.csv"):
            applicant = pd.DataFrame({"id": ["new"], "grade": [grade]})
            found = pipelines.classify(links, nodes=applicant, from_=model).predictions
            assert found["score"].item() == pytest.approx(share, abs=0.1)


def test_the_reason_is_the_feature_that_decided(trained):
    applicants = pd.DataFrame(
        {"id": ["x", "y"], "a": 0.5, "b": [1.0, -1.0], "c": 0.0, "height": 1.5}
    )
    found = pipelines.classify(nodes=applicants, from_=trained, explain=2).predictions
    assert found["decision"].to_list() == ["yes", "no"]
    assert set(found["reason_1"]) <= {"a", "b"}
    assert found.columns[4:] == ["reason_1", "weight_1", "reason_2", "weight_2"]


def test_the_weights_are_shapley_values():
    x = np.random.default_rng(0).uniform(-1, 1, (5, 4)).astype(np.float32)
    parts = [[0], [1, 2], [3]]

    def score(rows):
        value = rows[:, 0] + 2 * rows[:, 1] * rows[:, 2] + 0.2 * rows[:, 0] * rows[:, 3]
        return np.stack([-value, value], axis=1)

    expected = np.zeros((5, 3))
    for order in permutations(range(3)):
        shown = np.zeros_like(x)
        for part in order:
            before, shown[:, parts[part]] = score(shown)[:, 1], x[:, parts[part]]
            expected[:, part] += (score(shown)[:, 1] - before) / 6
    columns = {str(part): x[:, part] for part in parts}
    found = shapley_values(score, columns, np.zeros(4, np.float32), np.ones(5, int), 0)
    np.testing.assert_allclose(found, expected, atol=0.05)
