"""What the jobs make of tables as people keep them."""

import numpy as np
import polars as pl
import pytest
import torch

from torch_geometric_fair import pipelines, removal
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.inputs.request import Request
from torch_geometric_fair.metadata.attributes import Attribute

DRAW = np.random.default_rng(0)
EDGES = pl.DataFrame({"source": range(300), "target": DRAW.integers(300, size=300)})
PEOPLE = pl.DataFrame(
    {
        "id": range(300),
        "sex": ["F", "M"] * 150,
        "age": DRAW.integers(20, 70, 300),
        "income": DRAW.normal(50, 10, 300).round(2),
        "degree": DRAW.choice(["yes", "no"], 300),
        "city": DRAW.choice(["Lima", "Oslo", "Paris"], 300),
    }
).with_columns(
    hired=pl.col("income") + 20 * (pl.col("degree") == "yes") + DRAW.normal(0, 5, 300) > 60
)
QUICK = {"label": "hired", "sensitive": "sex", "epochs": 20, "method": "none"}


def read(job, **given):
    return Request.of(job, given).read()[0]


def decisions(model, people, **options):
    return pipelines.classify(EDGES, nodes=people, from_=model, **options).predictions["score"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    pipelines.classify(EDGES, nodes=PEOPLE, **QUICK).save(folder)
    return folder


def test_a_dry_run_shows_each_column_and_writes_nothing(write, tmp_path, capsys):
    income = (
        pl.when(pl.col("id") % 8 == 0).then(pl.lit("Exempt")).otherwise(pl.format("{}%", "income"))
    )
    nodes = write(
        "nodes.csv", PEOPLE.with_columns(income=income, born=pl.lit("3 May 1980")).write_csv()
    )
    job = [
        "classify",
        write("e.csv", EDGES.write_csv()),
        "--nodes",
        nodes,
        "--label=hired",
        "--sensitive=sex",
    ]
    assert main([*map(str, job), "--dry-run", f"--out={tmp_path}/out"]) == 0
    rows = [line.split()[1:] for line in capsys.readouterr().out.splitlines()]
    assert ["income", "feature", "number", "38"] in rows
    assert ["born", "left", "out", "time", "0"] in rows
    assert not (tmp_path / "out").exists()
    assert main([*map(str, job), "--dry-run", "--column-type=wage=number"]) == 2


def test_a_saved_model_reads_other_spellings_alike(trained):
    respelled = PEOPLE.with_columns(
        pl.col("degree").replace({"yes": "TRUE", "no": "FALSE"}),
        pl.col("city").str.to_uppercase(),
        pl.col("income").cast(pl.String).str.replace(".", ",", literal=True),
    ).rename(str.upper)
    np.testing.assert_allclose(decisions(trained, respelled), decisions(trained, PEOPLE))


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("income", pl.col("income") * 1000, "another unit"),
        ("income", pl.col("income") / 12, "another unit"),
        ("age", 2020 - pl.col("age"), "another unit"),
        ("income", pl.lit(""), "is empty"),
        ("income", pl.lit("high"), "has no number"),
        ("city", pl.col("city").str.head(1), "has none of the words"),
        ("degree", pl.lit("BSc"), "has none of the words"),
    ],
)
def test_it_refuses_a_column_that_has_changed(trained, name, change, problem):
    with pytest.raises(ValueError, match=f"“{name}” .*{problem}"):
        decisions(trained, PEOPLE.with_columns(change.alias(name)))


def test_a_batch_of_one_group_gets_the_fitted_cut_and_classes():
    options = QUICK | {"sensitive": ["sex", "age"], "method": "equalize"}
    result = pipelines.classify(EDGES, nodes=PEOPLE, **options)
    # The others stay, with their attributes blank, since they are somebody's neighbours.
    is_kept = (pl.col("sex") == "F") & (pl.col("age") > 55)
    batch = PEOPLE.with_columns(sex=pl.when(is_kept).then(pl.lit("f")))
    scores = decisions(result, batch, sensitive=["sex", "age"]).filter(
        PEOPLE.select(is_kept).to_series()
    )
    np.testing.assert_allclose(
        scores, result.predictions["score"].filter(PEOPLE.select(is_kept).to_series())
    )


def test_a_remover_takes_one_group_in_another_letter_case():
    x = torch.randn(300, 3) + torch.arange(300)[:, None] % 2
    sex = Attribute(torch.arange(300.0).double() % 2, True, "sex", ["F", "M"])
    whole = (remover := removal.MONET()).fit_transform(x, [sex])
    men = PEOPLE.filter(sex="M").with_columns(pl.col("sex").str.to_lowercase())
    torch.testing.assert_close(
        pipelines.apply(remover, x[1::2], nodes=men, sensitive="sex").embeddings, whole[1::2]
    )


def test_columns_that_give_the_label_away_are_named_and_a_repeat_is_no_feature(write):
    table = PEOPLE.with_columns(
        desk=pl.when(pl.col("hired") & (pl.col("id") % 4 > 0)).then(pl.col("age")),
        status=pl.when(pl.col("hired") ^ (pl.col("id") % 40 == 0))
        .then("city")
        .otherwise(pl.lit("-")),
        again=pl.col("age"),
    )
    nodes = write("nodes.csv", table.write_csv().replace("again", "age"))
    report = pipelines.classify(EDGES, nodes=nodes, **QUICK, dry_run=True).report
    assert {note.split("“")[1].split("”")[0] for note in report.notes if "label away" in note} == {
        "desk",
        "status",
    }
    assert [row[2] for row in report.summary if row[1] == "age"] == ["feature", "left out"]


def liked(data):
    return {(data.source_ids[int(a)], data.target_ids[int(b)]) for a, b in data.liked.T}


@pytest.mark.parametrize(
    "text",
    [
        "user,item,year,rating,timestamp\nann,x,1979,1,1700000000\nann,x,1979,5,1600000000\nbo,y,1,5,\n",
        "user,item,rating,date\nann,x,1,2021-03-01 10:30\nann,x,5,2021-03-01 9:05\nbo,y,5,\n",
        "user,item,rating,RatedAt\nann,x,1,1/15/2021\nann,x,5,12/30/2020\nbo,y,5,1/1/2020\n",
        "id:token\tuser_id:token\titem_id:token\tlabel:float\n1\tann\tx\t0\n2\tbo\ty\t5\n3\tcy\tx\t-1\n",
        "InvoiceNo,StockCode,rating,CustomerID\n1,x,5,\n2,y,5,bo\n3,x,,\n",
    ],
)
def test_the_latest_rating_of_each_customer_counts(write, text):
    assert liked(
        read("recommend", edges=write("r.txt", text), bipartite=True, min_weight=4).data
    ) == {("bo", "y")}


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ("6,2,4,1289241911\n6,5,-10,1289241941\n", "--column-type 3=ignore"),
        ("% asym dynamic\n1 2 +1 1100000000\n1 2 -1 1100000200\n", "--column-type 3=ignore"),
        ("source,target,trusts\na,b,1\nb,c,0\n", "--column-type trusts=ignore"),
        (
            "".join(f'"{i + 1}" {i % 3} {i % 4}\n' for i in range(8)),
            "--source-column 2 --target-column 3",
        ),
        (
            "order_no,good,shopper,weight\n"
            + "".join(f"o{i},g{i % 5},s{i % 4},1\n" for i in range(9)),
            "--source-column shopper --target-column good",
        ),
        (":START_ID(User-ID),:END_ID(Film-ID)\n1,2\n2,1\n", "--bipartite"),
    ],
)
def test_a_choice_is_asked_about(write, capsys, text, way_out):
    job = ["embed", str(write("e.txt", text)), "--dry-run"]
    assert main(job) == 2
    assert way_out.split()[0] in capsys.readouterr().err
    assert main([*job, *way_out.split()]) == 0


def test_names_that_differ_in_unicode_form_are_one(write):
    edges = write("e.csv", "source,target\nZo\u00eb,Bo\nCy,Zoe\u0308\n")
    nodes = write("n.csv", "id,ge\u0301ne\u0301ration\nZoe\u0308,x\nBo,y\nCy,x\n")
    graph = read("embed", edges=edges, nodes=nodes, sensitive=["G\u00c9N\u00c9RATION"])
    assert graph.edges.ids.to_list() == ["Zo\u00eb", "Bo", "Cy"]
    assert graph.nodes.attributes[0].values.tolist() == [0, 1, 0]


def test_an_item_may_be_in_several_groups():
    pairs = pl.DataFrame({"user": DRAW.integers(50, size=900), "item": DRAW.integers(60, size=900)})
    items = pl.DataFrame({"id": range(60), "genre": ["a|b", "b", "c|a"] * 20})
    options = {"items": items, "item_group": "genre", "bipartite": True, "epochs": 1, "dim": 4}
    shares = pipelines.recommend(pairs, **options).report.to_dict()["lists"]["exposure"]["genre"]
    assert {name: 3 * each["neutral"] for name, each in shares.items()} == {"a": 2, "b": 2, "c": 1}
    assert shares["b"]["share"] + shares["c"]["share"] == pytest.approx(1)


def test_gephis_ids_and_weights_are_read_as_written(write):
    nodes = "".join(f"node\n[\n id {name}\n]\n" for name in ("007", "Ann Lee", "u-1"))
    edge = "edge\n[\n id 0\n source 007\n target Ann Lee\n value 5.0\n]\n"
    edges = read("embed", edges=write("g.gml", f'graph\n[\n Creator "Gephi"\n{nodes}{edge}]')).edges
    assert (edges.ids.to_list(), edges.weight.tolist()) == (["007", "Ann Lee", "u-1"], [5])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.tsv", "#a\tr\t#b\t1\n#a\tr\t#c\t-1\n"),
        ("t.csv", "head,relation,tail,label\n#a,r,#b,1\n#a,r,#c,0\n#a,r,,1\n"),
        ("t.csv", '"_id","_start","_end","_type","source"\n"#a",,,,\n,"#a","#b","r","crm"\n'),
        ("t.ttl", "<#a> <r> <#b> ."),
    ],
)
def test_only_true_triples_are_read(write, name, text):
    graph = KnowledgeGraph.from_files(write(name, text))
    assert (graph.entities, graph.relations, graph.train.tolist()) == (
        ["#a", "#b"],
        ["r"],
        [[0, 0, 1]],
    )


def test_a_triple_is_held_out_together_with_its_reverse():
    pairs = torch.randint(100, (600, 2)).unique(dim=0)
    triples = torch.stack([pairs[:, 0], torch.arange(len(pairs)) % 2, pairs[:, 1]], dim=1)
    inverse = triples[:400].flip(1) + torch.tensor([0, 2, 0])
    graph = KnowledgeGraph(
        list(map(str, range(100))), [*"abcd"], torch.cat([triples, inverse])
    ).split()
    trained = {(head, tail) for head, _, tail in graph.train.tolist() if head != tail}
    assert len(graph.valid) + len(graph.test) == pytest.approx(0.1 * len(graph.triples), abs=4)
    assert not trained & {(t, h) for h, _, t in torch.cat([graph.valid, graph.test]).tolist()}
