import csv
import json
import re

import numpy as np
import polars as pl
import pytest
import safetensors.torch
from sklearn.metrics import ndcg_score

from tests.helpers import planted_graph
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.pipelines.demo_data import write_ratings

QUICK = "--dim", 8, "--epochs", 4, "--regularization", 0.5


def vectors(path):
    with np.load(path) as stored:
        return dict(zip(stored["ids"].tolist(), stored["embeddings"], strict=True))


def lists(folder):
    found = {}
    with (folder / "recommendations.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            found.setdefault(row["source"], []).append(row["target"])
            assert int(row["rank"]) == len(found[row["source"]])
    return found


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """One run with default settings and test edges, some of which are in the ratings too."""
    folder = tmp_path_factory.mktemp("films")
    write_ratings(folder, 1, 800)
    edges = pl.read_csv(folder / "ratings.csv", infer_schema=False)
    extra = pl.DataFrame({"user": ["new", "3"], "film": ["0", "unseen"]})
    test = pl.concat([edges[::5], extra])
    test.write_csv(folder / "test.csv")
    with (folder / "users.csv").open("a") as file:
        file.write("idle,F\n")
    files = folder / "ratings.csv", "--test", folder / "test.csv", "--nodes", folder / "users.csv"
    arguments = *files, "--sensitive", "gender", "--bipartite", "--out", folder / "out"
    assert main(["recommend", *map(str, arguments), "--max-auc", "0.65"]) == 0
    report = json.loads((folder / "out" / "report.json").read_text())
    return folder / "out", report, set(edges.rows()) - set(test.rows()), set(test.rows())


def test_the_lists_are_the_best_unseen_targets_and_the_report_measures_them(films):
    out, report, train, test = films
    model, found = Recommender.load(out / "model.safetensors"), lists(out)
    users, items = vectors(out / "embeddings.npz"), vectors(out / "item_embeddings.npz")
    products = np.array(list(users.values())) @ np.array(list(items.values())).T
    is_left_out = np.array([[i == "unseen" or (u, i) in train for i in items] for u in users])
    is_left_out[tuple(model.seen)] = True  # with any that were withheld
    offsets = (
        np.zeros((2, 1, 1)) if model.offsets is None else model.offsets[:, model.groups].numpy()
    )
    choosing, ordering = np.where(is_left_out, -9e9, products + offsets)
    scores = np.where(choosing >= np.sort(choosing)[:, [-20]], ordering, -9e9)
    for user, row in zip(users, scores, strict=True):
        listed = row[[model.targets.index(name) for name in found[user]]]
        np.testing.assert_allclose(listed, np.sort(row)[::-1][:20], atol=1e-4)

    held = np.array([[(u, i) in test for i in items] for u in users])
    rows = held.any(axis=1)
    assert report["test"]["ndcg@20"] == pytest.approx(ndcg_score(held[rows], scores[rows], k=20))
    recalls = [sum((u, i) in test for i in found[u]) for u in users] / held.sum(axis=1).clip(min=1)
    assert report["test"]["recall@20"] == pytest.approx(recalls[rows].mean())


def test_the_attribute_is_gone_and_the_report_says_who_pays(films):
    out, report, _, _ = films
    assert report["leakage"]["strongest_probe_auc"] < 0.6
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.75
    popular = report["baselines"]["most_popular"]["test"]["ndcg@20"]
    assert report["test"]["ndcg@20"] > max(
        0.85 * report["before"]["test"]["ndcg@20"], 1.5 * popular
    )
    assert [row["group"] for row in report["cost"]] == [None, "F", "M"]
    women = report["test"]["groups"]["gender"]["F"]["ndcg"]["value"]
    assert report["cost"][1]["after"] == pytest.approx(women)
    assert f"{women:.3f}" in (out / "report.html").read_text()
    before, after = (r["lists"]["probe_auc"]["gender"]["value"] for r in (report["before"], report))
    assert after < 0.6 < 0.8 < before
    assert re.search(rf"lists [^.]*AUC {after:.2f}", report["verdict"])
    public = safetensors.torch.load_file(out / "model.safetensors")
    assert set(public) == {"ids", "source_vectors", "target_vectors", "newcomer", "suggestible"}


def test_the_model_gives_the_same_lists_and_newcomers_one_of_their_own(films, tmp_path):
    out, report, _, _ = films
    model, found = Recommender.load(out / "model.safetensors"), lists(out)
    assert model.recommend([7])["target"].to_list() == found["7"]
    assert model.recommend([7], k=5)["target"].to_list() == found["7"][:5]
    stranger = model.recommend(["nobody"], allow_new=True)["target"].to_list()
    assert stranger == found["new"] == found["idle"]
    assert report["counts"]["sources_without_edges"] == 2
    with pytest.raises(ValueError, match="'nobody' is no known source"):
        model.recommend(["nobody"])

    with safetensors.safe_open(out / "model.safetensors", "pt") as file:
        header = file.metadata()
    tensors = safetensors.torch.load_file(out / "model.safetensors")
    tensors |= safetensors.torch.load_file(out / "model.private.safetensors")
    for change in ({"seen": tensors["seen"] + 9999}, {"suggestible": tensors["suggestible"][1:]}):
        safetensors.torch.save_file(tensors | change, tmp_path / "bad", header)
        with pytest.raises(ValueError, match="not a saved recommender"):
            Recommender.load(tmp_path / "bad")


def test_one_side(run, write, tmp_path):
    edges = planted_graph().edge_index.T.tolist()
    path = write("edges.csv", "".join(f"{a},{b}\n" for a, b in [*edges, (3, 3)]))
    table = write("nodes.csv", "id,age\n" + "".join(f"{i},{20.5 + i % 2}\n" for i in range(121)))
    options = "--nodes", table, "--sensitive", "age", "--top", 3
    report, found = run("recommend", path, *options, *QUICK), lists(tmp_path / "out")
    assert not (tmp_path / "out" / "item_embeddings.npz").exists()
    assert [len(each) for each in found.values()] == [3] * 121
    suggested = [[int(a), int(b)] for a, targets in found.items() for b in targets]
    assert not any(pair in edges or pair[1] in (pair[0], 120) for pair in suggested)
    before, after = (each["lists"]["same_group"]["age"] for each in (report["before"], report))
    assert before["share"] > after["share"] + 0.15
    assert after["neutral"] == pytest.approx(0.5)
    gaps = [each["test"]["dyadic_parity"]["age"]["rank_gap"] for each in (report, report["before"])]
    assert gaps[0] < gaps[1]
    assert {"ndcg@3", "ndcg@20"} < set(report["baselines"]["common_neighbours"]["test"])


def test_repeats_dislikes_and_a_user_who_has_seen_everything(run, write, tmp_path):
    rows = ["ann,a,1,2024-03-01", "ann,a,5,2024-01-01", "ann,b,4,2024-01-02", "cy,d,-1,2024-01-03"]
    rows += [f"bo,{film},5,2024-02-01" for film in "abc"]
    path = write("r.csv", "\n".join(["user,film,rating,date", *rows]))
    kinds = write("films.csv", "id,genre\na,<b>x\nb,y\nc,y\n")
    options = "--bipartite", "--min-weight", 4, "--items", kinds, "--item-group", "genre"
    report, found = run("recommend", path, *options, *QUICK), lists(tmp_path / "out")
    assert (found["ann"], sorted(found["cy"]), "bo" in found) == (["c"], [*"abc"], False)
    assert [report["counts"][key] for key in ("liked", "disliked", "short_lists")] == [4, 2, 3]
    assert "1 edges repeat a pair; only the latest counts" in " ".join(report["notes"])
    assert "genre" not in report["lists"]["exposure"]  # its groups are a handful each
    assert "<b>x" not in (tmp_path / "out" / "report.html").read_text()


def test_a_split_by_time_tests_the_latest_edges(run, write):
    rows = [f"u{i % 30},f{i // 30 + i % 2},{i}" for i in range(270)]
    rows += [f"u{i},premiere,{999 + i}" for i in range(30)]
    path = write("r.csv", "\n".join(["a,b,time", *rows[::-1]]))
    report = run("recommend", path, "--split", "time", *QUICK)
    assert (report["test"]["sources"], report["test"]["recall@20"]) == (30, 0)
    assert report["counts"]["targets"] == 11  # the two sides were noticed


def test_no_id_runs_as_a_formula_and_our_readers_get_it_back(run, write, tmp_path):
    ids = ["=1+1", "+a", "-5", "@x", "'=1+1", "'plain", 'a,"b']
    path = tmp_path / "edges.csv"
    pl.DataFrame({"source": ids, "target": ids[1:] + ids[:1]}).write_csv(path)
    run("recommend", path, *QUICK)
    assert set(lists(tmp_path / "out")) == {"'" + each for each in ids[:5]} | set(ids[5:])
    run("embed", tmp_path / "out" / "recommendations.csv", "--dim", 2, out=tmp_path / "again")
    assert set(vectors(tmp_path / "again" / "embeddings.npz")) == set(ids)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--min-weight", 3, "--no-weights"], "needs ratings"),
        (["--min-weight", 9], "no edge to train on"),
        (["--split", "time"], "needs a column"),
        (["--debias", "monet"], "needs --nodes"),
        (["--test", "edges.csv"], "no edge to train on"),
        (["--test", "other.csv"], "does not fit"),
        (["--items", "other.csv", "--item-group", "target"], "two sides"),
    ],
)
def test_refusals(refusal, write, monkeypatch, tmp_path, options, problem):
    write("edges.csv", "source,target,weight\na,b,1\nb,c,2\n")
    write("other.csv", "source,target\nx,y\n")
    monkeypatch.chdir(tmp_path)
    assert problem in refusal("recommend", "edges.csv", *options)


@pytest.mark.long
def test_movielens_meets_its_targets(run, data_folder):
    folder = data_folder / "ml-100k"
    files = folder / "u1.base.gz", "--test", folder / "u1.test", "--nodes", folder / "u.user"
    report = run("recommend", *files, "--bipartite", "--sensitive", 3)
    assert report["before"]["test"]["ndcg@20"] > 0.53
    assert report["leakage"]["strongest_probe_auc"] <= 0.6
    assert report["lists"]["probe_auc"]["column 3"]["value"] <= 0.6
    # Everyone, women and men: within 0.02 of the NDCG of 0.2.0, whose result could be read.
    for row, earlier in zip(report["cost"], (0.537, 0.497, 0.553), strict=True):
        assert row["after"] >= earlier - 0.02
