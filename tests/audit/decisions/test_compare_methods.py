import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn import metrics
from torch_geometric.nn import GCN

from tests.helpers import planted_graph, with_masks
from torch_geometric_fair.audit import compare_methods
from torch_geometric_fair.audit.decisions.scoring import Validation, fairest, quality
from torch_geometric_fair.lightning import GapPenalty


def graph():
    data = with_masks(planted_graph(480))
    data.y = (data.x[:, 1] + 1.5 * data.group + 0.3 * torch.randn(480) > 1.2).long()
    return data


def test_the_table_has_the_baselines_and_the_choice_closes_the_gap(tmp_path):
    methods = {"<mine>": GapPenalty(weight=1), "equalize": None}
    comparison = compare_methods(graph(), None, methods, sensitive="group", seeds=2, epochs=40)
    rows = {row["method"]: row for row in comparison.table.to_dicts()}
    assert list(rows) == ["none", "<mine>", "equalize", "auto", "mlp", "constant"]
    assert rows["none"]["statistical_parity"] > 0.25 > 0.15 > rows["equalize"]["statistical_parity"]
    constant = [rows["constant"][key] for key in ("auc", "balanced_accuracy", "statistical_parity")]
    assert constant == [0.5, 0.5, 0]
    assert "equalize" not in [run["auto"]["method"] for run in comparison.runs]
    aucs = [run["mlp"]["test"]["auc"] for run in comparison.runs]
    assert rows["mlp"]["auc_std"] == pytest.approx(np.std(aucs, ddof=1))
    assert f"{np.mean(aucs):.3f}" in str(comparison)
    assert "&lt;mine&gt;" in comparison.save(tmp_path).read_text()
    assert json.loads((tmp_path / "report.json").read_text())["table"] == list(rows.values())


def test_no_label_or_attribute_of_a_test_node_steers_anything():
    data, encoder = graph(), GCN(8, 4, 1)
    other, start = data.clone(), encoder.convs[0].lin.weight.clone()
    for name in ("y", "group"):
        other[name][other.test_mask] = torch.randint(2, (120,))
    methods = ["penalty", "fairgnn", "fairgb", "equalize"]
    first, second = (
        compare_methods(each, encoder, methods, sensitive="group", seeds=1, epochs=7).runs[0]
        for each in (data, other)
    )
    assert first["none"]["test"] != second["none"]["test"]
    assert all(first[name] | {"test": 0} == second[name] | {"test": 0} for name in first)
    assert torch.equal(encoder.convs[0].lin.weight, start)


def test_the_rule():
    def pick(*options):
        named = [
            SimpleNamespace(validation=Validation(*each, 0.02), at=i)
            for i, each in enumerate(options)
        ]
        return fairest(named, plain_utility=0.8).at

    assert pick((0.8, 0.3), (0.77, 0.1), (0.5, 0.0)) == 1  # a constant answer cannot win
    assert pick((0.77, 0.0), (0.79, 0.015)) == 1  # both gaps are negligible
    assert pick((0.6, 0.0), (0.7, 0.3)) == 1  # none is useful enough


@pytest.mark.parametrize("classes", [2, 4])
def test_quality_equals_scikit_learns(classes):
    generator, is_binary = np.random.default_rng(0), classes == 2
    y, scores = generator.integers(classes, size=200), generator.dirichlet([1] * classes, 200)
    decided, found = scores.argmax(axis=1), quality(scores, y)
    expected = {
        "auc": metrics.roc_auc_score(y, scores[:, 1] if is_binary else scores, multi_class="ovr"),
        "f1": metrics.f1_score(y, decided, average="binary" if is_binary else "macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, decided),
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        (lambda d: {"y": 0 * d.y}, {}, "at least two"),
        (lambda d: {"y": d.y + 1}, {}, "positive one"),
        (lambda d: {"y": d.y * ~d.val_mask}, {}, "validation nodes have only one class"),
        (
            lambda d: {"x": torch.cat([d.x, 3 - d.y[:, None]], dim=1)},
            {},
            "column 8 of x is the label",
        ),
        (lambda d: {"val_mask": d.test_mask}, {}, "overlap"),
        (lambda d: {"group": 0 * d.group}, {}, "two known groups"),
        (lambda d: {}, {"methods": ["fair"]}, "must be one of"),
        (lambda d: {}, {"methods": {"none": GapPenalty()}}, "a name of their own"),
    ],
)
def test_bad_input(change, options, problem):
    data = graph()
    with pytest.raises(ValueError, match=problem):
        compare_methods(data.update(change(data)), sensitive="group", **options)
