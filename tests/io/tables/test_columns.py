"""A column's type, and its values in every spelling."""

import csv
import io
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_fair.io.graphs.edge_list import read_edge_list
from torch_geometric_fair.io.graphs.edge_spec import EdgeListSpec
from torch_geometric_fair.io.tables.choices import Choices
from torch_geometric_fair.io.tables.columns import read_column
from torch_geometric_fair.io.tables.header import HeaderChoice, read_table
from torch_geometric_fair.io.tables.numbers import read_numbers
from torch_geometric_fair.io.tables.table import from_frame
from torch_geometric_fair.io.triples.reading import read_triples
from torch_geometric_fair.utils.errors import InputError


def column(cells, declared=None):
    table = from_frame(Path("t.csv"), pl.DataFrame({"x": cells}))
    table.choices.types.update({"x": declared} if declared else {})
    return read_column(table, 0)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-20", "3000000", ""],
        ["1,234.50", "-20", "3,000,000", "NA"],
        ["1.234,5", "−20", "3.000.000", "?"],
        ["1\u202f234,5 €", "-20 €", "3 000 000 €", "-"],
        ["$1,234.50", "($20)", "$3,000,000", "Exempt"],
        ["CHF 1'234.5", "CHF -20", "CHF 3'000'000", "n/a"],
        ["1234.5%", "-20 %", "30,00,000%", "inf"],
    ],
)
def test_numbers(cells):
    assert column(cells).values.to_list() == [1234.5, -20, 3e6, None]


@pytest.mark.parametrize(
    "cells", [["1.054", "834"], ["1,054", "834"], ["1,5", "2.5"], ["$1", "2€"]]
)
def test_a_number_with_two_readings_is_asked_about(cells):
    with pytest.raises(InputError, match=r"--column-type x=number-comma|another unit"):
        column(cells)


def test_the_declared_type_settles_it():
    assert column(["1.054", "834"], "number-comma").values.to_list() == [1054, 834]
    assert column(["1,054", "834"], "number").values.to_list() == [1054, 834]
    assert column(["8960.0", "12.0"], "category").type == "category"


TIME_FORMS = "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"
TIME_FORMS += (
    "%d/%m/%Y %H:%M:%S",
    "%B %d, %Y %H:%M",
    "%a, %d %b %Y %H:%M:%S +0000",
    "%Y/%m/%d %H:%M",
)


@given(st.datetimes(datetime(1950, 1, 1), datetime(2060, 1, 1)), st.sampled_from(TIME_FORMS))
def test_times(moment, form):
    both = [moment.replace(second=0, microsecond=0), datetime(2020, 3, 25, 0, 5)]
    found = column([each.strftime(form) for each in both])
    assert found.values.to_list() == [each.replace(tzinfo=UTC).timestamp() for each in both]


def test_zones_count_and_a_doubtful_order_is_asked_about():
    assert column(["2021-03-01 9:05-05:30", "2021-03-01 14:35Z"]).values.n_unique() == 1
    with pytest.raises(InputError, match="x=time-dmy or --column-type x=time-mdy"):
        column(["1/2/20", "3/1/20"])
    assert column(["1/2/20", "3/1/20"], "time-mdy").values.is_sorted()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["TRUE", "false", ""], "yes-no"),
        (["F", "F"], "category"),
        (["F", "M"], "category"),
        (["00501", "10001"], "category"),
        (["0", "1", "2", "3+"], "category"),
        (["a|b", "b", "a", "b|c|a"], "categories"),
        (["Clerks, other", "Smiths"], "category"),
        ([f"remark {number}" for number in range(99)], "text"),
    ],
)
def test_types(cells, kind):
    assert column(cells).type == kind


def cells_of(path, **choices):
    return read_table(path, HeaderChoice(True), None, Choices(**choices)).cells.rows()


def test_a_quote_swallows_no_line_between_tabs(write):
    rows = [("1", '"odd" tom', "5"), ("2", '"open', "4"), ("3", "plain", "3"), ("4", 'the 7"', "2")]
    text = "a\tb\tc\n" + "".join("\t".join(row) + "\n" for row in rows)
    assert cells_of(write("t.tsv", text)) == rows
    with pytest.raises(InputError, match="line 3"):
        cells_of(write("t.tsv", text + "5\n"))


@pytest.mark.parametrize(
    "text",
    ['"a";"b"\n"A \\"B\\"; c";"1"\n', '"a" "b"\n"A \\"B\\"; c" "1"\n', 'a,b\n"A ""B""; c",1'],
)
def test_escaped_quotes(write, text):
    assert cells_of(write("t.txt", text)) == [('A "B"; c', "1")]


@given(st.lists(st.text('a ,;"|\\\n', max_size=6), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_pythons_writer_wrote_comes_back(write, notes, separator):
    rows = [(str(i), f"x{note}x".replace("\n", "-\n-"), "7") for i, note in enumerate(notes)]
    rows += [("9", "x", "7")] * 20
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("id", "note", "n"), *rows])
    assert cells_of(write("t.txt", text.getvalue())) == rows


@given(st.text('ab1 ,;\t"\\#%{}[].:-\n', max_size=60))
def test_any_text_is_read_or_refused_by_name(write, text):
    path = write("t.txt", text)
    for read in (
        lambda: read_edge_list(EdgeListSpec(path, ratings=True)),
        lambda: read_triples(path),
    ):
        with suppress(InputError):
            read()


@given(st.lists(st.text("0123-+.,/: %$e()amT", max_size=12), min_size=1, max_size=4))
def test_any_cells_get_a_type_or_a_question(cells):
    with suppress(InputError):
        assert len(column(cells).values) == len(cells)


def test_a_workbook_json_lines_and_another_encoding_read_as_the_clean_file(write, tmp_path):
    frame = pl.DataFrame({"user": ["Zoë", "Bo"], "item": [7, 8], "rating": [4.5, 1.0]})
    frame = frame.with_columns(date=pl.Series([datetime(2020, 1, 2), datetime(2020, 1, 1)]))
    frame.write_excel(tmp_path / "t.xlsx", position="B3")
    frame.write_ndjson(tmp_path / "t.jsonl")
    write("t.txt", frame.write_csv().encode("utf-16"))
    for name, encoding in (("t.xlsx", None), ("t.jsonl", None), ("t.txt", "utf-16")):
        read = read_edge_list(
            EdgeListSpec(tmp_path / name, ratings=True, choices=Choices(encoding))
        )
        assert (read.ids.to_list(), read.weight.tolist()) == (["Zoë", "7", "Bo", "8"], [4.5, 1])
        assert read.time[0] - read.time[1] == 86400
    with pytest.raises(InputError, match="--encoding"):
        read_edge_list(EdgeListSpec(tmp_path / "t.txt"))
    for name in ("bad.xlsx", "bad.jsonl"):
        with pytest.raises(InputError, match=f"{name} is not"):
            read_edge_list(EdgeListSpec(write(name, "a,b\n1,2\n")))


def test_full_width_digits_are_numbers():
    assert read_numbers(pl.Series(["\uff14\uff12.5", "3"])).values.to_list() == [42.5, 3]
