import json
import re

import numpy as np
import pytest
import torch
from scipy.stats import norm

from tests.helpers import planted_graph
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.nn import MONETProjection

GROUP = torch.arange(400) % 2


def first_attribute(report):
    study = report.to_dict()["leakage"]["attributes"][0]
    return study, {score["probe"]: score for score in study["probes"]}


def test_a_known_shift_scores_its_known_auc():
    report = audit_embeddings(torch.randn(400, 2) + 1.5 * GROUP[:, None], GROUP, names="sex")
    _, probes = first_attribute(report)
    assert probes["linear"]["auc"]["low"] < norm.cdf(1.5) < probes["linear"]["auc"]["high"]
    assert set(probes) == {
        *("linear", "mlp", "rbf", "trees", "quadratic", "linear_nine_tenths"),
        *("neighbours_1", "neighbours_5", "neighbours"),
    }
    assert report.strongest_probe_auc == max(score["auc"]["value"] for score in probes.values())
    assert report.verdict.startswith("These embeddings reveal “sex”. The leak is strong: AUC 0.9")


def test_leakage_that_a_projection_leaves_is_the_headline(tmp_path):
    spread = MONETProjection(metadata=GROUP)(torch.randn(400, 4) * (1 + 3 * GROUP[:, None]))
    report = audit_embeddings(spread, GROUP)
    assert first_attribute(report)[1]["linear"]["auc"]["value"] < 0.55
    assert report.strongest_probe_auc > 0.9
    assert report.verdict.startswith("These embeddings still reveal")


def test_noise_is_not_found_and_the_majority_is_shown():
    study, probes = first_attribute(
        audit_embeddings(torch.randn(1500, 2), torch.arange(1500) % 4 == 0)
    )
    assert study["finding"] == "not found"
    assert study["majority_accuracy"] == 0.75
    assert probes["linear"]["balanced_accuracy"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rows", [8, 40])
def test_few_rows_cannot_tell(rows):
    assert "cannot tell" in audit_embeddings(torch.randn(rows, 2), GROUP[:rows]).verdict


def test_unknown_rows_are_no_class():
    group = torch.where(torch.arange(400) < 100, GROUP, -1)
    study, _ = first_attribute(
        audit_embeddings(torch.randn(400, 2) + 9 * (group < 0)[:, None], group)
    )
    assert study["classes"] == {"0": 50, "1": 50}
    assert study["finding"] != "leaks"


def test_a_number_gets_r2_and_several_attributes_give_the_worst():
    x, classes = torch.randn(300, 2), torch.arange(300) % 3
    age = x[:, 0] + torch.randn(300)
    alone = audit_embeddings(x, age).to_dict()["leakage"]
    assert alone["strongest_probe_auc"] is None
    assert alone["strongest_probe_r2"] == pytest.approx(
        np.corrcoef(x[:, 0], age)[0, 1] ** 2, abs=0.03
    )

    x[:, 1] += 8 * classes
    report = audit_embeddings(x, [torch.randint(2, (300,)), classes], names=["coin", "town"])
    assert report.strongest_probe_auc > 0.99
    assert report.verdict.startswith("These embeddings reveal “town”. ")


def test_the_row_limit_keeps_a_rare_class_whole():
    rare = torch.arange(3000) < 30
    study, _ = first_attribute(audit_embeddings(torch.randn(3000, 2), rare, max_rows=100))
    assert (study["probed_rows"], study["majority_accuracy"]) == (100, 0.7)


def test_the_page_stands_alone_opens_with_the_verdict_and_shows_names_as_text(tmp_path):
    data, name = planted_graph(), "<script>$x$"
    after = MONETProjection(metadata=data.group)(data.x)
    report = audit_embeddings(
        after, data.group, edge_index=data.edge_index, before=data.x, names=name
    )
    page = report.save(tmp_path / "new").read_text()

    assert "<script" not in page
    assert re.search(
        r"<body>\s*<header[^>]*>\s*<p[^>]*>[^<]*</p>\s*<h1>[^<]*&lt;script&gt;\$x\$", page
    )
    sources = re.findall(r'(?:src|href)="(.{22})', page)
    assert set(sources) == {"data:image/png;base64,"}
    saved = json.loads((tmp_path / "new" / "report.json").read_text())
    assert saved == report.to_dict()
    assert saved["format"] == 1
    assert (
        saved["before"]["leakage"]["relative_leakage"] > 0.1 > saved["leakage"]["relative_leakage"]
    )
    assert f"{saved['utility']['link_auc']['value']:.3f}" in str(report)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        "report.html",
        "report.json",
    ]


EDGES = torch.tensor([[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("metadata", "options", "message"),
    [
        (GROUP[:9], {}, "metadata has 9 rows"),
        (GROUP * 0, {}, "only one value"),
        (GROUP, {"names": ["a", "b"]}, "1 different names"),
        (GROUP, {"edge_index": EDGES + 399}, "outside the range"),
        (GROUP, {"edge_index": EDGES, "train_edge_index": EDGES.flip(0)}, "not held out"),
    ],
)
def test_bad_input_is_named(metadata, options, message):
    with pytest.raises(ValueError, match=message):
        audit_embeddings(torch.randn(400, 2), metadata, **options)
