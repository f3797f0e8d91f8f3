"""A new person's list leaves out their history, and must not tell on them by that."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from torch_geometric_fair import load, pipelines
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.metrics import list_leakage
from torch_geometric_fair.metrics.links.top_targets import Lists, best_lists, dot_products
from torch_geometric_fair.mixing.guessed_offsets import evening_offsets, guesser, guesses_from
from torch_geometric_fair.pipelines.recommendation import route
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import as_pairs

FILMS, USERS, K = 150, 1300, 10
TASTES = np.random.default_rng(0).normal(size=(FILMS, 6))
NODES = pl.DataFrame({"id": range(USERS), "sex": ["F", "M"] * (USERS // 2)})


def likes(count, seed):
    """Beside their taste, even users have seen more of the first hits, and odd ones the next."""
    generator = np.random.default_rng(seed)
    odds = 0.6 * generator.normal(size=(count, 6)) @ TASTES.T - 2.5
    odds[:, :20] += 2.2 + np.outer((-1) ** np.arange(count), np.repeat([0.45, -0.45], 10))
    return generator.logistic(size=odds.shape) < odds


def trained():
    users, films = np.random.default_rng(1).permutation(np.argwhere(likes(USERS, 1))).T
    edges = pl.DataFrame({"user": users, "film": films})
    quick = {"dim": 13, "epochs": 8, "regularization": 0.5, "holdout": 0, "top": K}
    return pipelines.recommend(edges, nodes=NODES, sensitive="sex", bipartite=True, **quick)


def read_and_found(model):
    """The AUC of a probe on fresh people's lists, and the share of the listed that they like."""
    liked = likes(1500, 2)
    is_told = np.random.default_rng(3).random(liked.shape) < 0.9
    shown = np.zeros(liked.shape)
    for row, history in zip(shown, liked & is_told, strict=True):
        row[model.recommend_for(np.flatnonzero(history), K)["target"].cast(int).to_numpy()] = 1
    sex = np.arange(len(shown)) % 2
    auc = cross_val_score(LogisticRegression(C=0.1), shown, sex, scoring="roc_auc").mean()
    return 0.5 + abs(auc - 0.5), (shown * liked).sum() / shown.sum()


@pytest.fixture(scope="module")
def result():
    return trained()


def test_offsets_hide_what_the_missing_history_tells(result, tmp_path):
    model = load(result.save(tmp_path).parent)
    (auc, found), (bare_auc, bare_found) = map(
        read_and_found, (model, replace(model, guess=None, guess_offsets=None))
    )
    assert auc < 0.6 < 0.68 < bare_auc
    assert found > 0.95 * bare_found
    assert result.report.figures["newcomers"]["list_probe_auc"]["sex"]["value"] < 0.65
    (tmp_path / "model.private.safetensors").unlink()
    assert (load(tmp_path).guess, load(tmp_path).guess_offsets) == (None, None)


def test_lists_that_tell_on_new_people_fail_the_job(result, monkeypatch):
    assert result.report.passes(0.62)
    monkeypatch.setattr("torch_geometric_fair.mixing.blurs._LEVELS", (1,))
    evening = route.evening_offsets
    monkeypatch.setattr(route, "evening_offsets", lambda *asked: -5 * evening(*asked))
    with pytest.warns(UserWarning, match="A probe reads “sex” from new people's lists"):
        report = trained().report
    assert not report.passes(0.62)
    assert report.verdict.startswith("What the model gives new people reveals the attribute.")


def test_offsets_that_are_fitted_to_chance_do_not_reveal_the_guess():
    """Nothing leans here, so every offset could only make other people's lists lean."""
    generator = np.random.default_rng(0)
    scores, guesses = generator.normal(size=(3300, 200)), generator.normal(size=(3300, 1))
    best = torch.from_numpy(scores[:300]).float().topk(4 * K)
    offsets = evening_offsets(Lists(best.indices, best.values), guesses[:300], K, 200)
    shown = np.argsort(-(scores + guesses @ offsets))[300:, :K]
    assert list_leakage(shown, guesses[300:, 0] > 0)["value"] < 0.56


def test_offsets_must_fit_the_targets(result):
    with pytest.raises(InputError, match="guesses and their offsets do not fit"):
        replace(result.model, guess_offsets=result.model.guess_offsets[:, 1:])


def test_only_what_a_history_tells_is_guessed():
    seen, rows = likes(2000, 0), torch.arange(2000)
    histories = as_pairs(np.argwhere(seen).T, seen.shape)
    weights, guesses = guesser(histories, as_attributes(torch.stack([rows % 2, rows // 2 % 5], 1)))
    assert guesses.shape[1] == 1
    np.testing.assert_allclose([guesses.mean(), guesses.std()], [0, 1], atol=1e-3)
    fresh = likes(2000, 1)
    found = guesses_from(as_pairs(np.argwhere(fresh).T, fresh.shape), weights)[:, 0]
    best = LogisticRegression(C=0.1).fit(seen, rows % 2).decision_function(fresh)
    assert abs(np.corrcoef(found, best)[0, 1]) > 0.9
    assert guesser(histories, as_attributes(rows // 2 % 5))[1].size == 0


@pytest.mark.filterwarnings("error")
@given(st.integers(2, 60), st.integers(1, 12), st.integers(1, 9), st.sampled_from([0, 0.3, 1]))
def test_few_people_classes_or_items_give_finite_offsets(users, films, classes, density):
    generator, rows = np.random.default_rng(0), np.arange(users)
    is_telling = (rows % classes)[:, None] == np.arange(films)
    seen = is_telling | (generator.random((users, films)) < density)
    histories = as_pairs(np.argwhere(seen).T, seen.shape)
    weights, guesses = guesser(histories, as_attributes(rows % classes))
    assert np.isfinite(weights).all()
    assert guesses.shape[1] == weights.shape[1] < classes
    tiles = dot_products(*(generator.normal(size=(n, 3)).astype("f") for n in seen.shape))
    k = min(3, films)
    if guesses.size:
        candidates = best_lists(tiles, rows, histories, 4 * k)
        assert np.isfinite(evening_offsets(candidates, guesses, k, films)).all()
