"""A recommender in use: new people, similar items, filters, floors and updates."""

import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import cosine_similarity
from torch_geometric.data import HeteroData

from torch_geometric_fair import load, pipelines
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.lightning import LinkPredictorDataModule
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.mixing import added
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn.embedding.fold_in import fitted_map
from torch_geometric_fair.pipelines.recommendation import blends, choice
from torch_geometric_fair.pipelines.recommendation.route_cleaning import RouteCleaner
from torch_geometric_fair.pipelines.recommendation.update import Earlier
from torch_geometric_fair.utils.errors import InputError

QUICK = {"dim": 9, "epochs": 8, "regularization": 0.5, "bipartite": True}
GENRES = ["war", "love", "crime", "space"]


def ratings(users, seed=0):
    """User i likes mostly films of genre i % 4, which film j has if j % 4 is the same."""
    user, film = np.meshgrid(users, np.arange(120), indexing="ij")
    chances = np.where(user % 4 == film % 4, 0.4, 0.02)
    likes = np.random.default_rng(seed).random(user.shape) < chances
    return pl.DataFrame({"user": user[likes], "film": film[likes]})


EDGES = ratings(np.arange(400))
USERS = pl.DataFrame({"id": range(600), "sex": ["F", "M"] * 300})
FILMS = pl.DataFrame({"id": range(124), "genre": GENRES * 31, "stock": ["yes"] * 120 + ["no"] * 4})


def genres(table):
    return set(table["target"].cast(int) % 4)


@pytest.fixture(scope="module")
def plain():
    return pipelines.recommend(EDGES, items=FILMS, **QUICK)


@pytest.fixture(scope="module")
def cleaned():
    return pipelines.recommend(EDGES, nodes=USERS, sensitive="sex", holdout=0, **QUICK)


def test_a_newcomer_gets_the_best_unseen_items_of_their_taste(plain, tmp_path):
    model, history = load(plain.save(tmp_path).parent), [2, 6, 10, 14, 18]
    found = model.recommend_for(torch.tensor(history), k=10)
    assert genres(found) == {2}
    scores = model.target_vectors @ model.vector_for(history)
    scores[history] = -np.inf
    assert found["target"].cast(int).to_list() == scores.topk(10).indices.tolist()
    assert found.equals(plain.model.recommend_for(history, k=10))
    figures = plain.report.figures["newcomers"]
    assert figures["ndcg"] > 0.9 * figures["trained_ndcg"]


def test_unknown_items_empty_histories_and_filters_that_leave_nothing(plain):
    model = plain.model
    with pytest.warns(UserWarning, match="2 of the history's 3 targets are unknown"):
        assert model.recommend_for([1, "x", "y"]).equals(model.recommend_for(1))
    stranger = model.recommend("nobody", allow_new=True)
    assert model.recommend_for([])["target"].equals(stranger["target"])
    for empty in (model.recommend_for([1], among=[1]), model.recommend(0, among=[])):
        assert empty.columns[-3:] == ["target", "rank", "score"]
        assert empty.is_empty()


def test_ids_may_be_whole_floats_and_a_filter_that_matches_nothing_warns(plain):
    model = plain.model
    best = model.recommend_for([2.0, 6.0])["target"]
    assert best.equals(model.recommend_for([2, 6])["target"])
    without = model.recommend_for([2, 6], exclude=np.array([float(best[0]), np.nan]))
    assert without["target"][0] == best[1]
    with pytest.warns(UserWarning, match="exclude= has no id of a target; its first is 'Heat'"):
        model.recommend(0, exclude=["Heat"])


def test_the_map_is_least_squares_where_rows_are_many():
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(5000, 4)), generator.normal(size=(5000, 2))
    y[:, 0] += x[:, 1] + 3
    inputs = np.hstack([x, np.ones((5000, 1))])
    expected = LinearRegression().fit(x, y).predict(x)
    np.testing.assert_allclose(inputs @ fitted_map(inputs, y), expected, atol=1e-3)


def test_users_are_blended_with_their_history_only_where_validation_gains():
    graph = HeteroData(user={"num_nodes": 400}, film={"num_nodes": 120})
    graph["user", "likes", "film"].edge_index = torch.tensor(EDGES.to_numpy().T)
    feed, tastes = LinkPredictorDataModule(graph, num_val=0.2), torch.eye(4).repeat(130, 1)
    noisy = tastes + torch.randn(520, 4) * (torch.arange(520) < 400)[:, None]
    model = SimpleNamespace(name="free", popularity=0)
    assert choice.best_blends(model, noisy, feed)[0] is blends.with_history
    assert (blends.with_history(noisy, feed) - tastes).norm() < 0.55 * (noisy - tastes).norm()
    knowing = torch.cat([torch.from_numpy(feed.pairs("val").toarray()).float(), torch.eye(120)])
    assert choice.best_blends(model, knowing, feed) == []

    z, edges = blends.with_history(noisy, feed).numpy(), feed.pairs("train").toarray()
    span = edges.T @ edges @ z[400:]
    u, values, v = np.linalg.svd(z[:400] @ z[400:].T + edges @ span @ np.linalg.pinv(span))
    z = blends.with_edges(torch.from_numpy(z), feed).numpy()
    np.testing.assert_allclose(z[:400] @ z[400:].T, u[:, :4] * values[:4] @ v[:4], atol=1e-3)


def test_a_newcomers_vector_is_filtered_and_what_serves_it_is_private(plain, cleaned, tmp_path):
    histories = ratings(np.arange(400), 1).group_by("user", maintain_order=True).agg("film")["film"]

    def gap(model):
        z = torch.stack([model.vector_for(films) for films in histories])[:, :-1]
        return float((z[::2].mean(dim=0) - z[1::2].mean(dim=0)).norm() / z.std(dim=0).norm())

    pipelines.recommend(EDGES, nodes=USERS, sensitive="sex", debias="monet", **QUICK).save(tmp_path)
    assert gap(load(tmp_path)) < 0.3 < 1 < gap(plain.model)
    # Here the attribute is half of a person's taste, and no filter takes that away.
    assert cleaned.report.figures["newcomers"]["noise_share"] > 0.7
    z = torch.stack([cleaned.model.vector_for(films) for films in histories])
    assert audit_embeddings(z, torch.arange(400) % 2).strongest_probe_auc < 0.62
    assert cleaned.report.figures["newcomers"]["leakage"]["attributes"][0]["name"] == "sex"
    (tmp_path / "model.private.safetensors").unlink()
    with pytest.raises(InputError, match="cannot serve new people"):
        load(tmp_path).recommend_for([1])
    with pytest.raises(InputError, match="file beside it"):
        pipelines.recommend(EDGES, from_=tmp_path)


def test_similar_items_are_the_highest_cosines(plain):
    cosines = cosine_similarity(plain.item_embeddings[:, :-1])[5]
    found = plain.model.similar_items(5, k=8)
    np.testing.assert_allclose(found["score"], np.sort(cosines)[::-1][1:9], atol=1e-5)
    assert genres(found) == {1}
    with pytest.raises(InputError, match="no vector for a target 'x'"):
        plain.model.similar_items("x")


def test_items_are_excluded_or_chosen_in_a_call_or_for_everyone(plain):
    model, best = plain.model, plain.model.recommend(0)["target"].to_list()
    assert model.recommend(0, k=18, exclude=best[:2])["target"].to_list() == best[2:]
    assert model.recommend(0, among=[best[7], "x", best[3]])["target"].to_list() == [
        best[3],
        best[7],
    ]
    assert genres(model.restricted(among=range(3, 124, 4)).recommend()) == {3}
    rules = {"among": ["genre=War", "genre=love"], "exclude": ["stock=no", "id=4"]}
    found = pipelines.recommend(EDGES, items=FILMS, **rules, **QUICK).recommendations
    assert set(found["target"].cast(int)) == {i for i in range(120) if i % 4 < 2} - {4}


def test_an_item_without_ratings_goes_to_those_who_like_its_genre(plain):
    assert plain.report.figures["counts"]["targets_placed_by_features"] == 4
    found = plain.model.recommend(range(40), k=1, among=range(120, 124))
    assert (found["source"].cast(int) % 4).equals(found["target"].cast(int) % 4)


def test_a_weight_is_confidence():
    both = pl.concat([EDGES, ratings(np.arange(400) + 1).with_columns(pl.col("user") - 1)])
    both = both.unique(maintain_order=True)
    for shift in (0, 1):
        is_played = (pl.col("user") + shift) % 4 == pl.col("film") % 4
        weighted = both.with_columns(weight=pl.when(is_played).then(50).otherwise(1))
        found = pipelines.recommend(weighted, top=5, **QUICK).recommendations
        assert (
            found.select(user=pl.col("source").cast(int), film=pl.col("target").cast(int))
            .select(is_played.mean())
            .item()
            > 0.9
        )


@pytest.mark.parametrize("removal", [{}, {"nodes": USERS[:400], "sensitive": "sex"}])
def test_the_written_lists_meet_each_floor(removal):
    floors = ["genre=war:0.4", "genre=love:0.3"]
    result = pipelines.recommend(EDGES, items=FILMS, min_exposure=floors, **removal, **QUICK)
    table, figures = result.recommendations, result.report.figures["min_exposure"]
    attention = 1 / np.log2(table["rank"].to_numpy() + 1)
    shares = np.bincount(table["target"].cast(int) % 4, attention)[:2] / attention.sum()
    found = [row["after"] for row in figures["groups"]]
    np.testing.assert_allclose(found, shares)
    assert (shares >= [0.4, 0.3]).all()
    assert removal or shares.sum() < 0.73  # balancing the lists moves the shares too
    assert removal or figures["ndcg"]["after"] < figures["ndcg"]["before"]


def test_floors_that_cannot_be_met_are_named():
    floors = ["genre=war:0.7", "genre=love:0.7"]
    assert (
        "misses the 70.0%"
        in pipelines.recommend(EDGES, items=FILMS, min_exposure=floors, **QUICK).report.verdict
    )
    for wrong, problem in (("genre=war", "takes COLUMN=VALUE:SHARE"), ("genre=x:0.1", "no item")):
        with pytest.raises(InputError, match=problem):
            pipelines.recommend(EDGES, items=FILMS, min_exposure=wrong, **QUICK)


GROWN = pl.concat(
    [
        EDGES.filter(pl.col("user") != 7),
        ratings(np.arange(400, 600), 2),
        pl.DataFrame({"user": range(1, 200, 4), "film": [501] * 50}),
    ]
)


def test_an_update_keeps_the_old_in_place_and_learns_the_new(plain):
    update = pipelines.recommend(GROWN, from_=plain)
    rows = [int(name) for name in update.ids[:399]]
    cosines = torch.cosine_similarity(plain.embeddings[rows, :-1], update.embeddings[:399, :-1])
    figures = update.report.figures["update"]
    assert figures["median_cosine"] == pytest.approx(float(cosines.median()))
    assert cosines.median() > 0.95
    assert (figures["new_sources"], figures["new_targets"], "7" in update.ids) == (200, 1, False)
    assert genres(update.model.recommend(402, k=5)) == {2}
    assert genres(update.model.similar_items(501, k=5)) == {1}
    assert update.report.figures["test"]["sources"] <= 250  # only new edges test it
    with pytest.raises(InputError, match="has seen 5 edges of test"):
        pipelines.recommend(GROWN, from_=plain, test=EDGES[:5])
    with pytest.raises(InputError, match="cannot change"):
        pipelines.recommend(GROWN, from_=plain, dim=4)


def test_an_update_cleans_old_and_new_and_measures_what_a_comparison_shows(cleaned):
    with pytest.raises(InputError, match="was cleaned of 'sex'"):
        pipelines.recommend(GROWN, from_=cleaned)
    with warnings.catch_warnings(action="error", category=UserWarning):
        update = pipelines.recommend(GROWN, from_=cleaned, nodes=USERS, sensitive="sex")
    report = update.report
    assert torch.equal(update.embeddings[8:400], cleaned.embeddings[8:400])
    assert report.strongest_probe_auc < 0.6
    assert report.figures["update"]["new"]["finding"] != "leaks"
    assert report.figures["update"]["moves"] is None
    assert "old users keep their vectors exactly" in report.verdict


@pytest.fixture
def _without_a_filter(monkeypatch):
    monkeypatch.setattr(RouteCleaner, "_gentlest", lambda *_: None)


@pytest.mark.usefixtures("_without_a_filter")
@pytest.mark.parametrize(("count", "known"), [(18, 18), (80, 80), (80, 0), (80, 40)])
def test_few_new_users_are_cleaned_too(cleaned, count, known):
    edges = pl.concat([EDGES, ratings(np.arange(400, 400 + count), 2)])
    options = {"nodes": USERS[: 400 + known], "sensitive": "sex", "holdout": 0}
    update = pipelines.recommend(edges, from_=cleaned, **options)
    z, stand_ins = update.embeddings, update.report.figures["unknown"]
    if known < count:  # old users, who stay, could not stand in for them
        assert stand_ins["leakage"]["attributes"][0]["known_rows"] == known // 2
    assert torch.equal(z[:400], cleaned.embeddings[:400])
    orders = [torch.arange(count), *(torch.randperm(count) for _ in range(500))]
    gap, *by_chance = (
        z[400:][each].view(count // 2, 2, -1).mean(0).diff(dim=0).norm() for each in orders
    )
    assert gap < np.quantile(by_chance, 0.99)


@pytest.mark.usefixtures("_without_a_filter")
def test_new_users_that_leak_fail_the_update(cleaned, monkeypatch):
    def sparing(earlier, removal, table, *_):
        return earlier._with_old_in_place(table[: len(earlier.is_old)]), removal

    monkeypatch.setattr(Earlier, "cleaned", sparing)
    with pytest.warns(UserWarning, match="On the new users: A probe reads"):
        update = pipelines.recommend(GROWN, from_=cleaned, nodes=USERS, sensitive="sex", holdout=0)
    assert update.report.verdict.startswith("These embeddings reveal the attribute of the users")


@pytest.mark.usefixtures("_without_a_filter")
def test_after_a_model_that_leaked_everyone_is_cleaned_and_the_report_warns(plain):
    report = pipelines.recommend(GROWN, from_=plain, nodes=USERS, sensitive="sex", holdout=0).report
    moves = report.figures["update"]["moves"]
    assert report.strongest_probe_auc < 0.6 < moves["strongest_probe_auc"]
    assert report.figures["update"]["new"]["finding"] != "leaks"
    assert "Give nobody both releases" in report.verdict


@pytest.mark.parametrize(("women", "stay"), [(0.5, True), (0.97, False)])
def test_old_people_cannot_stay_where_looking_new_tells_the_group(women, stay):
    new = torch.arange(1500) >= 1000
    group = as_attributes(
        torch.rand(1500) < torch.where(new, women, 0.3 + 0.2 * stay), "categorical"
    )
    x = torch.randn(1500, 8) + 2 * new[:, None]
    x[new, 0] += 3 * group[0].values[new].float()  # which their own removal will take away
    assert added.can_stay(Removal(), x, group, new, ~new, [group[0].name], False) == stay


@pytest.mark.parametrize("debias", ["none", "monet", "nonlinear"])
def test_smoothed_vectors_serve_every_removal_and_an_update(debias, monkeypatch):
    scored = choice._with_best_popularity

    def favoured(table, feed, least):
        ndcg, weight = scored(table, feed, least)
        return ndcg + least, weight

    monkeypatch.setattr(choice, "_with_best_popularity", favoured)
    users = USERS.with_columns(sex=pl.col("id") // 4 % 2)
    options = {"nodes": users, "sensitive": "sex", "debias": debias, "max_rows": 500}
    first = pipelines.recommend(EDGES, **options, **QUICK)
    for result in (first, pipelines.recommend(GROWN, from_=first, **options)):
        figures = result.report.figures
        assert result.report.settings["model"] == "smoothed"
        assert (
            figures["test"]["ndcg@20"] > 2 * figures["baselines"]["most_popular"]["test"]["ndcg@20"]
        )
    if debias == "monet":
        is_second = torch.tensor([int(name) // 4 % 2 == 1 for name in result.ids])
        means = (result.embeddings[rows].mean(dim=0) for rows in (is_second, ~is_second))
        torch.testing.assert_close(*means, atol=1e-4, rtol=0)
