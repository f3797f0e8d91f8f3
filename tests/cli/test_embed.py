import gzip
import json

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors

from tests.helpers import one_hot, planted_graph, relative_leakage

QUICK = ("--dim", 8, "--walks-per-node", 20)


@pytest.fixture
def files(write, tmp_path, monkeypatch):
    data = planted_graph()
    write("edges.csv", "".join(f"n{a},n{b}\n" for a, b in data.edge_index.T.tolist()))
    rows = "".join(f"n{i},{'FM'[i % 2]},{i / 7},x\n" for i in range(121))
    write("nodes.csv", "id,sex,age,same\n" + rows)
    monkeypatch.chdir(tmp_path)
    return "edges.csv", "--nodes", "nodes.csv"


def test_exported_embeddings_are_orthogonal_under_the_users_ids(run, files):
    options = "--sensitive", "sex", "--sensitive", "age", "--debias", "monet", "--format=word2vec"
    report = run("embed", *files, *options, *QUICK)
    saved = np.load("out/embeddings.npz")
    numbers = torch.tensor([int(name[1:]) for name in saved["ids"]])
    columns = torch.cat([one_hot(numbers % 2), numbers[:, None] / 7], dim=1)
    assert sorted(numbers.tolist()) == list(range(121))
    assert relative_leakage(torch.from_numpy(saved["embeddings"]), columns) < 1e-6
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.95
    assert report["utility"]["held_out"]
    assert report["utility"]["link_auc_within"]["sex"]["value"] > 0.65
    text = KeyedVectors.load_word2vec_format("out/embeddings.txt")
    np.testing.assert_array_equal(text[saved["ids"].tolist()], saved["embeddings"])


@pytest.mark.parametrize("model", ["glove", "glove-meta"])
def test_without_debiasing_the_attribute_is_only_audited(run, files, model):
    report = run(
        "embed", *files, "--sensitive", "sex", "--debias", "none", "--model", model, *QUICK
    )
    assert report["leakage"]["relative_leakage"] > 0.01
    assert report["before"] is None


@pytest.mark.parametrize("model", ["deepwalk", "node2vec --q 0.5 --num-negatives 3"])
def test_skip_gram_takes_monet(run, files, model):
    report = run(
        "embed", *files, "--sensitive", "sex", "--strength", 1, "--model", *model.split(), *QUICK
    )
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.95
    assert report["leakage"]["relative_leakage"] < 1e-6
    assert report["utility"]["link_auc_within"]["sex"]["value"] > 0.65


@pytest.mark.parametrize("model", ["glove", "glove-meta", "deepwalk", "node2vec"])
def test_the_removal_keeps_the_links(run, files, model):
    report = run("embed", *files, "--sensitive", "sex", "--model", model, *QUICK)
    saved = np.load("out/embeddings.npz")
    (edgeless,) = saved["embeddings"][saved["ids"] == "n120"]
    np.testing.assert_allclose(edgeless, saved["embeddings"].mean(axis=0), atol=1e-5)
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.8
    assert report["leakage"]["finding"] != "leaks"
    assert report["utility"]["link_auc_within"]["sex"]["value"] > 0.65


def test_classes_too_small_to_match_are_named(run, refusal, files, write):
    options = "--sensitive", "town", "--holdout", 0, *QUICK
    write("nodes.csv", "id,town\n" + "".join(f"n{i},t{i // 2}\n" for i in range(120)))
    assert "60 classes among 120 nodes" in refusal("embed", *files, *options)
    towns = ["hamlet"] * 2 + ["east", "west"] * 59
    write("nodes.csv", "id,town\n" + "".join(f"n{i},{t}\n" for i, t in enumerate(towns)))
    (warning,) = (note for note in run("embed", *files, *options)["notes"] if "Warning" in note)
    assert "['hamlet']. They are too small to match" in warning


def test_class_labels_are_shown_as_text(run, files, write, tmp_path):
    labels = ("<script>", r"$\unknown$")  # Matplotlib would fail on the second
    write("nodes.csv", "id,sex\n" + "".join(f"n{i},{labels[i % 2]}\n" for i in range(121)))
    run("embed", *files, "--sensitive", "sex", "--holdout", 0, *QUICK)
    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert labels[1] in page


def test_a_seed_repeats_a_run(run, files):
    def vectors(seed):
        assert run("embed", "edges.csv", "--seed", seed, "--holdout", 0, *QUICK)["leakage"] is None
        return np.load("out/embeddings.npz")["embeddings"]

    assert np.array_equal(vectors(3), vectors(3))
    assert not np.array_equal(vectors(3), vectors(4))


def test_audit_agrees_with_the_run_that_made_the_embeddings(run, files):
    made = run("embed", *files, "--sensitive", "sex", "--debias", "none", "--holdout", 0, *QUICK)
    audited = run(
        "audit", "out/embeddings.npz", *files[1:], "--sensitive", "sex", "--edges", "edges.csv"
    )
    for part, key in (("leakage", "strongest_probe_auc"), ("leakage", "relative_leakage")):
        assert audited[part][key] == pytest.approx(made[part][key], abs=0.02)
    assert audited["utility"]["link_auc"] == pytest.approx(made["utility"]["link_auc"], abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("empty.csv", "graph is empty"),
        ("negative.csv", "line 2: column 3 ('-1') is a negative weight"),
        ("edges.csv --nodes nodes.csv --sensitive race", "no column 'race'"),
        ("edges.csv --nodes nodes.csv --sensitive same", "same has only one value (x)"),
        ("other.csv --nodes nodes.csv --sensitive sex", "matches a node of other.csv"),
        ("edges.csv --sensitive sex", "--nodes and --sensitive go together"),
        ("edges.csv --debias monet", "needs --nodes and --sensitive"),
        ("edges.csv --model deepwalk --q 2", "need --model node2vec"),
        ("edges.csv --num-negatives 2", "does not apply to --model glove"),
        ("edges.csv --dim 0", "--dim"),
        ("edges.csv --lr 1000 --dim 8", "training diverged"),
        ("spaced.csv --format word2vec", "cannot hold an id with a space"),
    ],
)
def test_a_mistake_gets_one_line(refusal, files, write, arguments, message):
    write("empty.csv", "source,target\n")
    write("negative.csv", "1,2,1\n2,3,-1\n")
    write("other.csv", "1,2\n2,3\n")
    write("spaced.csv", "from,to\na b,c\n")
    assert message in refusal("embed", *arguments.split())


@pytest.mark.long
def test_the_demo_ends_with_before_after_and_the_path(run, capsys, tmp_path):
    report = run("demo")
    printed = capsys.readouterr().out
    assert printed.rstrip().endswith(f"Report: {tmp_path / 'out' / 'report.html'}")
    owners = json.loads((tmp_path / "out" / "federate" / "report.json").read_text())["owners"]
    assert [each["gain"]["value"] > 0.04 for each in owners.values()] == [True] * 3
    for job in ("recommend", "classify"):
        verdict = json.loads((tmp_path / "out" / job / "report.json").read_text())["verdict"]
        assert verdict in printed.replace("\n", " ")
    for study in (report, report["before"]):
        assert f"{study['utility']['link_auc']['value']:.3f}" in printed
        assert f"{study['leakage']['strongest_probe_auc']:.3f}" in printed
    assert report["leakage"]["finding"] == "not found"
    assert report["before"]["leakage"]["finding"] == "leaks"


def test_political_blogs(run, data_folder):
    folder = data_folder / "polblogs-monet"
    table = ("--nodes", folder / "memberships.txt", "--sensitive", 2)
    report = run("embed", folder / "graph.txt", *table, "--dim", 16, "--debias", "monet")
    after, before = (r["leakage"]["attributes"][0]["probes"] for r in (report, report["before"]))
    assert before[0]["accuracy"]["value"] >= 0.93
    assert after[0]["accuracy"]["value"] <= 0.55
    assert report["leakage"]["strongest_probe_auc"] > 0.85
    assert report["verdict"].startswith("These embeddings still reveal")


@pytest.mark.long
@pytest.mark.parametrize(
    ("edges", "nodes", "column", "classes"),
    [
        ("polblogs-monet/graph.txt", "polblogs-monet/memberships.txt", 2, 2),
        ("cora/cora.cites", "cora/cora.content.gz", 1435, 7),
        ("nba/nba_relationship.txt", "nba/nba.csv", "country", 2),
    ],
)
def test_defaults_on_real_graphs(run, data_folder, edges, nodes, column, classes):
    report = run(
        "embed", data_folder / edges, "--nodes", data_folder / nodes, "--sensitive", column
    )
    assert len(report["leakage"]["attributes"][0]["classes"]) == classes
    assert report["leakage"]["finding"] != "leaks"
    assert report["utility"]["link_auc"]["low"] > 0.6


@pytest.mark.long
def test_defaults_on_a_large_graph_without_an_attribute(run, data_folder, write):
    packed = (data_folder / "ca-astroph-lcc" / "astro-ph-cc1.jlg").read_bytes()
    report = run("embed", write("astro.csv", gzip.decompress(packed).partition(b"\n")[2]))
    assert report["embeddings"] == {"rows": 17_903, "dimensions": 128}
    assert report["utility"]["link_auc"]["value"] > 0.95


@pytest.mark.parametrize("debias", ["monet", "nonlinear"])
def test_local_counts_keep_the_guarantee_after_smoothing(run, refusal, files, debias):
    options = "--sensitive", "sex", "--debias", debias, "--counting", "local"
    report = run("embed", *files, *options, *QUICK)
    saved = np.load("out/embeddings.npz")
    vectors = torch.from_numpy(saved["embeddings"]).double()
    groups = torch.tensor([int(name[1:]) % 2 for name in saved["ids"]])
    is_orthogonal = relative_leakage(vectors - vectors.mean(dim=0), one_hot(groups)) < 1e-6
    assert is_orthogonal == (debias == "monet")
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.95
    assert report["utility"]["link_auc_within"]["sex"]["value"] > 0.65
    assert debias == "monet" or report["leakage"]["finding"] != "leaks"
    assert "need --counting full" in refusal("embed", *files, *options, "--window-size", 3)
