"""The file with the plain name is safe to pass on."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import safetensors.torch
import torch

from tests import release
from tests.release import v0_2
from tests.release.v0_2 import examples
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.federated.network.state.archive import Archive
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.nn.kge import NamedModel

MODEL, PRIVATE, FACTS = (
    "model.safetensors",
    "model.private.safetensors",
    "model.facts.private.parquet",
)
SKETCHED = release.DATA / "models/sketched.safetensors"


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples.write_inputs()
    before = os.umask(0o022)
    yield
    os.umask(before)


def train(name, *more, out="out"):
    assert main([*examples.RUNS[name].split(), *more, "--out", out]) == 0


def tensors_in(path):
    return set(safetensors.torch.load_file(path))


def closed_files(folder="out"):
    return {path.name for path in Path(folder).iterdir() if path.stat().st_mode & 0o777 == 0o600}


def test_a_recommender_without_its_edges_says_that_it_cannot_leave_them_out():
    train("two-sided")
    assert closed_files() == {PRIVATE, "recommendations.csv"}
    assert tensors_in(f"out/{PRIVATE}") == {"seen", "fold_in"}
    plain = Recommender.load(shutil.copy(f"out/{MODEL}", "."))
    assert plain.seen is None
    with pytest.warns(UserWarning, match="do not leave out what a source has seen"):
        best = plain.recommend(k=1)["target"].to_list()
    scores = (plain.source_vectors @ plain.target_vectors.T).argmax(dim=1)
    assert best == [plain.targets[each] for each in scores]


def test_uncleaned_second_vectors_are_private_too():
    train("one-sided")
    private = {name.partition(".")[0] for name in tensors_in(f"out/{PRIVATE}")}
    assert private == {"seen", "target_vectors", "fold_in", "filter"}
    assert tensors_in(f"out/{MODEL}") == {"source_vectors", "newcomer", "suggestible", "ids"}
    with pytest.raises(ValueError, match="cannot make lists"):
        Recommender.load(shutil.copy(f"out/{MODEL}", ".")).recommend()
    train("one-sided", "--debias", "none")
    assert tensors_in(f"out/{PRIVATE}") == {"seen", "fold_in"}


def test_an_equalisers_scores_are_private(capsys):
    train("equalized")
    assert closed_files() == {PRIVATE, "predictions.csv"}
    assert not any("equalizer" in name for name in tensors_in(f"out/{MODEL}"))
    again = pl.read_csv(examples.answer("equalized", f"out/{MODEL}"))["score"]
    assert again.to_list() == pytest.approx(pl.read_csv("out/predictions.csv")["score"].to_list())
    assert main([*examples.QUESTIONS["equalized"].split(), shutil.copy(f"out/{MODEL}", ".")]) == 2
    assert "cannot decide without its equaliser" in capsys.readouterr().err
    train("classifier")
    assert not Path("out", PRIVATE).exists()


def test_a_classifier_stores_no_word_or_number_of_a_handful():
    row = pl.int_range(pl.len())
    pl.read_csv("people.csv").with_columns(
        illness=pl.when(row < 4).then(pl.lit("porphyria")).otherwise(pl.lit("healthy")),
        debt=pl.when(row == 7).then(98765),
    ).write_csv("people.csv")
    train("classifier")
    stored = Path("out", MODEL).read_bytes()
    assert [word in stored for word in (b"healthy", b"porphyria", b"98765")] == [True, False, False]


def test_facts_are_private_and_belong_to_one_model(capsys):
    train("complex")
    train("complex", "--seed", "1", out="other")
    assert closed_files() == {FACTS}
    examples.answer("complex", "out")
    assert closed_files("asked-complex") == {"predictions.csv"}
    NamedModel.load(f"out/{MODEL}").save(f"out/{MODEL}")
    assert Path("out", FACTS).exists()
    shutil.copy(f"other/{FACTS}", "out")
    assert main([*examples.QUESTIONS["complex"].split(), "out"]) == 2
    assert "was saved with another model" in capsys.readouterr().err
    NamedModel.load(f"other/{MODEL}").save(f"out/{MODEL}")
    assert not Path("out", FACTS).exists()


def test_released_facts_go_with_their_model_and_a_users_table_stays(write):
    shutil.copytree(v0_2.DATA / "complex", "out")
    own, model = write("out/graph.facts.parquet", "mine"), NamedModel.load(SKETCHED)
    model.save(f"out/{MODEL}")
    model.save("out/graph.safetensors")
    assert (Path("out/model.facts.parquet").exists(), own.exists()) == (False, True)


def test_sketches_are_private():
    whole = NamedModel.load(SKETCHED)
    whole.save(f"out/{MODEL}")
    assert closed_files() == {PRIVATE}
    assert not any("evidence" in name for name in tensors_in(f"out/{MODEL}"))
    loaded = NamedModel.load(f"out/{MODEL}").model
    torch.testing.assert_close(loaded.state_dict(), whole.model.state_dict())
    with pytest.raises(ValueError, match="give the file with the plain name"):
        NamedModel.load(f"out/{PRIVATE}")

    examples.answer("complex", shutil.copy(f"out/{MODEL}", "."))
    notes = json.loads(Path("asked-complex/report.json").read_text())["notes"]
    assert "have none of their gain" in notes[0]
    NamedModel(whole.model.model, whole.entities, whole.relations).save(f"out/{MODEL}")
    assert os.listdir("out") == [MODEL]


def test_a_peer_does_not_carry_on_without_its_sketches():
    named = NamedModel.load(SKETCHED)
    archive = Archive(Path("run"), named)
    for number in (1, 2):
        archive.save_model(number, named.model)
    archive.drop_models_before(2)
    assert sorted(os.listdir("run")) == ["model-2.private.safetensors", "model-2.safetensors"]
    Path("run/model-2.private.safetensors").unlink()
    with pytest.raises(ValueError, match="is missing"):
        archive.load_model(2)


def test_a_private_file_of_another_save_or_a_damaged_one_is_refused():
    model = Recommender.load(v0_2.DATA / "two-sided" / MODEL)
    model.save(f"out/{MODEL}")
    replace(model, seen=model.seen[:, 1:]).save(f"other/{MODEL}")
    shutil.copy(f"other/{PRIVATE}", "out")
    with pytest.raises(ValueError, match="was saved with another model"):
        Recommender.load(f"out/{MODEL}")
    Path("out", PRIVATE).write_text("junk")
    with pytest.raises(ValueError, match=f"{PRIVATE} is not the private part"):
        Recommender.load(f"out/{MODEL}")
