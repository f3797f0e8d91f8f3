"""Noise hides what a filter leaves in a new person's vector."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from torch_geometric_fair import load, pipelines
from torch_geometric_fair.audit.sample_gate import SampleCheck
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.metrics.intervals import Estimate
from torch_geometric_fair.mixing.blurs import blurs, trusted_axes
from torch_geometric_fair.nn.embedding.blur import blurred
from torch_geometric_fair.pipelines.recommendation import job
from torch_geometric_fair.pipelines.recommendation.newcomers import Newcomers
from torch_geometric_fair.pipelines.recommendation.route_cleaning import RouteCleaner
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.removal import LEACE
from torch_geometric_fair.reporting.gate import Gate
from torch_geometric_fair.utils.errors import InputError

USERS = np.arange(1200)
SEX = USERS // 4 % 2


def likes(seed):
    """Each user has one of four genres, and one of eight niches, which tells their sex."""
    user, film = np.meshgrid(USERS, np.arange(168), indexing="ij")
    in_genre = np.where(user % 4 == film % 4, 0.4, 0.02)
    chances = np.where(film < 120, in_genre, 0.5 * (user // 4 % 8 == film % 8))
    return np.random.default_rng(seed).random(user.shape) < chances


@pytest.fixture(scope="module")
def watched():
    with patch.object(job, "_model", wraps=job._model) as spy:
        return trained(), spy.call_args.args


@pytest.fixture(scope="module")
def result(watched):
    return watched[0]


def trained():
    users, films = np.random.default_rng(0).permutation(np.argwhere(likes(0))).T
    edges = pl.DataFrame({"user": users, "film": films})
    nodes = pl.DataFrame({"id": USERS, "sex": np.array(["F", "M"])[SEX]})
    quick = {"dim": 13, "epochs": 8, "regularization": 0.5, "debias": "provable", "holdout": 0}
    return pipelines.recommend(edges, nodes=nodes, sensitive="sex", bipartite=True, **quick)


def read(z, groups):
    x = z[:, :-1] / z[:, :-1].std(dim=0)
    return 0.5 + abs(cross_val_score(SVC(), x, groups, scoring="roc_auc").mean() - 0.5)


def test_noise_hides_a_niche_that_the_filter_leaves_and_keeps_the_broad_taste(result, tmp_path):
    model, histories = load(result.save(tmp_path).parent), [*map(np.flatnonzero, likes(1))]
    noisy, bare = (
        torch.stack([each.vector_for(films) for films in histories])
        for each in (model, replace(model, blur=None))
    )
    assert read(noisy, SEX) < 0.6 < 0.7 < read(bare, SEX)
    best = [model.recommend_for(films, 1, among=range(120))["target"][0] for films in histories]
    assert (np.array(best, int) % 4 == USERS % 4).mean() > 0.75  # chance is a quarter
    quiet = torch.stack([without_noise(model).vector_for(films) for films in histories[:400]])
    share = 1 - float(quiet.var(dim=0).sum() / noisy.var(dim=0).sum())
    assert result.report.figures["newcomers"]["noise_share"] == pytest.approx(share, abs=0.05)
    (tmp_path / "model.private.safetensors").unlink()
    assert (load(tmp_path).blur, load(tmp_path).blur_keys) == (None, None)


def test_the_report_measures_the_very_lists_that_the_model_serves(watched):
    result, (data, _, _, route, _) = watched
    rows, films = np.arange(50), data.target_ids
    for row, listed in zip(rows, route.lists(rows, 5).targets.numpy(), strict=True):
        served = result.model.recommend_for(films[route.edges[[row]].indices].to_list(), 5)
        assert served["target"].to_list() == films[listed].to_list()


def without_noise(model):
    return replace(model, blur=model.blur * torch.tensor([[1], [1], [0]]))


def noise(model, history, **person):
    return (model.vector_for(history, **person) - without_noise(model).vector_for(history)).numpy()


def test_the_noise_seldom_changes_as_a_history_grows_and_never_for_a_named_person(result):
    model, history = result.model, list(range(80))
    first = noise(model, history)
    assert (first == noise(model, history[::-1])).all()
    stays = [np.allclose(first, noise(model, [*history, new]), atol=1e-5) for new in range(80, 168)]
    assert 0.75 < np.mean(stays) < 1
    named = noise(model, [1], person="ann")
    np.testing.assert_allclose(named, noise(model, history, person="ann"), atol=1e-5)
    assert not np.allclose(named, noise(model, [1], person="bo"), atol=1e-5)
    assert model.recommend_for([1], person=7).equals(model.recommend_for([1], person="7"))


def test_people_who_share_a_short_history_do_not_share_their_noise(result):
    z = torch.stack([result.model.vector_for([120 + user // 4 % 8]) for user in USERS[:400]])
    assert len(z.unique(dim=0)) == len(z)


def test_the_blur_must_fit_the_vectors(result):
    for wrong in ({"blur": result.model.blur[:, 1:]}, {"blur_keys": None}):
        with pytest.raises(InputError, match="blur and its keys do not fit"):
            replace(result.model, **wrong)


def test_trusted_axes_are_as_many_as_a_fitted_eraser_can_clean():
    """Against the best linear reader of what LEACE leaves in Gaussian groups."""
    groups, fresh = torch.arange(800) % 4 == 0, torch.arange(20_000) % 2 == 0
    width, aucs = round(trusted_axes(as_attributes(groups.long()), 0.6)), []
    gap = 3 * torch.eye(width)[0]
    for _ in range(10):
        eraser = LEACE().fit(torch.randn(800, width) + groups[:, None] * gap, groups.long())
        x = eraser.transform(torch.randn(20_000, width) + fresh[:, None] * gap)
        aucs.append(roc_auc_score(fresh, x @ (x[fresh].mean(dim=0) - x[~fresh].mean(dim=0))))
    assert np.mean(aucs) == pytest.approx(0.6, abs=0.015)


@given(st.integers(1, 12), st.floats(0.5, 15))
def test_no_more_axes_show_through_a_blur_than_are_trusted(width, most):
    generator = np.random.default_rng(0)
    x = (generator.normal(size=(2000, width)) * np.arange(1, width + 1) + 5).astype(np.float32)
    for _, blur in list(blurs(x, most))[:2]:
        z = blurred(x, blur, [generator] * len(x))
        shown = sum(np.corrcoef(a, b)[0, 1] ** 2 for a, b in zip(x.T, z.T, strict=True))
        assert shown < most + 0.3
        np.testing.assert_allclose(z.mean(axis=0), 5, atol=1.5)


def cleaner(gap, users=2400, new=0):
    """Each user likes one film of their own, whose first channel leans on their group."""
    group = torch.arange(users) % 2
    x = np.random.default_rng(0).normal(size=(users, 4)).astype(np.float32)
    x[:, 0] += gap * group.numpy()
    vectors = Vectors(x, x, x.mean(axis=0), *np.full((2, users), True))
    edges = scipy.sparse.eye_array(users, format="csr")
    lists, is_new = SimpleNamespace(seed=0, seen=edges), np.arange(users) >= users - new
    people = Newcomers.of([vectors] * 2, [edges] * 2, lists, 4, is_new)
    assert not new or is_new[people.held].all()
    return RouteCleaner(people, as_attributes(group), 5, 0, Fitter(False))


def test_a_history_that_tells_nothing_needs_no_filter_and_no_noise():
    clean = cleaner(0)
    route, rows = clean.within(0.6, None).final, clean.newcomers.held
    assert route.filter is None
    assert (route.sources(rows) == clean.newcomers.final.sources(rows)).all()


def test_a_filtered_vector_is_a_fifth_noise_even_if_the_check_sees_no_leak():
    """With a tenth, a filter that passed left MovieLens 1M's new users readable at 0.62."""
    people = cleaner(3).within(0.6, None)
    route, rows = people.final, people.held
    x, quiet = route.sources(rows), replace(route, blur=None).sources(rows)
    assert (x - quiet).var(axis=0).sum() / x.var(axis=0).sum() == pytest.approx(0.2, abs=0.03)


def test_with_too_few_people_to_check_all_get_the_same_vector():
    people = cleaner(3, users=24).within(0.6, None)
    assert not np.ptp(people.final.sources(people.held), axis=0).any()


@pytest.mark.parametrize("hides", [True, False])
def test_an_earlier_filter_is_kept_if_it_cleans_the_new_users(hides, monkeypatch):
    monkeypatch.setattr(RouteCleaner, "_gentlest", lambda *_: None)
    kept = torch.tensor([1.0 - hides, 1, 1, 1])
    earlier = SimpleNamespace(filter=lambda x: kept * x, blur=torch.eye(3)[:, [0] * 4])
    route = cleaner(3, new=600).within(0.6, earlier).final
    assert (route.filter is earlier.filter) == hides


def test_an_update_does_not_keep_one_vector_for_all():
    people = cleaner(3, new=600).within(0.6, SimpleNamespace(filter=None, blur=torch.zeros(3, 4)))
    assert np.ptp(people.final.sources(people.held), axis=0).all()


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(st.integers(2, 150), st.sampled_from([2, 3, 50]), st.sampled_from([0.1, 1]), st.booleans())
def test_few_people_of_any_kind_get_finite_vectors(users, values, known, is_number):
    generator = np.random.default_rng(0)
    column = np.where(generator.random(users) < known, np.arange(users) % values, np.nan)
    kind = "continuous" if is_number else "categorical"
    attributes = as_attributes(torch.from_numpy(column), kind)
    people = replace(cleaner(3, users), attributes=attributes, k=2).within(0.6, None)
    assert np.isfinite(people.final.sources(people.fitted)).all()


@pytest.mark.parametrize(("low", "passes"), [(0.58, True), (0.61, False)])
def test_a_sample_fails_the_gate_once_its_interval_is_over_the_limit(low, passes):
    gate = Gate([SampleCheck("“sex”", Estimate(0.66, low, 0.74))], promised=0.6)
    assert (not gate.objections(0.6)) == (not gate.failure) == passes
    assert "reads “sex” at AUC 0.660" in gate.explain(0.6)
