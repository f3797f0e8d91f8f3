import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from torch_geometric_fair import pipelines
from torch_geometric_fair.utils.errors import InputError

PEOPLE, ITEMS, K = 900, 200, 8
NODES = pd.DataFrame({"id": range(PEOPLE), "gender": np.resize(["F", "M"], PEOPLE)})


def lists_of(taste=1.0, is_apart=None):
    is_apart = np.arange(PEOPLE) % 2 if is_apart is None else is_apart
    scores = np.random.default_rng(0).gumbel(size=(PEOPLE, ITEMS))
    return np.argsort(-scores - taste * np.outer(is_apart, np.arange(ITEMS) < 40))[:, :K]


def long(lists):
    columns = {"user": np.arange(len(lists)).repeat(K), "item": lists.ravel()}
    return pd.DataFrame(columns | {"rank": np.resize(range(1, K + 1), lists.size)})


def audit(table, nodes=NODES, **options):
    return pipelines.audit_lists(table, nodes=nodes, sensitive="gender", **options).report


def _packed(form):
    return lambda lists: pd.DataFrame({"user": range(PEOPLE), "items": map(form, lists.tolist())})


def _wide(lists):
    return pd.DataFrame(lists).add_prefix("item_").reset_index(names="user_id")


LAYOUTS = {
    "ranks": lambda lists: long(lists).sample(frac=1, random_state=0),
    "scores": lambda lists: long(lists).eval("score = 1 / rank").drop(columns="rank")[::-1],
    "row order": lambda lists: long(lists)[["user", "item"]],
    "wide": _wide,
    "wide, in another order": lambda lists: _wide(lists).iloc[:, ::-1],
    "wide with scores": lambda lists: _wide(lists).assign(score_0=0.5),
    "spaces": _packed(lambda row: " ".join(map(str, row))),
    "brackets": _packed(str),
    "bars": _packed(lambda row: "|".join(map(str, row))),
}


@pytest.fixture(scope="module")
def held():
    chosen = np.random.default_rng(1).random((PEOPLE, ITEMS)) < 0.03
    chosen[np.arange(PEOPLE), np.where(np.arange(PEOPLE) % 2, lists_of()[:, 0], 0)] = True
    return chosen, pd.DataFrame(np.argwhere(chosen), columns=["user", "item"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_leak_and_scikit_learns_ndcg(layout, held, tmp_path):
    lists, scores = lists_of(), np.zeros((PEOPLE, ITEMS))
    np.put_along_axis(scores, lists, np.arange(K, 0, -1), axis=1)
    LAYOUTS[layout](lists).to_csv(tmp_path / "lists.csv", index=False)
    report = audit(tmp_path / "lists.csv", test=held[1])
    assert report.sentences[0] == "The lists reveal “gender”."
    assert not report.passes(0.6)
    for first, group in enumerate("FM"):
        found = report.to_dict()["test"]["groups"]["gender"][group]["ndcg"]["value"]
        assert found == pytest.approx(ndcg_score(held[0][first::2], scores[first::2], k=K))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_audit_of_embeddings_refuses_lists(layout, tmp_path):
    LAYOUTS[layout](lists_of()).to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(InputError, match=r"`pipelines\.audit_lists`"):
        pipelines.audit(tmp_path / "lists.csv", nodes=NODES, sensitive="gender")


@pytest.mark.parametrize(
    "columns", [{"p": 0.3}, {"decision": "yes"}, {"score": 0.3, "approved": 1}, {"x": 640}]
)
def test_the_audit_of_embeddings_refuses_scores(columns):
    with pytest.raises(InputError, match=r"`pipelines\.audit_decisions`"):
        pipelines.audit(NODES[["id"]].assign(**columns), nodes=NODES, sensitive="gender")


def test_whole_or_named_coordinates_are_still_embeddings():
    generator, options = np.random.default_rng(0), {"nodes": NODES, "sensitive": "gender"}
    for x in (
        generator.integers(-127, 128, (PEOPLE, 4)),
        generator.integers(256, size=(PEOPLE, 16)),
    ):
        table = pd.DataFrame(x).add_prefix("d").reset_index(names="id")
        notes = pipelines.audit(table, dry_run=True, **options).report.notes
        assert f"900 embeddings of {x.shape[1]} dimensions" in notes[0]
    table = NODES[["id"]].assign(score=generator.random(PEOPLE))
    notes = pipelines.audit(table, vector_column="score", dry_run=True, **options).report.notes
    assert "900 embeddings of 1 dimensions" in notes[0]


def test_lists_that_ignore_the_group_pass_unless_they_are_few():
    assert audit(long(lists_of(0))).passes(0.6)
    few = audit(long(lists_of(0)[:100]))
    assert "cannot tell" in few.sentences[0]
    assert not few.passes(0.75)


def test_one_exposed_class_is_not_lost_in_the_mean():
    nodes = NODES.assign(gender=np.resize(list("abcdefghi"), PEOPLE))
    report = audit(long(lists_of(1.5, np.arange(PEOPLE) % 9 == 0)), nodes)
    assert report.to_dict()["lists"]["probe_auc"]["gender"]["value"] < 0.6
    assert "the class “a”" in report.explain(0.6)


def test_exposure_of_items_and_of_people():
    lists, weights = lists_of(), 1 / np.log2(np.arange(K) + 2)
    items = pl.DataFrame({"item": range(400), "kind": ["old"] * 40 + ["new"] * 360})
    found = audit(long(lists), items=items, item_group="kind").to_dict()["lists"]
    share = ((lists < 40) * weights).sum() / weights.sum() / PEOPLE
    assert found["exposure"]["kind"]["old"] == pytest.approx({"share": share, "neutral": 0.1})
    assert found["coverage"] == 0.5

    table = long(lists).assign(
        user=lambda t: "p" + t["user"].astype(str), item=lambda t: "p" + t["item"].astype(str)
    )
    nodes = NODES.assign(id=lambda t: "p" + t["id"].astype(str))
    same = audit(table, nodes).to_dict()["lists"]["same_group"]["gender"]["share"]
    assert same == pytest.approx((lists % 2 == np.arange(PEOPLE)[:, None] % 2).mean())


@pytest.mark.parametrize(
    ("table", "options", "problem"),
    [
        (long(lists_of()).rename(columns={"rank": "n"}), {}, "may order the lists"),
        (long(lists_of()).set_axis(["user", "a", "b"], axis=1), {}, "pass target_column="),
        (long(lists_of()), {"test": pd.DataFrame({"user": [0], "item": ["x"]})}, "does not fit"),
        (long(lists_of()).assign(user=lambda t: t["user"] + 5000), {}, "matches a node"),
    ],
)
def test_what_is_in_doubt_is_asked(table, options, problem):
    with pytest.raises(InputError, match=problem):
        audit(table, **options)
