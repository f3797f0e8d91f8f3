import json

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, ks_2samp
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score, roc_auc_score

from torch_geometric_fair import pipelines
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.utils.errors import InputError


def applicants(count=3000, lead=0.45, seed=0):
    generator = np.random.default_rng(seed)
    is_man, merit = generator.random(count) < 0.5, generator.normal(size=count)
    score = 1 / (1 + np.exp(-merit - lead * is_man))
    return pd.DataFrame(
        {
            "id": [f"a{number}" for number in range(count)],
            "gender": np.where(is_man, "M", "F"),
            "town": generator.choice(["north", "south", "west"], count),
            "repaid": (merit + generator.normal(size=count) > 0).astype(int),
            "score": score,
            "decision": np.where(score >= 0.5, "approved", "denied"),
        }
    )


def audit(table, columns=("id", "decision"), sensitive="gender", **options):
    nodes = table.drop(columns=["score", "decision"]).sample(frac=1, random_state=0)
    given = table[list(columns)]
    return pipelines.audit_decisions(given, nodes=nodes, sensitive=sensitive, **options).report


@pytest.mark.parametrize("sensitive", [["gender"], ["gender", "town"]])
@pytest.mark.parametrize("columns", [["decision"], ["score"], ["score", "decision"]])
def test_the_figures_are_fairlearns(sensitive, columns):
    table = applicants()
    found = audit(table, ["id", *columns], sensitive, label="repaid").to_dict()["decisions"]
    pair, groups = (
        (table["repaid"], table["score"] >= 0.5),
        {"sensitive_features": table[sensitive]},
    )
    for key, peer in {
        "statistical_parity": fair.demographic_parity_difference,
        "impact_ratio": fair.demographic_parity_ratio,
        "equal_opportunity": fair.equal_opportunity_difference,
        "equalized_odds": fair.equalized_odds_difference,
    }.items():
        assert found[key] == pytest.approx(peer(*pair, **groups))
    rates = "selection_rate", "true_positive_rate", "false_positive_rate"
    metrics = {name: getattr(fair, name) for name in rates} | {"precision": precision_score}
    frame = fair.MetricFrame(metrics=metrics, y_true=pair[0], y_pred=pair[1], **groups).by_group
    for label, row in frame.iterrows():
        own = found["groups"][" & ".join(np.atleast_1d(label))]
        assert {name: own[name] for name in metrics} == pytest.approx(row.to_dict())
        hits = binomtest(round(own["selection_rate"] * own["size"]), own["size"])
        assert own["selection_interval"] == pytest.approx(hits.proportion_ci(method="wilson"))


def test_scores_are_compared_at_every_threshold_and_by_what_they_mean():
    table = applicants()
    found = audit(table, ["id", "score"], label="repaid").to_dict()["decisions"]
    women, men = (table[table["gender"] == each] for each in "FM")
    largest = ks_2samp(women["score"], men["score"]).statistic
    assert found["thresholds"]["largest_gap"] == pytest.approx(largest)
    for point in found["thresholds"]["curve"]:
        rates = [(each["score"] >= point["threshold"]).mean() for each in (women, men)]
        assert point["gap"] == pytest.approx(np.ptp(rates))
    steps = np.searchsorted(
        np.sort(table["score"]), [p["threshold"] for p in found["thresholds"]["curve"]]
    )
    assert np.diff(steps).min() >= 10
    assert found["groups"]["F"]["auc"] == pytest.approx(
        roc_auc_score(women["repaid"], women["score"])
    )
    cells = [[band["groups"][g] for g in "FM"] for band in found["calibration"]]
    pooled = [
        np.average([c["outcome_rate"] for c in b], weights=[c["size"] for c in b]) for b in cells
    ]
    expected = calibration_curve(table["repaid"], table["score"], strategy="quantile")[0]
    assert pooled == pytest.approx(expected, abs=0.005)


def test_the_conclusion_names_both_rates():
    table = applicants()
    rates = (table["score"] >= 0.5).groupby(table["gender"]).mean()
    assert audit(table).sentences[0] == (
        f"Decisions differ by “gender”: {rates['F']:.0%} of “F” get the decision “approved”, "
        f"against {rates['M']:.0%} of “M”."
    )
    assert "nearly the same rate" in audit(applicants(lead=0)).sentences[0]


@pytest.mark.parametrize("size", [1, 6, 12, 45])
def test_a_tiny_group_is_named_and_decides_nothing(size):
    table = applicants(lead=0)
    table.loc[: size - 1, ["gender", "decision"]] = "prefer not to say", "denied"
    report, without = audit(table), audit(table[size:])
    assert report.sentences[0] == without.sentences[0]
    found, expected = (each.to_dict()["decisions"] for each in (report, without))
    assert found["statistical_parity"] == expected["statistical_parity"]
    assert "left out of the gap: “prefer not to say”" in report.verdict
    assert ("stands out" in report.verdict) == (size >= 10) == bool(found["small_groups"])
    assert report.passes(max_gap=0.1)


def test_a_gap_in_one_attribute_is_not_lost_among_small_intersections():
    table = applicants(lead=0).assign(town=lambda t: (t.index % 5 * (t.index < 100)).astype(str))
    table.loc[:99, ["gender", "decision"]] = "X", "denied"
    report = audit(table, sensitive=["gender", "town"])
    assert report.sentences[0].startswith("Decisions differ by “gender”: 0% of “X”")
    assert not report.passes(max_gap=0.1)


@pytest.mark.parametrize(
    ("count", "lead", "limit", "status", "words"),
    [
        (3000, 0.45, 0.1, 1, "The parity gap of “gender” is 0.1"),
        (3000, 0.45, 0.25, 0, "passed"),
        (3000, 0, 0.1, 0, "passed"),
        (40, 0, 0.2, 1, "cannot tell"),
        (12, 0, 0.2, 1, "cannot tell"),
    ],
)
def test_the_gate(tmp_path, capsys, count, lead, limit, status, words):
    applicants(count, lead).to_csv(tmp_path / "all.csv", index=False)
    flags = [tmp_path / "all.csv", "--sensitive", "gender", "--max-gap", limit, "--out", tmp_path]
    assert main(["audit-decisions", *map(str, flags)]) == status
    assert words in capsys.readouterr()[status].splitlines()[-1]
    assert json.loads((tmp_path / "report.json").read_text())["decisions"]["nodes"] == count


def test_without_a_threshold_the_gate_covers_all_of_them():
    table = applicants(lead=0)
    is_raised = (table["gender"] == "M") & (table["score"] > 0.5)
    table.loc[is_raised, "score"] = 0.9 + table["score"] / 10
    assert not audit(table, ["id", "score"]).passes(max_gap=0.1)
    assert audit(table, ["id", "score"], threshold=0.5).passes(max_gap=0.1)
    with pytest.raises(InputError, match="takes max_gap="):
        audit(table).passes(0.6)


@given(
    st.sampled_from(
        [(1, 0), (1, -1), ("Yes", "no"), (True, False), ("HIRED", "rejected"), ("ok", "Denied")]
    ),
    st.sampled_from(["decision", "y_pred", "what happened"]),
)
def test_any_usual_coding_gives_the_same_figures(coding, name):
    table = applicants(300)
    expected = audit(table).to_dict()["decisions"]["impact_ratio"]
    given = pd.DataFrame({"id": table["id"], name: np.where(table["score"] >= 0.5, *coding)})
    found = pipelines.audit_decisions(given, nodes=table[["id", "gender"]], sensitive="gender")
    assert found.report.to_dict()["decisions"]["impact_ratio"] == expected


def test_scores_on_another_scale_and_many_classes():
    table = applicants().assign(score=lambda t: (300 + 550 * t["score"]).round())
    rates = (table["score"] >= 620).groupby(table["gender"]).mean()
    found = audit(table, ["id", "score"], threshold=620).to_dict()["decisions"]
    assert found["statistical_parity"] == pytest.approx(np.ptp(rates))
    assert audit(table, ["id", "score"]).settings["threshold"] == table["score"].median()
    table["decision"] = pd.cut(table["score"], [0, 500, 650, 900], labels=["no", "review", "yes"])
    shares = pd.crosstab(table["gender"], table["decision"], normalize="index").diff().abs().iloc[1]
    for positive, gap in ((None, shares.max()), ("Review", shares["review"])):
        found = audit(table, positive=positive).to_dict()["decisions"]
        assert found["statistical_parity"] == pytest.approx(gap)


@pytest.mark.parametrize(
    ("change", "columns", "options", "problem"),
    [
        ({"decision": lambda t: 1 + (t["score"] > 0.5)}, ["decision"], {}, "with positive="),
        ({"ok": lambda t: t["score"] > 0.7}, ["score", "ok"], {}, "pass decision_column="),
        ({"repaid": lambda t: 1 - t["repaid"]}, ["decision"], {"label": "repaid"}, "bad outcome"),
        ({}, ["decision"], {"threshold": 0.5}, "needs scores"),
        ({"decision": None}, ["decision"], {}, "no decision"),
        ({"id": lambda t: t["id"].str[:2]}, ["decision"], {}, "same id"),
    ],
)
def test_what_is_in_doubt_is_asked(change, columns, options, problem):
    with pytest.raises(InputError, match=problem):
        audit(applicants(600).assign(**change), ["id", *columns], **options)


def test_a_missing_score_costs_only_itself():
    table = applicants()
    gapped = table.assign(score=table["score"].mask(table.index < 5))
    found, whole, rest = (
        audit(each, ["id", "score", "decision"], label="repaid").to_dict()["decisions"]
        for each in (gapped, table, table[5:])
    )
    assert found["statistical_parity"] == whole["statistical_parity"]
    assert (found["thresholds"], found["calibration"]) == (rest["thresholds"], rest["calibration"])
