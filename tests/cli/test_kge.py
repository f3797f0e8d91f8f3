import numpy as np
import pytest

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.demo_data import people_triples

LINES = ["\t".join(triple) + "\n" for triple in people_triples(0, 200)]


@pytest.mark.parametrize("model", ["transe", "transh", "transr", "transd"])
def test_the_report_is_about_the_saved_model(run, write, tmp_path, model):
    parts = (
        [line for i, line in enumerate(LINES) if i % 11 > 1],
        LINES[::11],
        [*LINES[1::11], "<b>\tknows\tperson1\n"],
    )
    train, valid, test = (write(f"{i}.tsv", "".join(part)) for i, part in enumerate(parts))
    report = run(
        "kge",
        train,
        "--valid",
        valid,
        "--test",
        test,
        "--model",
        model,
        "--dim",
        16,
        "--epochs",
        21,
    )

    graph, saved = (
        KnowledgeGraph.from_files(train, valid, test),
        NamedModel.load(tmp_path / "out/model.safetensors"),
    )
    assert report["test"] == rank_triples(saved.model, graph.test, graph.triples).to_dict()
    assert report["test"]["hits@10"] > 0.25
    assert report["triples"]["train"] == len(parts[0])
    assert report["triples"]["test_with_unseen_entity"] >= 1
    assert report["valid"]["mrr"] == pytest.approx(
        max(epoch.get("valid_mrr", 0) for epoch in report["curves"])
    )
    assert "valid_mrr" in report["curves"][-1]
    arrays = np.load(tmp_path / "out/embeddings.npz")
    assert arrays["ids"].tolist() == saved.entities
    np.testing.assert_array_equal(arrays["embeddings"], saved.model.entity_embeddings().detach())
    assert "data:image/png" in (tmp_path / "out/report.html").read_text()


def test_one_file_is_split_by_the_seed(run, write):
    path = write("all.tsv", "".join(LINES))
    first, again, other = (run("kge", path, "--epochs", 2, "--seed", seed) for seed in (1, 1, 2))
    assert first == again
    assert first["test"] != other["test"]
    assert first["triples"]["train"] == len(LINES)
    assert sum(first["triples"][part] for part in ("fitted", "valid", "test")) == len(set(LINES))


def test_a_graph_too_small_to_split_says_that_nothing_was_measured(run, write):
    report = run("kge", write("tiny.nt", '<x:a> <x:r> <x:b> .\n<x:a> <x:n> "A" .\n'), "--epochs", 2)
    assert report["test"] is None
    assert "1 triples with a literal" in report["notes"][0]


@pytest.mark.long
def test_defaults_on_fb15k_237(run, data_folder):
    train, valid, test = (
        data_folder / "fb15k-237" / f"{split}.txt.gz" for split in ("train", "valid", "test")
    )
    report = run("kge", train, "--valid", valid, "--test", test)
    assert report["triples"]["train"] == 272_115
    assert report["test"]["mrr"] >= 0.28


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a\tr\tb\nc\td\ne\tr\tf\n", [], "line 2: found 2 fields"),
        ("head,relation,tail\n", [], "has no triples"),
        ("a\tr\tb\n", ["--model", "nonesuch"], "--model"),
        ("a\tr\tb\n", ["--lr", "0"], "--lr should be"),
        ("a\tr\tb\n", ["--test", "absent.tsv"], "absent.tsv: No such file"),
    ],
)
def test_a_mistake_gets_one_line(refusal, write, text, arguments, message):
    assert message in refusal("kge", write("t.tsv", text), *arguments)
