import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ndcg_score
from sklearn.model_selection import cross_val_score
from torch_geometric.metrics import LinkPredCoverage, LinkPredRecall

from torch_geometric_fair.metrics import dyadic_parity, list_leakage, list_metrics


@given(st.integers(1, 12), st.integers(0, 99))
def test_quality_equals_scikit_learns_and_pygs(k, seed):
    torch.manual_seed(seed)
    scores, held = torch.rand(60, 40), torch.rand(60, 40) < 0.4 * torch.rand(60, 1) ** 2
    lists, edges, groups = scores.topk(k).indices, held.nonzero().T, ["F", "M", None] * 20
    found = list_metrics(lists, edges, 40, groups)
    assert list(found["groups"]) == ["F", "M"]
    for part, rows in ((found, slice(None)), (found["groups"]["M"], slice(1, None, 3))):
        counted, recall = held[rows].any(dim=1), LinkPredRecall(k)
        recall.update(lists[rows], held[rows].nonzero().T)
        assert part["sources"] == counted.sum()
        assert part["recall"]["value"] == pytest.approx(float(recall.compute()), abs=1e-6)
        expected = ndcg_score(held[rows][counted], scores[rows][counted], k=k)
        assert part["ndcg"]["value"] == pytest.approx(expected)
    coverage = LinkPredCoverage(k, 40)
    coverage.update(lists, edges)
    assert found["coverage"] == pytest.approx(float(coverage.compute()))


def test_the_interval_holds_the_true_recall_19_times_in_20():
    generator, hits = np.random.default_rng(0), 0
    for _ in range(300):
        edges = np.stack(
            [np.arange(160) // 2, np.arange(160) % 2 + generator.integers(5, size=160) * 2]
        )
        recall = list_metrics(np.tile([0, 1], (80, 1)), edges, 10)["recall"]
        hits += recall["low"] <= 0.2 <= recall["high"]
    assert 0.91 < hits / 300 < 0.985


def test_shares_by_hand():
    lists, groups = [[1, 2], [0, -1], [3, 0], [0, 1]], pd.Series(["a", "a", "b", np.nan])
    found = list_metrics(lists, [[0], [2]], 4, groups, groups)
    assert found["same_group"] == pytest.approx({"share": 2 / 4, "neutral": (3 * 2 + 1) / 3 / 4})
    second = 1 / np.log2(3)
    expected = {"share": second / (3 + 3 * second), "neutral": 1 / 3}
    assert found["exposure"]["b"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("lists", "edges", "groups", "problem"),
    [
        ([[0, 0]], [[0], [1]], None, "twice"),
        ([[0, 3]], [[0], [1]], None, "num_targets"),
        ([[0.5]], [[0], [1]], None, "whole numbers"),
        ([[0]], [[1], [1]], None, "index 1"),
        ([[0]], torch.zeros(2, 0).long(), None, "empty"),
        ([[0]], [[0], [1]], [0, 1], "1 entries"),
        ([[0]], [[0], [1]], [0.5], "not whole"),
    ],
)
def test_bad_input(lists, edges, groups, problem):
    with pytest.raises(ValueError, match=problem):
        list_metrics(lists, edges, 3, groups)


def test_the_gap_on_ranks_does_not_shrink_with_the_scores():
    pairs, groups = torch.randint(50, (2, 400)), torch.arange(50) % 3 - 1
    ends = groups[pairs]
    known = (ends >= 0).all(dim=0)
    scores = torch.rand(400).double() + 0.3 * (ends[0] == ends[1])
    within, between = (scores[known & ((ends[0] == ends[1]) == same)] for same in (True, False))
    auc = mannwhitneyu(within, between).statistic / len(within) / len(between)
    for scale in (1, 1e-3):
        gap = float(within.mean() - between.mean()) * scale
        expected = {"gap": gap, "rank_gap": auc - 0.5}
        assert dyadic_parity(scale * scores, pairs, groups) == pytest.approx(expected)
    with pytest.raises(ValueError, match="between groups"):
        dyadic_parity([1.0], [[1], [4]], groups)


@pytest.mark.parametrize(("lean", "classes"), [(0, 2), (0.1, 2), (0.4, 4)])
def test_the_list_probe_reads_what_logistic_regression_reads(lean, classes):
    groups = torch.arange(600) % classes
    scores = torch.rand(600, 60) + lean / 2 * (groups[:, None] == torch.arange(60) % classes)
    lists = scores.topk(10).indices
    x = torch.zeros(600, 60).scatter(1, lists, 1.0)
    expected = cross_val_score(LogisticRegression(), x, groups, scoring="roc_auc_ovr").mean()
    found = list_leakage(lists, groups)
    assert expected - 0.03 < found["value"] < (1 if lean else 0.56)
    assert (found["low"] > 0.5) == (lean > 0)
    with pytest.raises(ValueError, match="two groups"):
        list_leakage(lists[:15], groups[:15])


def test_a_leak_in_a_large_catalogue_is_not_lost_in_the_sample():
    groups, draws = np.arange(60_000) % 2, np.random.default_rng(0).integers(30_000, size=60_000)
    lists = (2 * draws + groups)[:, None]
    assert list_leakage(lists, groups)["value"] > 0.7
    assert list_leakage(lists, np.random.default_rng(1).permutation(groups))["low"] <= 0.5
