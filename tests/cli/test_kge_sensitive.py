import numpy as np
import pytest
import torch
from scipy.stats import ttest_ind

from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.audit.giveaways import find_giveaways
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.io.triples.facts import read_facts
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.demo_data import people_triples
from torch_geometric_fair.pipelines.knowledge_graph.names import as_numbers
from torch_geometric_fair.pipelines.knowledge_graph.sensitive import take_sensitive

TRIPLES = list(dict.fromkeys(people_triples(0, 500)))
GENDER = {head: tail for head, relation, tail in TRIPLES if relation == "gender"}
FIRST, SECOND = sorted(set(GENDER.values()))
NEW = {f"person{i}" for i in range(420, 500)}
OLD = [each for each in TRIPLES if not NEW & set(each)]
QUICK = "--dim", 16, "--epochs", 20


def text(triples):
    return "".join("\t".join(each) + "\n" for each in triples)


def vectors(folder):
    with np.load(folder / "embeddings.npz") as file:
        return dict(zip(file["ids"], file["embeddings"], strict=True))


@pytest.mark.parametrize("model", ["transe", "transd", "complex"])
def test_the_saved_model_scores_with_cleaned_vectors(run, write, tmp_path, model):
    labels = write("labels.csv", f"id,label\n{FIRST},<i>one</i>\nprofession,job\n")
    options = "--sensitive", "gender", "--task", "profession", "--labels", labels, *QUICK
    triples = people_triples(0, 800)  # on 500 people, luck alone reaches an AUC of 0.61
    gender = {head: tail for head, relation, tail in triples if relation == "gender"}
    report = run("kge", write("all.tsv", text(triples)), "--model", model, *options)
    saved = NamedModel.load(tmp_path / "out/model.safetensors")
    facts, found = read_facts(tmp_path / "out/model.safetensors"), vectors(tmp_path / "out")
    assert saved.removed == ["gender"]
    assert "gender" not in [*saved.relations, *facts["relation"]]
    test, known = as_numbers(facts.filter(split="test"), saved), as_numbers(facts, saved)
    assert report["test"] == rank_triples(saved.model, test, known).to_dict()
    assert np.array_equal(saved.model.node_emb.weight.data, [found[e] for e in saved.entities])

    people = np.array([found[name] for name in gender])
    codes = torch.tensor([value == FIRST for value in gender.values()]).long()
    assert audit_embeddings(people, codes, seed=1).strongest_probe_auc < 0.6
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.65
    assert [row["group"] for row in report["groups"]] in (
        [None, "<i>one</i>", SECOND],
        [None, SECOND, "<i>one</i>"],
    )
    assert report["groups"][0]["after"] == pytest.approx(report["utility"]["ranking"]["mrr"])
    assert {each["relation"] for each in report["giveaways"]} == {"job", "skill", "works_for"}
    assert report["given_task"]["before"]["leakage"]["attributes"][0]["given"] == ["job"]
    assert "<i>" not in (tmp_path / "out/report.html").read_text()


def test_inverses_and_copies_go_too_and_odd_people_are_counted(write):
    train = [("a", "sex", "f"), ("b", "sex", "m"), ("b", "knows", "c"), ("c", "sex", "f")]
    train += [("f", "sex_of", "a"), ("m", "sex_of", "d"), ("b", "P21", "m"), ("d", "knows", "e")]
    test = [("c", "sex", "m"), ("m", "has", "b"), ("club", "has", "b"), ("e", "studies", "f")]
    files = write("train.tsv", text(train)), None, write("test.tsv", text(test))
    graph = KnowledgeGraph.from_files(*files, header=False)
    taken = take_sensitive(graph, ["sex"], {})
    assert taken.graph.relations == ["has", "knows", "studies"]
    assert taken.graph.test.tolist() == taken.graph.encode(test[2:]).tolist()
    (sex,) = taken.attributes
    known = {graph.entities[i]: sex.label(sex.values[i]) for i in sex.known.nonzero()[:, 0]}
    assert known == {"a": "f", "b": "m", "d": "m"}
    assert list(taken.counts["sex"].values())[:6] == [3, 1, 4, 2, 4, 4]


def test_every_spelling_of_the_relation_and_of_its_values_goes(write):
    rows = [("a", "gender", "female"), ("b", "Gender", "Female"), ("c", "GENDER ", "male")]
    rows += [("d", "gender", "unknown"), ("a", "knows", "b"), ("c", "knows", "d")]
    graph = KnowledgeGraph.from_files(write("all.tsv", text(rows)), header=False)
    taken = take_sensitive(graph, ["gender"], {})
    a, b, c, d = (taken.attributes[0].values[graph.entities.index(name)] for name in "abcd")
    assert taken.graph.relations == ["knows"]
    assert a == b != c
    assert d.isnan()
    assert taken.people[graph.entities.index("d")]


def test_giveaways_by_neighbour_by_its_group_and_by_having_the_relation():
    generator, people = np.random.default_rng(0), np.arange(600)
    group = people % 2
    tails = [600 + group, people ^ 1, 602 + generator.integers(40, size=600), 0 * people + 650]
    triples = [np.stack([people, 0 * people + r, tail], axis=1) for r, tail in enumerate(tails)]
    triples[3] = triples[3][:300:2]
    (attribute,) = as_attributes(np.concatenate([group, [-1] * 51]))
    found = find_giveaways(np.concatenate(triples), attribute, 0)
    aucs = {each["relation"]: each["auc"] for each in found if each["as"] == "head"}
    assert aucs == pytest.approx({0: 1, 1: 1, 3: 0.75})


@pytest.mark.parametrize("model", ["transr", "rotate"])
def test_an_update_keeps_the_old_and_learns_the_new(run, write, tmp_path, model):
    first, grown = tmp_path / "first", write("all.tsv", text([*TRIPLES, ("person0", "owns", "x")]))
    run("kge", write("old.tsv", text(OLD)), "--model", model, *QUICK, out=first)
    report = run("kge", grown, "--from", first, "--epochs", 20)
    before, after = vectors(first), vectors(tmp_path / "out")
    assert list(after)[: len(before)] == list(before)
    assert all(np.array_equal(after[name], vector) for name, vector in before.items())
    earlier, later = (read_facts(each / "model.safetensors") for each in (first, tmp_path / "out"))
    assert set(earlier.iter_rows()) < set(later.iter_rows())  # no test triple was ever trained on
    assert report["settings"]["model"] == model
    saved = NamedModel.load(tmp_path / "out/model.safetensors")
    about_new = later.filter(later["head"].is_in(NEW), split="train")
    assert rank_triples(saved.model, as_numbers(about_new, saved), None).hits(10) > 0.4


def test_an_update_learns_new_facts_about_old_entities(run, write, tmp_path):
    run("kge", write("old.tsv", text(OLD)), *QUICK, out=tmp_path / "first")
    grown = write("all.tsv", text([*OLD, ("person1", "knows", "person2")]))
    run("kge", grown, "--from", tmp_path / "first/model.safetensors")
    before, after = vectors(tmp_path / "first"), vectors(tmp_path / "out")
    assert [name for name in before if (before[name] != after[name]).any()] == [
        "person1",
        "person2",
    ]


def test_people_who_were_cleaned_with_the_proof_stay_in_a_provable_update(run, write, tmp_path):
    first, options = tmp_path / "first", ("--sensitive", "gender", "--debias", "provable")
    run("kge", write("old.tsv", text(OLD)), *options, "--dim", 8, "--epochs", 2, out=first)
    run("kge", write("all.tsv", text(TRIPLES)), "--from", first, *options, "--epochs", 2)
    before, after = vectors(first), vectors(tmp_path / "out")
    assert NamedModel.load(tmp_path / "out/model.safetensors").is_proved
    assert all(np.array_equal(after[name], before[name]) for name in set(GENDER) - NEW)


def test_an_update_removes_again_unasked(run, refusal, write, tmp_path):
    first, grown = tmp_path / "first", write("all.tsv", text(TRIPLES))
    run("kge", write("old.tsv", text(OLD)), "--sensitive", "gender", *QUICK, out=first)
    report, found = run("kge", grown, "--from", first), vectors(tmp_path / "out")
    assert "gender" not in NamedModel.load(tmp_path / "out/model.safetensors").relations
    assert report["new_entities"]["leakage"]["finding"] != "leaks"
    sides = ([found[n] for n in NEW if GENDER[n] == g] for g in (FIRST, SECOND))
    assert np.square(ttest_ind(*sides).statistic).mean() < 2  # a random split has 1
    before = vectors(first)
    assert all(np.array_equal(found[name], before[name]) for name in set(GENDER) - NEW)

    few = {f"person{i}" for i in range(420, 438)}
    some = write("few.tsv", text(each for each in TRIPLES if not (NEW - few) & set(each)))
    run("kge", some, "--from", first, out=tmp_path / "few")
    found = vectors(tmp_path / "few")
    assert all(np.array_equal(found[name], before[name]) for name in set(GENDER) - NEW)
    sides = ([found[n] for n in few if GENDER[n] == g] for g in (FIRST, SECOND))
    assert np.square(ttest_ind(*sides).statistic).mean() < 2
    bare = write("bare.tsv", text(each for each in TRIPLES if each[1] != "gender"))
    assert "was cleaned of 'gender'" in refusal("kge", bare, "--from", first)
    assert "has --dim 16" in refusal("kge", grown, "--from", first, "--dim", 128)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--sensitive", "Gendre"], "nearest are ['gender'"),
        (["--task", "profession"], "--task needs --sensitive"),
        (["--sensitive", "gender", "--task", "gender"], "another relation"),
        (["--sensitive", "gender", "--task", "job"], "no relation 'job'"),
        (["--max-auc", 0.6], "needs --sensitive"),
        (["--n3", 0.1], "n3 needs"),
    ],
)
def test_refusals(refusal, write, options, problem):
    assert problem in refusal("kge", write("all.tsv", text(TRIPLES)), *options)


@pytest.mark.parametrize("epochs", [23, 29])
def test_validation_does_not_depend_on_the_divisors_of_the_epochs(run, write, epochs):
    report = run("kge", write("all.tsv", text(OLD[:600])), "--dim", 4, "--epochs", epochs)
    assert [each["epoch"] for each in report["curves"] if "valid_mrr" in each] == [10, 20, epochs]
