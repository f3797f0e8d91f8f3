"""No accident renews a budget."""

import shutil

import polars as pl
import pytest

from torch_geometric_fair.cli.main import main
from torch_geometric_fair.federated.results.statement import statement
from torch_geometric_fair.io.storage import staging
from torch_geometric_fair.pipelines.demo_data import write_federation
from torch_geometric_fair.privacy import Ledger
from torch_geometric_fair.privacy.ledger import Charge


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_federation(tmp_path / "input", 0, num_people=60)
    path.write_text(path.read_text().replace("dim = 32", "dim = 4\nepochs = 1"))
    return path


def sketch_in(folder):
    return Ledger(folder / "ledger.sqlite").released("sketch")


def test_a_new_folder_or_a_lost_ledger_is_no_new_budget(run, refusal, config, tmp_path, capsys):
    home, first = config.parent / "agency-state", run("federate", config)["owners"]["agency"]
    sketch, whole = sketch_in(home), (home / "ledger.sqlite").read_bytes()
    again = run("federate", config, "--seed", 1, out=tmp_path / "other")["owners"]["agency"]
    assert sketch_in(home) == sketch
    assert not list(tmp_path.glob("other/*/ledger.sqlite"))
    assert again["privacy"]["attack_auc"] > 0.94 <= first["privacy"]["attack_auc"]

    for cut in (0, len(whole) - 1, len(whole) - 4096, 5000):
        (home / "ledger.sqlite").write_bytes(whole[:cut])
        assert "reset-budget" in refusal("federate", config)
    (home / "ledger.sqlite").unlink()
    assert "remembers 1" in refusal("federate", config)

    reset = ["reset-budget", str(config), "--owner", "agency"]
    assert main(reset) == 2
    assert "an unknown amount" in capsys.readouterr().out
    assert "remembers 1" in refusal("federate", config)
    assert main([*reset, "--yes"]) == 0
    report = run("federate", config, out=tmp_path / "afresh")
    assert sketch_in(home) != sketch
    assert sum("agency gave up the record" in note for note in report["notes"]) == 1

    # A copy that an earlier version left in --out brings its spending back.
    (tmp_path / "out/agency/ledger.sqlite").write_bytes(whole)
    assert run("federate", config)["owners"]["agency"]["privacy"]["epsilon"] == 6


def test_an_owner_sees_its_budget_and_is_not_told_its_own_facts(run, config, tmp_path, capsys):
    run("federate", config)
    capsys.readouterr()
    assert main(["status", str(config)]) == 0
    assert "agency: Budget: ε = 3; spent 3, remaining 0." in capsys.readouterr().out
    facts = pl.read_parquet(tmp_path / "out/agency/model.facts.private.parquet")
    head, relation = facts.row(0)[:2]
    query = ["--head", head, "--relation", relation, "--top", 1000]
    run("predict", tmp_path / "out/agency", *query, out=tmp_path / "asked")
    answers = pl.read_csv(tmp_path / "asked/predictions.csv")
    assert len(answers)
    assert answers.join(facts, ["head", "relation", "tail"]).is_empty()


def test_a_ledger_in_the_released_place_keeps_its_spending(run, config, tmp_path):
    run("federate", config)
    sketch = sketch_in(home := config.parent / "agency-state")
    shutil.copy(home / "ledger.sqlite", tmp_path / "out/agency")
    shutil.rmtree(home)
    for out in ("out", "elsewhere"):
        report = run("federate", config, out=tmp_path / out)
        assert sketch_in(home) == sketch
        assert report["owners"]["agency"]["privacy"]["epsilon"] == 3


def test_check_says_what_would_leave_and_writes_nothing(run, config, tmp_path, capsys):
    files = sorted(tmp_path.rglob("*"))
    assert main(["check", str(config)]) == 0
    said = capsys.readouterr().out
    assert sorted(tmp_path.rglob("*")) == files
    assert said.count("spend its whole budget, ε = 3") == said.count("remaining 3.") == 3
    size = run("federate", config)["owners"]["agency"]["bytes_sent"]["union"] - 8
    assert f"up to {size:,} bytes" in said
    assert main(["check", str(config)]) == 0
    assert capsys.readouterr().out.count("at no new cost.\n") == 3

    unprotected = 'exchange = "ppat"\nallow_unprotected = true'
    config.write_text(config.read_text().replace('exchange = "sketch"', unprotected))
    assert main(["check", str(config)]) == 0
    assert capsys.readouterr().out.count("WITHOUT NOISE") == 3
    (config.parent / "union.tsv").unlink()
    assert main(["check", str(config)]) == 2


def test_only_the_owner_can_open_a_ledger(run, config, tmp_path):
    run("federate", config)
    state = config.parent / "agency-state"
    paths = state, state / "ledger.sqlite"
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o600]


def test_an_unknown_charge_gets_the_weakest_claim():
    (ledger := Ledger()).release_once("x", Charge("histogram", "bo", 0.1, 1))
    claim = statement(ledger, [], [])
    assert (claim.protected, claim.epsilon) == (False, None)


def test_macos_gets_its_real_flush(tmp_path, monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: calls.append(command))
    with staging.staged(tmp_path) as stage:
        (stage / "file").touch()
    assert calls == [51, 51]
    with Ledger(tmp_path / "ledger")._transaction() as database:
        assert database.execute("PRAGMA fullfsync").fetchone() == (1,)
