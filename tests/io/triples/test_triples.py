import gzip

import polars as pl
import pyoxigraph
import pytest

from torch_geometric_fair.io.triples.reading import read_triples

TRIPLES = [("nan", "NA", "null"), ("007", "r", "1e5"), ("#", "r", "42.0"), ("42", "r", "李")]
CLEAN = "".join("\t".join(triple) + "\n" for triple in TRIPLES)
FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "spaces": CLEAN.replace("\t", " "),
    "semicolons and empty rows": CLEAN.replace("\t", " ; ").replace("\n", "\n;;\n\n"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "trailing separator": CLEAN.replace("\n", "\t\n"),
    "all quoted": "".join('"' + '"\t"'.join(triple) + '"\n' for triple in TRIPLES),
    "header": "Subject\tPredicate\tObject\n" + CLEAN,
    "title": "Our graph\n\nhead\trelation\ttail\n" + CLEAN,
    "spreadsheet title": "Our graph\t\t\nhead\trelation\ttail\n" + CLEAN,
    "reordered": ",tail,head,relation\n" + "".join(f"0,{t},{h},{r}\n" for h, r, t in TRIPLES),
}


def read(path):
    return read_triples(path).names.rows()


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_saved_forms_equal_the_clean_file(write, text):
    assert read(write("t.txt", text)) == TRIPLES
    assert read(write("t.txt.gz", gzip.compress(text.encode()))) == TRIPLES


def test_parquet(tmp_path):
    frame = pl.DataFrame(TRIPLES, ["head", "relation", "tail"], orient="row")
    for form in (frame.select("tail", "head", "relation"), frame.rename({"head": "a"})):
        form.write_parquet(tmp_path / "t.parquet")
        assert read(tmp_path / "t.parquet") == TRIPLES


def test_tabs_have_no_quoting_but_commas_do(write):
    assert read(write("t.tsv", '"a\tr\tb, c, d\n# e\tr\tf"\n')) == [
        ('"a', "r", "b, c, d"),
        ("# e", "r", 'f"'),
    ]
    assert read(write("t.csv", '"a, b",r,c\n')) == [("a, b", "r", "c")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.tsv", CLEAN + "\na\tb\n", "line 6: found 2 fields"),
        ("t.tsv", CLEAN + "a\tb\tc\td\n", "line 5: found 4 fields"),
        ("t.tsv", "a\tb\n" + CLEAN, "line 1: found 2 fields"),
        ("t.tsv", CLEAN.replace("\n", "\t7\n"), "line 1: found 4 fields"),
        ("t.tsv", "a b\tc d\ne f\tg\n", "line 1: found 2 fields"),
        ("t.csv", 'a,r,b\n"c,r,d\ne,r,f\n', "line 2: the quoting is broken"),
        ("t.nt", "<a:b> <a:c> <a:d> .\n<a:b> oops\n", "line 2"),
        ("train2id.txt", "1\n0 1 0\n", "give the folder"),
    ],
)
def test_bad_files_are_named(write, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(write(name, text))


def test_turtle_skips_and_counts_literals_and_names_blank_nodes_the_same_each_time(write):
    text = '@prefix : <x:> . :a :age 3 ; :name "A"@en ; :knows :b, [ :knows _:c ] .'
    path = write("t.TTL.gz", gzip.compress(text.encode()))
    assert read_triples(path).literals == 2
    assert read(path) == read(path)
    assert {("x:a", "x:knows", "x:b")} < set(read(path))
    assert len(read(path)) == 3


def test_the_w3c_suite_is_accepted_and_refused_as_its_manifest_says(data_folder):
    folder, store = data_folder / "w3c-n-triples", pyoxigraph.Store()
    store.load(path=folder / "manifest.ttl", base_iri="http://suite/")
    cases = list(
        store.query(
            "SELECT ?kind ?file { ?test a ?kind ; ?p ?file FILTER STRENDS(STR(?p), '#action') }"
        )
    )
    assert len(cases) == 70
    for kind, file in cases:
        path = folder / file.value.rpartition("/")[2]
        if "Positive" in kind.value:
            found = read_triples(path)
            statements = [
                line for line in path.read_bytes().split(b"\n") if line.strip()[:1] not in b"#"
            ]
            assert len(found.names) + found.literals == len(statements), path.name
        else:
            with pytest.raises(ValueError, match=path.name):
                read_triples(path)


FACTS = [("ann lee", "knows", "bob lee"), ("bob lee", "knows well", "cy"), ("cy", "knows", "di")]


def table(header, row, facts=FACTS):
    return "\n".join([header, *(row.format(*t, i=i, j=i + 1) for i, t in enumerate(facts))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (":START_ID,:END_ID,:TYPE", "{0},{2},{1}"),
        ('"_id","_labels","_start","_end","_type"\n"cy",":P",,,', ',,"{0}","{2}","{1}"'),
        ("0\t1\t2", "{}\t{}\t{}"),
        (",0,1,2", "{i},{},{},{}"),
        ('"","V1","V2","V3"', '"{j}","{}","{}","{}"'),
        ('"head" "relation" "tail"', '"{j}" "{}" "{}" "{}"'),
        ('"x" "y" "z"', '"{j}" "{}" "{}" "{}"'),
        ("head,relation,tail,note", "{},{},{},x"),
        ("relation,drug,protein", "{1},{0},{2}"),
        ("Source,Target,Type,Id,Label,Weight", "{0},{2},Directed,{i},{1},1"),
    ],
)
def test_what_other_programs_write(write, header, row):
    assert read(write("t.txt", table(header, row))) == FACTS


def test_wide_tables_need_their_columns_named(write):
    path = write("t.csv", table("relation,x_id,x_type,y_id,y_type", "{1},{0},p,{2},p"))
    with pytest.raises(ValueError, match="--head-column"):
        read(path)
    assert read_triples(path, columns=("x_id", None, "4")).names.rows() == FACTS


def test_a_first_row_unlike_all_others_is_in_doubt(write):
    facts = [(f"d{i}", "binds", f"p{i}") for i in range(12)]
    path = write("t.csv", table("drug,effect,protein", "{},{},{}", facts))
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(path)
    assert read_triples(path, header=True).names.rows() == facts
    assert len(read_triples(path, header=False).names) == 13
    assert len(read_triples(path, relations=pl.Series(["effect"])).names) == 13
