"""The options for reading files, through the commands."""

import gzip
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from torch_geometric_fair.cli.main import main
from torch_geometric_fair.pipelines.federation.config import OwnerConfig
from torch_geometric_fair.pipelines.federation.owner_files import read_owner

QUICK = ("--dim", 8, "--walks-per-node", 20)
SEX = ("--nodes", "nodes.csv", "--sensitive", "sex")


@pytest.fixture
def people(tmp_path, monkeypatch):
    """Shuffled ids, and vectors that give both sex and job away."""
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    ids, (sex, a, b) = generator.permutation(200), generator.integers(2, size=(3, 200))
    jobs = ["|".join(["c", *"a" * x, *"b" * y]) for x, y in zip(a, b, strict=True)]
    pd.DataFrame({"id": ids, "sex": sex, "job": jobs}).to_csv("nodes.csv")
    return ids, np.stack([sex, a, b], axis=1) + generator.normal(size=(200, 3)) / 10


def test_row_numbers_do_not_let_a_leak_pass_the_gate(people, refusal, capsys):
    ids, matrix = people
    pd.DataFrame(matrix).assign(id=ids).sort_values("id", ignore_index=True)[1:].to_csv("x.csv")
    assert main(["audit", "x.csv", *SEX, "--max-auc", "0.9"]) == 1
    printed = capsys.readouterr().out
    assert "x.csv: 199 embeddings of 3 dimensions" in printed
    assert "ids are in id. 1 of these ids match no node, and 0 of 199 nodes have no row" in printed
    pd.DataFrame(matrix[:150]).to_csv("x.csv")
    assert "--embeddings-id-column @1" in refusal("audit", "x.csv", *SEX)


def test_npy_follows_the_node_table_and_a_task_has_several_labels(people, run, refusal):
    np.save("x.npy", people[1])
    report = run("audit", "x.npy", *SEX, "--task", "job")
    assert report["leakage"]["strongest_probe_auc"] > 0.99
    assert report["utility"]["task_auc"]["value"] > 0.99
    assert any("3 labels, known for 200 nodes" in note for note in report["notes"])
    np.save("x.npy", people[1][1:])
    assert "199 rows must follow" in refusal("audit", "x.npy", *SEX)


def test_row_ids_serve_tables_without_ids(people, run):
    np.savetxt("x.txt", people[1])
    pd.read_csv("nodes.csv")[["sex", "job"]].to_csv("nodes.csv", index=False)
    assert run("audit", "x.txt", *SEX, "--row-ids")["leakage"]["strongest_probe_auc"] > 0.99


def test_users_and_items_stay_apart(people, run, refusal):
    generator = np.random.default_rng(0)
    users = np.repeat(np.arange(200), 6)
    films = 10 * (users % 4) + generator.integers(10, size=len(users))
    pd.DataFrame({"userId": users, "movieId": films}).to_csv("ratings.csv")
    assert "--bipartite" in refusal("embed", "ratings.csv")
    run("embed", "ratings.csv", "--bipartite", *SEX, "--holdout", 0, *QUICK, out=Path("made"))
    assert sorted(map(int, np.load("made/embeddings.npz")["ids"])) == list(range(200))
    assert sorted(map(int, np.load("made/item_embeddings.npz")["ids"])) == list(range(40))

    inputs = "made/embeddings.npz", *SEX, "--edges", "ratings.csv", "--bipartite"
    assert "--item-embeddings" in refusal("audit", *inputs)
    for command in (["audit"], ["filter", "--method", "leace"]):
        report = run(*command, *inputs, "--item-embeddings", "made/item_embeddings.npz")
        assert report["embeddings"]["rows"] == 200
        assert report["utility"]["link_auc"]["value"] > 0.8


@pytest.mark.usefixtures("people")
def test_a_graph_file_is_its_own_node_table(run):
    graph = nx.karate_club_graph()
    graph.add_node("alone", club="Officer")
    nx.write_graphml(graph, "club.graphml")
    report = run(
        "embed", "club.graphml", "--sensitive", "club", "--debias", "monet", "--holdout", 0, *QUICK
    )
    assert "78 edges, among 35 nodes; weights from weight" in report["notes"][0]
    assert report["leakage"]["relative_leakage"] < 1e-6
    saved = np.load("out/embeddings.npz")
    assert saved["ids"][~saved["embeddings"].any(axis=1)].tolist() == ["alone"]


def test_kge_is_told_its_columns(run, refusal, write):
    rows = "".join(f"r{i % 2},e{i % 7},p,e{i % 5}\n" for i in range(35))
    path = write("t.csv", "kind,x,x_type,y\n" + rows)
    assert "--head-column" in refusal("kge", path)
    columns = "--head-column", "x", "--relation-column", 1, "--tail-column", "y"
    assert run("kge", path, *columns, "--dim", 4, "--epochs", 1)["notes"][1:2] == [
        "t.csv: 35 triples, with 7 entities and 2 relations; "
        "head, relation and tail are x, kind, y."
    ]


def test_an_owner_is_told_its_columns(write, tmp_path):
    write("t.csv", "kind,x,x_type,y\n" + "".join(f"r,e{i},p,e{i + 1}\n" for i in range(9)))
    config = OwnerConfig(name="a", train="t.csv", header=True, columns=["x", 1, "y"])
    graph = read_owner(config, tmp_path, None, 0).graph
    assert (graph.num_nodes, graph.relations) == (10, ["r"])


LONG = "x" * 200_000


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("embed {}", "e.csv.gz", lambda: gzip.compress(b"x" * 2**25)),
        ("embed {}", "e.csv.gz", lambda: gzip.compress(b"1,2\n" * 2**23)),
        ("kge {}", "t.tsv.gz", lambda: gzip.compress(b"\n" * 2**25)),
        ("embed {}", "e.csv", lambda: "1," * 70_000),
        ("embed {}", "e.csv", lambda: f"from,to\na,{LONG}\n"),
        ("embed {}", "e.csv", lambda: f'from,to\na,b\n"{LONG}",c\n'),
        ("embed {}", "e.adjlist", lambda: f"a b\n{LONG}\n"),
        ("kge {}", "t.tsv", lambda: f"a\tr\t{LONG}\n"),
        ("embed {}", "e.parquet", {"from": ["a"], "to": [LONG]}),
        ("embed {}", "e.csv", lambda: "1,2,1e200\n"),
        ("embed {}", "e.txt", lambda: "1 2 {'weight': 1e200}\n"),
        ("embed {}", "e.mtx", lambda: "%%MatrixMarket matrix array real general\n1 1\n1e200\n"),
        ("audit {} --nodes nodes.csv --sensitive sex", "x.csv", lambda: "id,x\n1,1e200\n"),
        ("audit {} --nodes nodes.csv --sensitive sex", "x.txt", lambda: "1 2\na 1 1e200\n"),
        ("audit {} --nodes nodes.csv --sensitive sex", "x.parquet", {"id": [1], "z": [[1e200]]}),
        ("embed edges.csv --nodes {} --sensitive x", "n.csv", lambda: "id,x\n1,0.5\n2,1e200\n"),
        ("embed edges.csv --nodes {} --sensitive x", "n.csv", lambda: "id,x\n1,30\n2,1e200\n"),
    ],
)
def test_input_past_a_limit_gets_one_short_line(refusal, write, command, name, content):
    write("edges.csv", "1,2\n")
    if isinstance(content, dict):
        pl.DataFrame(content).write_parquet(name)
    else:
        write(name, content())
    line = refusal(*command.format(name).split())
    assert name in line
    assert "limit" in line
    assert len(line) < 300
