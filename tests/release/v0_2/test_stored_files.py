"""What version 0.2.0 saved opens, and gives that version's answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.torch
import torch
from polars.testing import assert_frame_equal

from tests.release.v0_2 import DATA, examples
from tests.release.v0_2.examples import GROUP, NEW, X
from torch_geometric_fair import removal
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.nn import Recommender

with np.load(DATA / "answers.npz") as archive:
    ANSWERS = {name: torch.from_numpy(archive[name]) for name in archive}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples.write_inputs()


def assert_same_table(table, path):
    assert_frame_equal(table, pl.read_csv(path), check_dtypes=False, rel_tol=1e-4, abs_tol=1e-5)


@pytest.mark.parametrize("name", ["two-sided", "one-sided"])
def test_a_recommender(name):
    model = Recommender.load(DATA / name / "model.safetensors")
    assert_same_table(model.recommend(k=3), DATA / name / "recommendations.csv")
    model.save("again.safetensors")
    again = Recommender.load("again.safetensors")
    assert_same_table(again.recommend(k=3), DATA / name / "recommendations.csv")


@pytest.mark.parametrize(("name", "edges"), [("two-sided", "ratings"), ("one-sided", "edges")])
def test_a_recommender_serves_new_people_once_it_is_continued(name, edges):
    earlier = Recommender.load(DATA / name)
    with pytest.raises(ValueError, match="run recommend --from"):
        earlier.recommend_for(earlier.targets[:2])
    assert main(["recommend", f"{edges}.csv", "--from", str(DATA / name), "--out", "out"]) == 0
    model = Recommender.load("out")
    assert (model.learned, len(model.recommend_for(model.targets[:2], k=3))) == (4, 3)


@pytest.mark.parametrize("name", examples.QUESTIONS)
def test_a_classifier_or_a_complex_model_with_its_facts(name):
    answered = examples.answer(name, DATA / name / "model.safetensors")
    assert_same_table(pl.read_csv(answered), DATA / f"{name}.csv")


def test_a_complex_model_is_continued_with_its_facts():
    assert main(["kge", "ann.tsv", "--from", str(DATA / "complex"), "--out", "out"]) == 0
    notes = " ".join(json.loads(Path("out/report.json").read_text())["notes"])
    assert "0 new entities and 0 new triples" in notes
    assert "no file of facts" not in notes


@pytest.mark.parametrize("name", examples.REMOVERS)
def test_a_remover(name):
    path = DATA / f"removers/{name}.safetensors"
    remover, state = removal.load(path), safetensors.torch.load_file(path)
    assert repr(remover) == repr(examples.REMOVERS[name])
    torch.testing.assert_close(remover.state_dict(), state, rtol=0, atol=0)
    cleaned = remover.transform(X[NEW], GROUP[NEW])
    if name not in examples.WITHOUT_A_MAP:
        torch.testing.assert_close(cleaned, ANSWERS[name], rtol=1e-4, atol=1e-5)
        return
    torch.testing.assert_close(cleaned.mean(dim=0), state["mean"].float(), rtol=0, atol=0.1)
    planted_gap = cleaned[GROUP[NEW] == 1].mean(dim=0) - cleaned[GROUP[NEW] == 0].mean(dim=0)
    assert planted_gap.abs().max() < 0.3  # it was 2


@pytest.mark.parametrize("name", examples.BLANKS)
def test_a_state_dict(name):
    module = examples.BLANKS[name]()
    module.load_state_dict(torch.load(DATA / f"state_dicts/{name}.pt", weights_only=True))
    torch.testing.assert_close(examples.ask(module), ANSWERS[name], rtol=1e-4, atol=1e-5)


def test_a_witness_still_misses_its_ledger(capsys):
    shutil.copytree(DATA / "ann-state", "ann-state")
    assert main(["check", "sketch.toml"]) == 0
    assert "spent 8, remaining 0" in capsys.readouterr().out
    Path("ann-state/ledger.sqlite").unlink()
    assert main(["check", "sketch.toml"]) == 2
    assert "remembers 1" in capsys.readouterr().err
