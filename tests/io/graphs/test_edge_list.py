import gzip

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.tables.header import HeaderChoice

EDGES = [("1", "2", 0.5), ("2", "30", 2.0), ("30", "1", 1.0)]
CLEAN = "source,target,weight\n1,2,0.5\n2,30,2\n30,1,1\n"


def read(path, header=None, **options):
    edges = read_edge_list(EdgeListSpec(path, HeaderChoice(if_in_doubt=header), **options))
    columns = [edges.ids.gather(ends).to_list() for ends in edges.index]
    return list(zip(*columns, *([] if edges.weight is None else [edges.weight]), strict=True))


FORMS = {
    "clean": CLEAN,
    "no header": CLEAN.partition("\n")[2],
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "spaces and capitals": CLEAN.upper().replace(",", " , "),
    "comments": "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\t0.5\n2\t30\t2\n30\t1\t1",
    "title": "Friends in 2020\n" + CLEAN,
    "spreadsheet title": "Friends,,\n" + CLEAN,
    "float ids": "1.0 2.0e+00 0.5\n2.0 3.0e+01 2\n30.0 1.0e+00 1\n",
    "reordered": "weight,to,from\n0.5,2,1\n2,30,2\n1,1,30\n",
    "row numbers": ",a,b,weight\n0,1,2,0.5\n1,2,30,2\n2,30,1,1\n",
    "quoted": '"source","target","weight"\n"1","2",0.5\n"2","30",2\n"30","1",1\n',
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_saved_forms_equal_the_clean_file(write, text):
    assert read(write("edges.txt", text)) == EDGES
    assert read(write("edges.txt.gz", gzip.compress(text.encode()))) == EDGES


def test_parquet_with_typed_columns(tmp_path):
    frame = pl.DataFrame({"a": [1, 2, 30], "b": [2, 30, 1], "w": [0.5, 2, 1]})
    frame.write_parquet(tmp_path / "e[1].parquet")
    assert read(tmp_path / "e[1].parquet") == EDGES


def test_ids_are_opaque(write):
    ids = ["007", "7", "nan", "NA", "1e5", "null", "#tag", "Zoë", "李", "7.0"]
    edges = list(zip(ids, ids[::-1], strict=True))
    assert read(write("e.csv", "from,to\n" + "\n".join(map(",".join, edges)))) == edges


@given(st.lists(st.text('ab1 ,;"|é', min_size=1).map("x{}x".format), min_size=2, max_size=6))
def test_any_quoted_ids_come_back(tmp_path, ids):
    pl.DataFrame({"source": ids, "target": ids[::-1]}).write_csv(tmp_path / "e.csv")
    assert read(tmp_path / "e.csv") == list(zip(ids, ids[::-1], strict=True))


def test_a_doubtful_first_row_is_settled_by_the_user(write):
    path = write("e.csv", "ann,bob\ncid,dee\n")
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(path)
    assert read(path, header=True) == [("cid", "dee")]
    assert read(path, header=False) == [("ann", "bob"), ("cid", "dee")]


def test_a_named_column_is_a_weight_only_on_request(write):
    path = write("e.csv", "source,target,year\n1,2,1999\n")
    assert read(path) == [("1", "2")]
    assert read(path, weight_column="YEAR") == [("1", "2", 1999)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("e.csv", "", "is empty"),
        ("e.csv", "source,target\n", "graph is empty"),
        ("e.csv", "1\n2\n", "one column"),
        ("e.csv", CLEAN + "\n4,5,-1\n", r"line 6: weight \('-1'\) is a negative weight"),
        ("e.csv", CLEAN + "4,5,heavy\n", "line 5: .* not a finite number"),
        ("e.csv", "source,target\n4,\n", "all rows have no source or no target"),
        ("e.csv", CLEAN + "4,5\n", "line 5: found 2 fields"),
        ("e.csv", CLEAN + '"4,5,1\n6,7,1\n', "line 5: the quoting is broken"),
        ("e.tsv", "1\t2\t1,000\n2\t3\t5\n", "decimals or thousands"),
        ("e.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("e.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole gzip file"),
        ("e.parquet", CLEAN, "not a readable Parquet"),
    ],
)
def test_bad_files_are_named(write, name, content, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(write(name, content))


def test_a_last_row_of_totals_is_no_edge_but_a_node_of_that_name_is_one(write):
    rows = "source,target,weight\na,b,1\nb,c,2\n"
    assert read(write("e.csv", rows + "Grand Total,2,3\n")) == [("a", "b", 1), ("b", "c", 2)]
    assert len(read(write("e.csv", rows + "c,Total,1\nTotal,a,3\n"))) == 4


def test_a_blank_rating_in_a_table_without_a_header_is_skipped(write):
    path = write("r.csv", "a,x,5,900000000\nb,y,,900000001\n" + "c,x,1,900000002\n" * 8)
    assert read(path, ratings=True) == [("a", "x", 5), *[("c", "x", 1)] * 8]
