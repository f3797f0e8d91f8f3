"""Attributes join to the right nodes, or to none."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from tests.io.pandas_parquet import write_pandas_parquet
from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.metadata.node_table import NodeTableSpec, read_node_table

IDS, SEXES = [4, 1, 5, 2, 0, 3], "mfmffm"
FRAME = pd.DataFrame({"id": IDS, "sex": [*SEXES]})


def join(path, ids=range(6), sensitive="sex", **options):
    nodes = pl.Series([str(each) for each in ids])
    return read_node_table(NodeTableSpec(path, [sensitive], **options), nodes, Path("edges.csv"))


def sexes(path, **options):
    (attribute,) = join(path, **options).sensitive().attributes
    return "".join("?" if v != v else attribute.label(v) for v in attribute.values.tolist())


FRAMES = {
    "row numbers": FRAME,
    "row numbers, and a name that we do not know": FRAME.rename(columns={"id": "pupil"}),
    "shuffled row numbers": FRAME.sample(frac=1, random_state=0),
    "ids last": FRAME[["sex", "id"]],
    "ids behind a number": FRAME.assign(age=[1, 2, 3, 1, 2, 3])[["age", "id", "sex"]],
    "ids in the index": FRAME.set_index("id"),
    "ids in an index of any name": FRAME.set_index("id").rename_axis("pupil"),
    "ids in an unnamed index": FRAME.set_index("id").rename_axis(None),
    "and names beside it": FRAME.assign(name=[*"uvwxyz"]).set_index("id").rename_axis(None),
    "ids in a range": FRAME.sort_values("id")[["sex"]].set_axis(pd.RangeIndex(6, name="id")),
    "reset_index": FRAME.reset_index(),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_pandas(tmp_path, frame):
    frame.to_csv(tmp_path / "once.csv")
    pd.read_csv(tmp_path / "once.csv").to_csv(tmp_path / "twice.csv")
    write_pandas_parquet(tmp_path / "n.parquet", frame)
    assert {path.name: sexes(path) for path in tmp_path.iterdir()} == dict.fromkeys(
        ("once.csv", "twice.csv", "n.parquet"), "fffmmm"
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"","id","sex"', '"{j}",{},"{}"'),
        ('"";"X";"id";"sex"', '"{j}";{j};{};"{}"'),
        ('"id" "sex"', '"{j}" {} "{}"'),
        ('"sex"', '"{}" "{}"'),
        ("sex:string,person:ID(People),:LABEL", "{1},{0},Person"),
        ('"_id","_labels","sex","_start","_end","_type"\n,,,"1","2","KNOWS"', '"{}",":P","{}",,,'),
        ("Id,Label,timeset,sex", "{},x{j},,{}"),
        ("# id sex", "{} {}"),
    ],
)
def test_r_neo4j_and_gephi(write, header, row):
    rows = [row.format(*pair, j=j) for j, pair in enumerate(zip(IDS, SEXES, strict=True), 1)]
    assert sexes(write("n.txt", "\n".join([header, *rows]))) == "fffmmm"


def test_the_first_column_serves_if_the_graph_uses_it(write):
    assert sexes(write("n.csv", "name,id,sex\nb,0,m\na,1,f\n"), ids="ab") == "fm"
    assert sexes(write("n.csv", ",sex\n0,m\n1,f\n"), ids="01") == "mf"


def test_a_first_row_that_is_a_node_is_neither_a_header_nor_a_comment(write):
    assert sexes(write("n.csv", "user,m\nroot,f\n"), ids=["user", "root"], sensitive="2") == "mf"
    assert sexes(write("n.csv", "1,f\n#ai,m\n2,f\n"), ids=["#ai", 1], sensitive="2") == "mf"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            ",sex\n" + "".join(f"{i},{s}\n" for i, s in enumerate(SEXES, 1)),
            "rows from 1.*--row-ids",
        ),
        (",id,sex\n0,17,m\n1,23,f\n", "--id-column 1 or --id-column 2"),
        ("good,sex\n1,m\n-1,f\n1,m\n1,m\n-1,f\n0,f\n", "--row-ids"),
        ("pay,sex\n1,m\n2,f\n30,m\n40,m\n50,f\n60,f\n", "does not look like ids.*--row-ids"),
        ("sex,pay\nm,1\nf,2\n", "holds the node ids.*--row-ids"),
    ],
)
def test_a_doubtful_join_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        sexes(write("n.csv", text))


def test_row_ids_count_as_the_nodes_do(write):
    path = write("n.csv", "sex,pay\nm,1\nf,2\nf,2\nm,3\n")
    assert sexes(path, ids="012", row_ids=True) == "mff"
    assert sexes(path, ids="234", row_ids=True) == "ffm"
    with pytest.raises(ValueError, match="--first-row-id"):
        sexes(path, ids="123", row_ids=True)
    assert sexes(path, ids="123", row_ids=True, first_row_id=0) == "ffm"
    with pytest.raises(ValueError, match="empty rows"):
        sexes(write("n.csv", "sex,pay\nm,1\n,\nf,2\nm,3\n"), ids="013", row_ids=True)


@pytest.mark.parametrize(
    ("name", "column"), [("german", "Gender"), ("bail", "WHITE"), ("bail", "MALE")]
)
def test_german_and_bail_need_row_ids(data_folder, name, column):
    ids = read_edge_list(EdgeListSpec(data_folder / name / f"{name}_edges.txt.gz")).ids
    path = data_folder / name / f"{name}.csv"
    truth = pd.read_csv(path)[column].astype(str)[ids.cast(pl.Int64).to_list()]
    assert sexes(path, ids=ids, sensitive=column, row_ids=True) == "".join(truth)
    with pytest.raises(ValueError, match="--row-ids"):
        sexes(path, ids=ids, sensitive=column)


@pytest.mark.parametrize(
    "rows",
    [
        "0,f,a|b\n1,m,b\n2,m,\n",
        "0,f,a; b\n1,m,b\n2,m,NA\n",
        '0,f,"a, b"\n1,m,b\n',
        "0,f,\"['a', 'b']\"\n1,m,['b']\n2,m,[]\n",
        "0,f,['a' 'b']\n1,m,['b']\n",
        "0,f,3 7\n1,m,7\n",
        "0,f,a\n1,m,b\n0,f,b\n0,f,B\n",
    ],
)
def test_a_node_may_have_several_labels(write, rows):
    table = join(write("n.csv", "id,sex,job\n" + rows))
    assert table.labels("job", "task")[0].tolist() == [[0, 0], [0, 1], [1, 1]]


def test_a_comma_inside_one_label_does_not_split_it(write):
    table = join(write("n.csv", 'id,sex,job\n0,f,"Clerks, other"\n1,m,"Cooks, other"\n'))
    assert table.labels("job", "task")[0].tolist() == [[0, 0], [1, 1]]


def test_labels_from_parquet_lists(tmp_path):
    frame = pl.DataFrame({"id": [0, 1], "job": [["a", "b"], ["b"]], "sex": ["f", "m"]})
    frame.write_parquet(tmp_path / "n.parquet")
    assert join(tmp_path / "n.parquet").labels("job", "task")[0].tolist() == [
        [0, 0],
        [0, 1],
        [1, 1],
    ]
