"""Each command still writes the release's files, and its report has the release's keys."""

import pytest

from tests.release import commands, stored


@pytest.mark.parametrize("name", commands.RUNS)
def test_the_released_files_and_keys_stay(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()
    (files, report), released = commands.run(name), stored("reports")[name]
    gone = set(released["files"]) - set(files)
    assert all(name.endswith("/ledger.sqlite") for name in gone)  # a simulation spends nothing
    gone = set(released["keys"]) - commands.key_paths(report)
    assert {key.rpartition(".")[2] for key in gone} <= {"shuffled_and_erased_auc"}


def test_keys_are_found_at_every_depth():
    report = {"a": {"b": None}, "c": [{"d": 1}, {"e": [[{"f": 2}]]}]}
    assert commands.key_paths(report) == {"a", "a.b", "c", "c[].d", "c[].e", "c[].e[][].f"}
