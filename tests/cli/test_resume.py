import numpy as np
import pytest

from tests.helpers import planted_graph
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.lightning.core import resuming
from torch_geometric_fair.pipelines.demo_data import people_triples

PEOPLE = "edges.csv --nodes nodes.csv --sensitive sex"
COMMANDS = {
    "embed": f"embed {PEOPLE} --dim 4 --epochs 4 --walks-per-node 2",
    "recommend": f"recommend {PEOPLE} --dim 4 --epochs 4 --regularization 1 --debias monet",
    "classify": f"classify {PEOPLE} --label hired --epochs 4 --method penalty",
    "kge": "kge triples.tsv --sensitive gender --model complex --dim 4 --epochs 8",
}


@pytest.fixture
def epochs(write, tmp_path, monkeypatch):
    """Counts the epochs, and dies in the one whose number is put first."""
    data, ended, save = planted_graph(), [None], resuming.SaveEachEpoch.on_train_epoch_end
    write("edges.csv", "".join(f"{a},{b}\n" for a, b in data.edge_index.T.tolist()))
    rows = (f"{i},{i % 2},{data.x[i, 1]:.2f},{int(data.y[i] == 0)}\n" for i in range(120))
    write("nodes.csv", "id,sex,grade,hired\n" + "".join(rows))
    write("triples.tsv", "".join("\t".join(each) + "\n" for each in people_triples(0, 30)))

    def counted(*arguments):
        ended.append(True)
        if len(ended) - 1 == ended[0]:
            raise KeyboardInterrupt
        save(*arguments)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resuming, "_SECONDS_WORTH_SAVING", 0)
    monkeypatch.setattr(resuming.SaveEachEpoch, "on_train_epoch_end", counted)
    return ended


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_costs_one_epoch_and_changes_nothing(run, epochs, tmp_path, name):
    command, out = COMMANDS[name].split(), tmp_path / "out"
    whole, total = run(*command, out=tmp_path / "whole"), len(epochs) - 1
    epochs[:] = [min(total, 7)]
    assert main([*command, "--out", "out"]) == 130
    folders = out / ".checkpoints", out / f".checkpoints/pyg-fair-{name}"
    assert [each.stat().st_mode & 0o777 for each in folders] == [0o700, 0o700]
    resumed = run(*command, "--resume")
    assert len(epochs) - 1 == total + 1
    assert not (out / ".checkpoints").exists()
    if name == "classify":  # its dropout draws anew
        assert resumed["test"]["auc"] == pytest.approx(whole["test"]["auc"], abs=0.1)
    else:
        vectors = (np.load(tmp_path / each / "embeddings.npz") for each in ("out", "whole"))
        np.testing.assert_allclose(*(each["embeddings"] for each in vectors), atol=1e-5)
        assert resumed.get("curves") == whole.get("curves")


def test_a_changed_input_or_setting_is_refused_and_nothing_is_lost(epochs, write, tmp_path, capsys):
    command, epochs[0] = [*COMMANDS["embed"].split(), "--out", "out"], 3
    assert main(command) == 130
    assert main([*command, "--resume", "--lr", "0.2"]) == 2
    assert "have changed: lr;" in capsys.readouterr().err
    write("edges.csv", (tmp_path / "edges.csv").read_text() + "1,2\n")
    assert main([*command, "--resume"]) == 2
    assert "have changed: edges;" in capsys.readouterr().err
    assert (tmp_path / "out/.checkpoints/pyg-fair-embed/1.ckpt").exists()


def test_a_users_checkpoints_and_another_commands_stay(run, epochs, write, tmp_path):
    own = [write(f"out/.checkpoints/{name}", "mine") for name in ("1.ckpt", "1.done", "job.json")]
    epochs[0] = 3
    assert main([*COMMANDS["kge"].split(), "--out", "out"]) == 130
    run(*COMMANDS["embed"].split(), "--resume")
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert (tmp_path / "out/.checkpoints/pyg-fair-kge/1.ckpt").exists()
    assert not (tmp_path / "out/.checkpoints/pyg-fair-embed").exists()


def test_without_resume_no_checkpoint_is_read(run, epochs, monkeypatch):
    """Not even one that cannot be removed, or that turns up during the run."""
    command = COMMANDS["embed"].split()
    run(*command)
    total = len(epochs) - 1
    epochs[:] = [total]
    assert main([*command, "--seed", "1", "--out", "out"]) == 130
    monkeypatch.setattr(resuming.Checkpoints, "clear", lambda job: None)
    epochs[:] = [None]
    run(*command)
    assert len(epochs) - 1 == total
