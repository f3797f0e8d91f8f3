import numpy as np
import polars as pl
import pytest
import torch
from gensim.models import KeyedVectors

from torch_geometric_fair import removal
from torch_geometric_fair.datasets import load_embeddings, save_embeddings
from torch_geometric_fair.metadata.attributes import Attribute

GROUP = np.arange(300) % 3
IDS = ["=1+1", "007", *(f"p{i}" for i in range(2, 300))]


def sample(seed):
    noise = np.random.default_rng(seed).normal(size=(300, 8)) * np.linspace(1, 0.1, 8)
    return (noise + np.eye(8)[GROUP]).astype(np.float32)


@pytest.fixture
def files(tmp_path, write):
    save_embeddings(tmp_path / "new.parquet", sample(1), IDS)
    rows = "".join(f"{name},{'abc'[group]}\n" for name, group in zip(IDS, GROUP, strict=True))
    return tmp_path / "remover", tmp_path / "new.parquet", write("nodes.csv", "id,team\n" + rows)


def test_it_writes_what_the_remover_gives_in_every_format(run, files, tmp_path):
    remover, vectors, nodes = files
    (fitted := removal.LEACE().fit(sample(0), GROUP)).save(remover)
    formats = "--format", "csv", "--format", "parquet", "--format", "word2vec"
    report, expected = run("apply", remover, vectors, *formats), fitted.transform(sample(1))
    assert report["leakage"] is None
    assert any("not fitted on" in note for note in report["notes"])
    for ending in ("npz", "csv", "parquet", "txt"):
        matrix, ids = load_embeddings(tmp_path / f"out/embeddings.{ending}")
        assert ids == IDS
        np.testing.assert_allclose(matrix, expected, atol=1e-6)
    assert "\n'=1+1," in (tmp_path / "out/embeddings.csv").read_text()
    assert pl.read_parquet(tmp_path / "out/embeddings.parquet")["embedding"].dtype.size == 8
    by_gensim = KeyedVectors.load_word2vec_format(tmp_path / "out/embeddings.txt")
    np.testing.assert_allclose(by_gensim["007"], expected[1], atol=1e-6)

    report = run("apply", remover, vectors, "--nodes", nodes, "--sensitive", "team")
    aucs = [each["leakage"]["strongest_probe_auc"] for each in (report, report["before"])]
    assert aucs[0] < 0.65 < 0.75 < aucs[1]
    assert not (tmp_path / "out/embeddings.csv").exists()


def test_classes_are_matched_by_name(run, refusal, files, tmp_path):
    remover, vectors, nodes = files
    backwards = Attribute(torch.tensor(2.0 - GROUP), True, "team", ["c", "b", "a"])
    (fitted := removal.MONET().fit(sample(0), [backwards])).save(remover)
    assert "pass --nodes and --sensitive" in refusal("apply", remover, vectors)
    run("apply", remover, vectors, "--nodes", nodes, "--sensitive", "team")
    found = load_embeddings(tmp_path / "out/embeddings.npz")[0]
    np.testing.assert_allclose(found, fitted.transform(sample(1), 2 - GROUP), atol=1e-6)
    removal.MONET().fit(sample(0), GROUP).save(remover)
    assert "fitted on ['0', '1', '2']" in refusal(
        "apply", remover, vectors, "--nodes", nodes, "--sensitive", "team"
    )


def test_the_verdict_opens_with_a_warning_about_another_space(run, files):
    removal.LEACE().fit(sample(0)[:, ::-1], GROUP).save(files[0])
    assert run("apply", *files[:2])["verdict"].startswith("Warning: these vectors are unlike")


def test_a_device_that_is_not_there_is_refused(refusal, files):
    people = "--nodes", files[2], "--sensitive", "team"
    assert "'cuda:99' cannot be used" in refusal("filter", files[1], *people, "--device", "cuda:99")


def test_people_without_a_value_are_not_passed_over_when_too_few_can_stand_in(run, files, write):
    remover, vectors, _ = files
    removal.Provable().fit(sample(0), GROUP % 2).save(remover)
    rows = "".join(f"{IDS[i]},{GROUP[i] % 2 if i < 260 else ''}\n" for i in range(300))
    nodes = write("some.csv", "id,team\n" + rows)
    report = run("apply", remover, vectors, "--nodes", nodes, "--sensitive", "team")
    assert report["unknown"]["leakage"]["finding"] == "cannot tell"
    assert "was hidden, the audit cannot tell" in report["verdict"]
