import re

from tests.helpers import run_python
from tests.release import commands
from torch_geometric_fair import __version__
from torch_geometric_fair.cli.main import main

MISTAKES = {
    "embed lost.csv": "lost.csv",
    "embed edges.csv --dim 0": "--dim",
    "embed edges.csv --nodes nodes.csv --sensitive sex --threads 1": "no column 'sex'",
    "recommend edges.csv --weight-column stars": "no column 'stars'",
    "classify --nodes nodes.csv --sensitive gender --label hired": "no column 'hired'",
    "audit-decisions nodes.csv --sensitive gender --score-column p": "no column 'p'",
    "kge lost.tsv": "lost.tsv",
    "federate lost.toml": "lost.toml",
}


def test_mistakes_are_reported_before_torch_is_imported(write, tmp_path):
    write("edges.csv", "source,target\n1,2\n2,3\n")
    write("nodes.csv", "id,gender\n1,F\n2,M\n3,F\n")
    script = f"""import sys
from torch_geometric_fair.cli.main import main
sys.stderr = sys.stdout
print([main(line.split()) for line in {[*MISTAKES]}], "torch" in sys.modules)"""
    lines = run_python("-c", script, cwd=tmp_path).splitlines()
    assert lines[-1] == f"{[2] * len(MISTAKES)} False"
    errors = [line for line in lines if line.startswith("error: ")]
    assert all(cause in line for cause, line in zip(MISTAKES.values(), errors, strict=True))


def test_the_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"pyg-fair {__version__}\n"


def test_a_log_shows_each_stage_once(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    commands.write_inputs()
    line = "filter vectors.csv --nodes nodes.csv --sensitive gender --method provable"
    assert main(line.split()) == 0
    out = capsys.readouterr().out
    assert out.startswith("Reading vectors.csv, nodes.csv\n")
    stages = [each for each in re.findall(r"\d s\] (.*)", out) if "Compiling" not in each]
    assert stages[0] == "Removing the attribute"
    assert stages[-2:] == ["Auditing", "Writing the results"]
    assert stages.count("Writing the results") == 1
