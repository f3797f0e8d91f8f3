import numpy as np
import pytest
import torch

from tests.helpers import one_hot, relative_leakage
from torch_geometric_fair import removal
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.nn import FANFilter

INPUT = ("x.npz", "--nodes", "nodes.csv", "--sensitive", "sex")
SEX, JOB = torch.arange(900) % 2, torch.arange(900) // 2 % 3


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    """How well FAN trains is tested with its module."""
    monkeypatch.setattr("torch_geometric_fair.lightning.fan.fan_data_module.STEPS_PER_EPOCH", 20)


@pytest.fixture
def x(write, tmp_path, monkeypatch):
    """The last 100 rows are not in the table."""
    x = torch.randn(900, 5)
    x[:, 0] = (x[:, 0] + SEX) * (1 + 2 * SEX)
    x[:, 2] *= 1 + 2 * SEX
    x[:, 1] += 4 * JOB
    np.savez(tmp_path / "x.npz", ids=np.arange(900), embeddings=x)
    write(
        "nodes.csv", "id,sex,job\n" + "".join(f"{i},{'FM'[i % 2]},j{JOB[i]}\n" for i in range(800))
    )
    monkeypatch.chdir(tmp_path)
    return x


def exported():
    return torch.from_numpy(np.load("out/embeddings.npz")["embeddings"])


def test_known_rows_are_matched_and_the_others_go_through_the_saved_filter(run, x):
    report = run("filter", *INPUT, "--task", "job", "--epochs", 2, "--curve", 30, "--curve", 0.1)
    assert report["before"]["leakage"]["strongest_probe_auc"] > 0.85
    assert report["leakage"]["strongest_probe_auc"] < 0.6
    assert (
        report["utility"]["task_auc"]["value"]
        > report["before"]["utility"]["task_auc"]["value"] - 0.03
    )
    assert report["unseen"]["leakage"]["attributes"][0]["known_rows"] == pytest.approx(160, abs=3)
    strong, weak = (point["utility"]["variance_kept"] for point in report["curve"])
    assert strong < weak
    torch.testing.assert_close(exported()[800:], FANFilter.load("out/filter.safetensors")(x[800:]))


def test_without_matching_the_audit_leaves_out_the_validation_rows(run, x):
    report = run("filter", *INPUT, "--preset", "paper", "--epochs", 1)
    torch.testing.assert_close(exported(), FANFilter.load("out/filter.safetensors")(x))
    assert report["leakage"]["attributes"][0]["known_rows"] == pytest.approx(0.68 * 800, abs=4)


def test_leace_and_then_the_audit_as_a_gate(run, x, capsys):
    report = run("filter", *INPUT, "--method", "leace")
    assert relative_leakage(exported()[:800], one_hot(SEX[:800]) - 0.5) < 1e-6
    assert report["verdict"].startswith("These embeddings still reveal")
    assert isinstance(removal.load("out/filter.safetensors"), removal.LEACE)
    torch.testing.assert_close(exported(), FANFilter.load("out/filter.safetensors")(x))

    audit = ["audit", "out/embeddings.npz", *INPUT[1:], "--max-auc"]
    assert main([*audit, "0.6"]) == 1
    assert "at most 0.6" in capsys.readouterr().err
    gated = run(*audit, 0.99, "--before", "x.npz")
    assert gated["before"]["leakage"] == report["before"]["leakage"]


def test_the_gate_says_that_it_does_not_cover_the_saved_filter(x, write, capsys):
    write("nodes.csv", "id,sex\n" + "".join(f"{i},{'FM'[i % 2]}\n" for i in range(900)))
    assert main(["filter", *INPUT, "--epochs", "1", "--lambda", "30", "--max-auc", "0.6"]) == 0
    gate = capsys.readouterr().out.splitlines()[-1]
    assert "The gate covers embeddings.npz. It does not cover filter.safetensors" in gate
    assert "a probe succeeds (AUC 0." in gate


@pytest.mark.parametrize("form", ["one label", "several in a cell", "a number"])
def test_given_asks_what_is_revealed_beyond_a_column(run, write, tmp_path, monkeypatch, form):
    job = torch.where(torch.rand(1400) < 0.45, torch.arange(1400) % 2, 2)
    cells = {"one label": "abc", "several in a cell": ["a|b", "b", "a"], "a number": [0.5, 1, 2]}
    np.savez(
        tmp_path / "x.npz", ids=np.arange(1400), embeddings=torch.randn(1400, 2) + 3 * job[:, None]
    )
    rows = (f"{i},{'FM'[i % 2]},{cells[form][job[i]]}\n" for i in range(1400))
    write("nodes.csv", "id,sex,job\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)
    report = run("audit", *INPUT, "--given", "job", "--max-auc", 0.62, "--max-rows", 100_000)
    (study,) = report["leakage"]["attributes"]
    assert (study["given"], study["max_rows"]) == (["job"], 100_000)
    assert study["without_given"]["value"] > 0.6 > report["leakage"]["strongest_probe_auc"]


def test_by_default_it_runs_the_removal(run, x):
    report = run("filter", *INPUT, "--task", "job")
    assert report["leakage"]["finding"] == "not found"
    assert (
        report["utility"]["task_auc"]["value"]
        > report["before"]["utility"]["task_auc"]["value"] - 0.03
    )
    assert isinstance(removal.load("out/filter.safetensors"), removal.Independence)


def test_cannot_tell_fails_the_gate(x, write):
    write("nodes.csv", "id,sex\n" + "".join(f"{i},{'FM'[i % 2]}\n" for i in range(12)))
    assert main(["filter", *INPUT, "--epochs", "1", "--max-auc", "1"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "leace", "--lambda", "1"], "need --method fan"),
        (["--curve", "0"], "--curve should be greater than 0"),
        (["--given", "SEX"], "name the same column"),
        (["--task", "pay"], "no column 'pay'"),
    ],
)
def test_a_mistake_gets_one_line(refusal, x, arguments, message):
    assert message in refusal("filter", *INPUT, *arguments)


@pytest.mark.parametrize("method", ["matching", "provable"])
@pytest.mark.parametrize("labelled", [1100, 1200])
def test_a_remover_that_needs_the_attribute(run, write, tmp_path, monkeypatch, labelled, method):
    """The unseen nodes stand for a batch of new ones."""
    sex = torch.arange(1200) % 2
    x = torch.randn(1200, 2) + 3 * sex[:, None]
    np.savez(tmp_path / "x.npz", ids=np.arange(1200), embeddings=x)
    write("nodes.csv", "id,sex\n" + "".join(f"{i},{'FM'[i % 2]}\n" for i in range(labelled)))
    monkeypatch.chdir(tmp_path)
    report = run("filter", *INPUT, "--method", method, "--max-rows", 800)
    assert report["leakage"]["strongest_probe_auc"] < 0.62
    assert report["unseen"]["leakage"]["finding"] != "leaks"
    assert (report["unknown"] is None) == (labelled == 1200)
    known = sex.where(torch.arange(1200) < labelled, -1)
    assert torch.equal(exported(), removal.load("out/filter.safetensors").transform(x, known))
