"""What every command that removes promises, with default settings."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from torch_geometric_fair.cli.main import main
from torch_geometric_fair.metrics.links.offsets import Offsets
from torch_geometric_fair.mixing.lists import Balancer, Plan
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.demo_data import (
    people_triples,
    write_ratings,
    write_social_graph,
)

SIZE = 3200  # with half as many, one draw in twenty fails the gate, and processors draw differently


@pytest.fixture
def command(request, tmp_path):
    """With a third of the attribute blank."""
    name = getattr(request, "param", "filter")
    if name == "kge":
        triples = [
            (head, relation, "unknown" if relation == "gender" and head[-1] in "147" else tail)
            for head, relation, tail in dict.fromkeys(people_triples(0, SIZE))
        ]
        (tmp_path / "all.tsv").write_text("".join("\t".join(each) + "\n" for each in triples))
        return [name, tmp_path / "all.tsv", "--sensitive", "gender", "--dim", 16, "--epochs", 20]
    if name == "recommend":
        write_ratings(tmp_path / "in", 0, SIZE)
        nodes = pl.read_csv(tmp_path / "in/users.csv")
        arguments = [tmp_path / "in/ratings.csv", "--bipartite", "--dim", 16, "--epochs", 4]
    elif name == "embed":
        write_social_graph(tmp_path / "in", 0, SIZE)
        nodes = pl.read_csv(tmp_path / "in/nodes.csv").rename({"group": "gender"})
        arguments = [tmp_path / "in/edges.csv", "--dim", 8, "--walks-per-node", 10]
    else:
        gender = np.arange(SIZE) % 2
        nodes = pl.DataFrame({"id": range(SIZE), "gender": np.array(["F", "M"])[gender]})
        x = np.random.default_rng(0).normal(size=(SIZE, 6)) + gender[:, None]
        np.savez(tmp_path / "x.npz", ids=np.arange(SIZE).astype(str), embeddings=x)
        arguments = [tmp_path / "x.npz"]
    nodes = nodes.with_columns(pl.when(pl.int_range(pl.len()) % 3 > 0).then("gender"))
    nodes.write_csv(tmp_path / "blank.csv")
    return [name, *arguments, "--nodes", tmp_path / "blank.csv", "--sensitive", "gender"]


def status(command, out):
    return main([*map(str, command), "--out", str(out)])


@pytest.mark.parametrize("command", ["embed", "recommend", "kge", "filter"], indirect=True)
def test_known_and_unknown_people_are_cleaned_and_audited(command, run, monkeypatch):
    marks, save = [], Figure.savefig

    def counting(figure, *arguments, **options):
        marks.extend(len(each.get_offsets()) for each in figure.findobj(Collection))
        marks.extend(len(each.get_xdata()) for each in figure.findobj(Line2D))
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", counting)
    report = run(*command)
    assert report["removal"]["limit"] == 0.6
    assert 0.25 * SIZE < report["unknown"]["nodes"] < 0.4 * SIZE
    for part in (report, report["unknown"]):
        before, after = (each["leakage"]["strongest_probe_auc"] for each in (part["before"], part))
        assert after < 0.62 < 0.65 < before
    assert "whose value is unknown" in report["verdict"]
    if "cost" in report:
        assert report["cost"][-1]["group"] == "(unknown)"
        assert report["cost"][0]["sources"] == sum(row["sources"] for row in report["cost"][1:])
    assert max(marks, default=0) <= 50  # no chart has one for each person


@pytest.mark.parametrize("spared", ["known", "unknown"])
def test_a_leak_that_no_proof_covers_fails_the_command(
    command, spared, monkeypatch, tmp_path, capsys
):
    if spared == "known":
        monkeypatch.setattr(Removal, "_mix", lambda *_: None)
    else:
        monkeypatch.setattr(Removal, "_unknown_rows", lambda _, z, each, __: z[~each.known.numpy()])
    assert status(command, tmp_path / "out") == 1
    error = capsys.readouterr().err
    assert "failed: the removal left more than AUC 0.6." in error
    assert ("AUC 0.6. On the stand-ins" in error) == (spared == "unknown")
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("command", ["recommend"], indirect=True)
@pytest.mark.parametrize("gate", [[], ["--max-auc", 0.65]])
def test_lists_that_leak_fail_the_command(command, gate, monkeypatch, tmp_path, capsys):
    def by_group(balancer, *_):
        shape = 2, balancer.classes.max() + 2, len(balancer.targets)
        tables = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        return Offsets(balancer.classes, tables, 20)

    monkeypatch.setattr(Balancer, "_offsets", by_group)
    monkeypatch.setattr(Balancer, "search", lambda self, _: (self.fitted(Plan()), Plan()))
    for unrelated in ("stand_ins", "RouteCleaner._gentlest"):
        job = "torch_geometric_fair.pipelines.recommendation.job"
        monkeypatch.setattr(f"{job}.{unrelated}", lambda *_: None)
    assert status([*command, *gate], tmp_path / "out") == 1
    assert "A probe reads “gender” from the lists" in capsys.readouterr().err
    assert "The lists reveal" in json.loads((tmp_path / "out/report.json").read_text())["verdict"]


def test_the_headline_says_when_it_went_on_to_the_proof_and_at_what_cost(
    run, write, tmp_path, monkeypatch
):
    """Cliques of four, each within one group, and one round to mix them."""
    monkeypatch.setattr("torch_geometric_fair.mixing.nonlinear._ROW_ROUNDS", 1)
    pairs = [(a, b) for a in range(800) for b in range(a // 4 * 4, a)]
    order = torch.randperm(len(pairs)).tolist()
    edges = write("edges.csv", "a,b\n" + "".join("{},{}\n".format(*pairs[i]) for i in order))
    nodes = write("nodes.csv", "id,g\n" + "".join(f"{i},{'xy'[i // 4 % 2]}\n" for i in range(800)))
    report = run("embed", edges, "--nodes", nodes, "--sensitive", "g", "--dim", 16)
    assert report["removal"]["method"] == "provable"
    assert report["removal"]["left_by_nonlinear"] > 0.6
    before, after = (
        r["utility"]["recall_within"]["g"]["value"] for r in (report["before"], report)
    )
    assert "so the provable removal took its place" in report["verdict"]
    assert f"recall@20 within one g from {before:.3f} to {after:.3f}" in report["verdict"]
    with np.load(tmp_path / "out/embeddings.npz") as file:
        assert file["ids"].tolist() == list(map(str, range(800)))
