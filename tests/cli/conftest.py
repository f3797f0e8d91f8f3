import json

import pytest

from torch_geometric_fair.cli.main import main


@pytest.fixture
def run(tmp_path):
    """Runs a command that must succeed, and returns its report."""

    def run_command(*arguments, out=tmp_path / "out"):
        assert main([*map(str, arguments), "--out", str(out)]) == 0
        return json.loads((out / "report.json").read_text())

    return run_command


@pytest.fixture
def refusal(tmp_path, capsys):
    """Runs a command that must be refused, and returns its one line."""

    def run_command(*arguments):
        assert main([*map(str, arguments), "--out", str(tmp_path / "refused")]) == 2
        assert not list(tmp_path.glob("refused/*"))
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run_command
