import gzip
import json

import polars as pl
import pytest
import torch

from tests.helpers import people_graph, randomised
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.triples.facts import write_facts
from torch_geometric_fair.io.triples.labels import read_labels
from torch_geometric_fair.nn import kge
from torch_geometric_fair.pipelines.knowledge_graph.names import as_names, facts_of

GRAPH = people_graph(40)
FACTS = set(as_names(GRAPH.train, GRAPH).iter_rows())


def named_model(kind=kge.TransE, **options):
    model = randomised(kind(GRAPH.num_nodes, GRAPH.num_relations, 8, **options))
    return kge.NamedModel(model, GRAPH.entities, GRAPH.relations)


@pytest.fixture
def saved(tmp_path):
    named_model().save(tmp_path / "m.safetensors")
    write_facts(tmp_path / "m.safetensors", facts_of(GRAPH, GRAPH))
    return tmp_path / "m.safetensors"


@pytest.mark.parametrize(
    ("kind", "options"), [(kge.TransE, {"p_norm": 2}), (kge.TransH, {}), (kge.ComplEx, {})]
)
def test_answers_are_those_of_scoring_every_triple(run, write, tmp_path, saved, kind, options):
    named = named_model(kind, **options)
    named.save(saved)
    write_facts(saved, facts_of(GRAPH, GRAPH))
    town = next(tail for head, name, tail in FACTS if (head, name) == ("person3", "lives_in"))
    queries = [("person3", "?", town), ("?", "lives_in", town), ("person3", "knows", "?")]
    lines = "".join(",".join(each) + "\n" for each in [*queries, ("person3", "knows", town)])
    run("predict", saved, "--queries", write("q.csv", lines), "--top", 4)

    expected = []
    for query in queries:
        place = query.index("?")
        names = GRAPH.relations if place == 1 else GRAPH.entities
        triples = [t for n in names if (t := (*query[:place], n, *query[place + 1 :])) not in FACTS]
        head, relation, tail = GRAPH.encode(triples).T
        scores, model = named.model(head, relation, tail), named.model
        if kind is kge.ComplEx and place == 0:
            inverse = model.query(model.node_emb(tail), model.rel_inverse(relation))
            scores = model.match(inverse, model.node_emb(head))
        order = scores.argsort(descending=True).tolist()
        rows = [
            (*triples[i], r + 1, pytest.approx(scores[i].item(), abs=1e-4))
            for r, i in enumerate(order)
        ]
        expected += rows[:4]
    expected += [row for row in rows if row[2] == town]
    table = pl.read_csv(tmp_path / "out/predictions.csv")
    assert table.columns == ["head", "relation", "tail", "rank", "score"]
    assert table.rows() == expected


def test_known_facts_are_marked_and_labels_ask_and_answer(run, write, tmp_path, saved):
    labels = write("l.tsv", "person3\t=Ann\nlives_in\tlives in\n")
    query = "--head", "=Ann", "--relation", "lives in", "--labels", labels, "--top", 999
    more = write("more.tsv", "person3\tlives_in\tperson5\nnobody\tlives_in\tperson5\n")
    run("predict", saved, *query, "--keep-known", "--known", more)
    table = pl.read_csv(tmp_path / "out/predictions.csv")
    assert (len(table), set(table["head_label"])) == (GRAPH.num_nodes, {"'=Ann"})
    towns = {tail for head, name, tail in FACTS if (head, name) == ("person3", "lives_in")}
    assert set(table.filter("known")["tail"]) == towns | {"person5"}


def test_refusals(refusal, write, saved):
    assert "'persn3'; the nearest are ['person3'" in refusal(
        "predict", saved, "--head", "persn3", "--relation", "knows"
    )
    assert "two or three" in refusal("predict", saved, "--head", "person3")
    assert "one place" in refusal("predict", saved, "--queries", write("q.tsv", "?\tknows\t?\n"))
    labels = "--labels", write("l.csv", "person1,Ann\nperson2,Ann\n")
    assert "several" in refusal("predict", saved, "--head", "Ann", "--tail", "person3", *labels)
    saved.with_suffix(".facts.private.parquet").write_text("junk")
    assert "damaged" in refusal("predict", saved, "--head", "person1", "--tail", "person3")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "Q1\tAnn, Lee\nP2\tknows\nQ9\tother\n"),
        ("a.csv", 'Label,note,ID\r\n"Ann, Lee",x,Q1\r\n\r\nknows,y,P2\r\n'),
        ("a.csv", "Our names\nid;name\nQ1;Ann, Lee\nP2;knows\n"),
        ("a.json.gz", json.dumps({"Q1": {"label": "Ann, Lee"}, "P2": "knows", "Q3": {}})),
    ],
)
def test_labels_as_users_save_them(tmp_path, name, content):
    data = content.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert read_labels([tmp_path / name], ["Q1", "P2", "Q3"], Choices()) == {
        "Q1": "Ann, Lee",
        "P2": "knows",
    }


def test_known_is_matched_by_name_and_bare_numbers_get_a_warning():
    named, facts = named_model(), sorted(FACTS)
    names = ["stranger", *GRAPH.entities[::-1]], GRAPH.relations[::-1]
    other = KnowledgeGraph(*names, KnowledgeGraph(*names, [[0, 0, 0]]).encode(facts))
    friends = {tail for head, name, tail in FACTS if (head, name) == ("person3", "knows")}
    for known in (other, other.train, other.triples, facts, GRAPH.train):
        found = {name for name, _ in named.top_tails("person3", "knows", 999, known)}
        assert set(GRAPH.entities) - found == friends != set()
    with pytest.warns(UserWarning, match="model's numbering"):
        named.top_tails("person3", "knows", known=torch.cat([other.train[:1] * 0]))
