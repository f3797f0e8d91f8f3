import math
from pathlib import Path

import polars as pl
import pytest

from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.metadata.node_table import NodeTableSpec, read_node_attributes

CLEAN = "id,sex,age\nb,male,40.5\na,female,31\nc,female,22\n"


def read(path, *sensitive, ids="abc", **options):
    spec = NodeTableSpec(path, list(sensitive), **options)
    return read_node_attributes(spec, pl.Series(list(ids)), Path("edges.csv"))


def values(table, number=0):
    attribute = table.attributes[number]
    show = attribute.label if attribute.categorical else float
    return [None if math.isnan(v) else show(v) for v in attribute.values.tolist()]


FORMS = {
    "clean": CLEAN,
    "no header": CLEAN.partition("\n")[2],
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "title": "Staff list,,\n,,\n" + CLEAN,
    "repeated row": CLEAN + "a,female,31\n",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_saved_forms_equal_the_clean_file(write, text):
    table = read(write("n.csv", text), "2", "3")
    assert values(table) == ["female", "male", "female"]
    assert values(table, 1) == [31, 40.5, 22]


def test_spellings_of_one_class_are_merged_aloud(write):
    table = read(write("n.csv", "ID,Sex\na,Female\nb,male\nc,female \n"), "sex")
    assert values(table) == ["Female", "male", "Female"]
    assert any("taken as one class" in note for note in table.notes)


def test_unknown_values_and_absent_nodes_are_no_class(write):
    path = write("n.csv", "id,g\na,0\nb,1\nc,-1\nd,NA\ne,\nz,1\n")
    table = read(path, "g", ids="abcdef")
    assert values(table) == ["0", "1", None, None, None, None]
    assert table.other_ids.to_list() == ["z"]
    added = Choices(unknown=["0"], kept=["-1"])
    assert values(read(path, "g", ids="abcd", choices=added)) == [None, "1", "-1", None]
    assert values(read(path, "g", ids="abcd", choices=Choices(kept=["na"]))) == [
        "0",
        "1",
        None,
        "NA",
    ]


def test_a_stray_word_among_numbers_is_a_gap_and_is_counted(write):
    table = read(write("n.csv", CLEAN + "d,male,about 30\n"), "age", ids="abcd")
    assert values(table) == [31, 40.5, 22, None]
    assert "1 cells of “age”, the first in line 5," in " ".join(table.notes)


def test_minus_one_is_a_class_when_it_is_one_of_two(write):
    assert values(read(write("n.csv", "id,g\na,1\nb,-1\nc,1\n"), "g")) == ["1", "-1", "1"]


def test_the_kind_is_said_and_can_be_set(write):
    path = write("n.csv", "children,name\n0,a\n2,b\n1,c\n")
    assert "3 classes" in read(path, "children", id_column="name").notes[0]
    assert values(read(path, "children", id_column="name", kinds=["continuous"])) == [0, 2, 1]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (CLEAN, "gender", "no column 'gender'.*id, sex, age"),
        (CLEAN, "id", "holds the node ids"),
        ("id,sex\nx,m\ny,f\n", "sex", "no id in id matches a node of edges.csv"),
        ("id,sex\na,m\nb,M\nz,f\n", "sex", r"sex has only one value \(m\)"),
        (CLEAN + "a,male,31\n", "sex", "line 5.*differs from an earlier row"),
    ],
)
def test_bad_tables_are_named(write, text, column, message):
    with pytest.raises(ValueError, match=message):
        read(write("n.csv", text), column)


def test_a_last_row_of_totals_is_no_person_unless_it_is_a_node(write):
    path = write("n.csv", "id,age\na,20.5\nb,30\nc,40\nTotal,90.5\n")
    table = read(path, "age")
    assert table.other_ids.is_empty()
    assert any("hold a total" in note for note in table.notes)
    assert values(read(path, "age", ids=[*"abc", "Total"]))[-1] == 90.5
