import json

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from torch_geometric_fair.cli.main import main

QUICK = "--epochs", 10, "--method", "none"


def people(count=800):
    """Approval follows income, the job and gender, which the district gives away."""
    generator = np.random.default_rng(0)
    is_man, is_clerk = generator.random((2, count)) < 0.5
    income, luck = generator.normal(size=(2, count))
    table = {
        "id": [f"={number}" for number in range(count)],
        "name": [f"person {number}" for number in range(count)],
        "gender": np.where(is_man, "M", "F"),
        "title": np.where(is_man, "Mr", "Ms"),
        "district": np.where(is_man ^ (generator.random(count) < 0.1), "north", "South"),
        "job": np.where(is_clerk, generator.choice(["clerk", "Clerk "], count), "smith"),
        "income": np.where(generator.random(count) < 0.1, np.nan, 1e6 + 1e5 * income),
        "loan": np.where(
            income + is_clerk + 1.3 * is_man + 0.3 * luck > 1.1, "approved", "refused"
        ),
    }
    frame = pd.DataFrame(table)
    frame.loc[::10, "loan"] = None
    return frame


def files(folder, table):
    ends = np.random.default_rng(1).choice([*table["id"][5:], "stranger"], (4 * len(table), 2))
    pd.DataFrame([*ends, ["stranger", "=9"]], columns=["source", "target"]).to_csv(
        folder / "edges.csv", index=False
    )
    table.to_csv(folder / "nodes.csv", index=False)
    return "classify", folder / "edges.csv", "--nodes", folder / "nodes.csv"


def predictions(folder):
    table = pd.read_csv(folder / "predictions.csv")
    assert list(table) == ["id", "score", "decision", "split"]
    return table.assign(id=table["id"].str.removeprefix("'"))


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    arguments = *files(folder, people()), "--label", "loan", "--sensitive", "gender"
    assert main([*map(str, arguments), "--out", str(folder / "out")]) == 0
    return folder, json.loads((folder / "out" / "report.json").read_text())


def test_every_node_gets_a_row_and_the_report_measures_them(default_run):
    folder, report = default_run
    table = predictions(folder / "out").merge(people(), how="left")
    assert table["id"].tolist() == [*people()["id"], "stranger"]
    assert ((table["split"] == "unlabelled") == table["loan"].isna()).all()
    assert ((table["score"] >= 0.5) == (table["decision"] == "approved")).all()
    test = table[table["split"] == "test"]
    y, decided = test["loan"] == "approved", test["decision"] == "approved"
    assert report["test"]["auc"] == pytest.approx(roc_auc_score(y, test["score"]))
    gap = fair.demographic_parity_difference(y, decided, sensitive_features=test["gender"])
    assert report["test"]["statistical_parity"] == pytest.approx(gap)


def test_the_default_closes_the_gap_without_the_attribute_and_names_its_proxies(default_run):
    _, report = default_run
    plain, test = report["methods"]["none"]["test"], report["test"]
    assert test["statistical_parity"] < test["chance"]["statistical_parity"]["high"]
    assert test["statistical_parity"] < plain["statistical_parity"] / 2
    assert test["auc"] > 0.8
    assert not report["uses_attribute_when_deciding"]
    named = {each["feature"] for each in report["proxies"]["gender"]}
    assert named == {"district", "all features together"}
    assert "“title” is “gender” in another form" in " ".join(report["notes"])
    assert "3 columns are features, and give 6 inputs." in report["notes"]


def test_the_saved_model_repeats_its_decisions_from_features_alone(default_run, run, tmp_path):
    folder, _ = default_run
    table = people()[["id", "income", "job", "district"]]
    run(*files(tmp_path, table), "--from", folder / "out" / "model.safetensors")
    old, new = predictions(folder / "out"), predictions(tmp_path / "out")
    pd.testing.assert_frame_equal(old.drop(columns="split"), new.drop(columns="split"))


def test_the_equaliser_is_a_choice_with_a_warning(run, refusal, tmp_path):
    table = people().assign(loan=lambda t: t["loan"].map({"approved": 1, "refused": -1}))
    table["fold"] = np.resize(["Train", "valid", "TEST", "train", ""], 800)
    job = *files(tmp_path, table), "--sensitive", "gender", "--sensitive", "job"
    options = "--label", "loan", "--method", "equalize", "--split-column", "fold", "--epochs", 20
    report, first = run(*job, *options), predictions(tmp_path / "out")
    assert "use each person's attribute" in report["verdict"]
    assert report["all_nodes"]["statistical_parity"] < 0.06
    assert list(report["test"]["by_attribute"]) == ["gender", "job"]
    assert first["split"][:5].tolist() == ["unlabelled", "val", "test", "train", "unused"]
    assert set(first["decision"]) == {-1, 1}
    model = "--from", tmp_path / "out" / "model.safetensors"
    run(*job, *model, out=tmp_path / "again")
    np.testing.assert_allclose(predictions(tmp_path / "again")["score"], first["score"])
    assert "needs --sensitive" in refusal(*job[:4], *model)


def test_many_classes_from_the_structure_alone(run, write):
    ends = np.random.default_rng(0).integers(100, size=(2, 1500)) * 3 + np.arange(1500) % 3
    edges = write("edges.csv", "source,target\n" + "".join(f"{a},{b}\n" for a, b in ends.T))
    nodes = write("nodes.csv", "id,y,g\n" + "".join(f"{i},c{i % 3},{i % 2}\n" for i in range(300)))
    report = run("classify", edges, "--nodes", nodes, "--label", "y", "--sensitive", "g", *QUICK)
    assert report["test"]["auc"] > 0.95
    assert list(report["test"]["groups"]["0"]["selection_rate"]) == ["c0", "c1", "c2"]


def test_a_group_without_positives_is_named(run, tmp_path):
    table = people(200)
    table.loc[table["gender"] == "F", "loan"] = "refused"
    report = run(*files(tmp_path, table), "--label", "loan", "--sensitive", "gender", *QUICK)
    assert "the groups ['F'] have no positives" in " ".join(report["notes"])
    assert report["test"]["equal_opportunity"] is None


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        ({"loan": "refused"}, [], "only one value"),
        ({"code": lambda t: 7 * (t["loan"] == "approved")}, [], "“code” is the label"),
        ({"income": lambda t: ["1,5", *t["income"][1:]]}, [], "line 2: income"),
        ({"loan": ["yes"] + ["no"] * 199}, [], "only one class"),
        ({"loan": range(200)}, [], "cut a number into classes"),
        ({}, ["--positive", "maybe"], "name one of them"),
        ({}, ["--sensitive", "loan"], "the same column"),
        ({}, ["--split-column", "job"], "is not train"),
        ({}, ["--ignore", "age"], "no column 'age'"),
        ({}, ["--bipartite"], "not two sides"),
    ],
)
def test_refusals(refusal, tmp_path, change, options, problem):
    job = files(tmp_path, people(200).assign(**change))
    assert problem in refusal(*job, "--label", "loan", "--sensitive", "gender", *options)
