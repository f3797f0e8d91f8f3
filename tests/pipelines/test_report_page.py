import datetime
import hashlib
import json
import re

import pytest

from tests.helpers import planted_graph
from torch_geometric_fair import __version__, pipelines


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("page"), planted_graph()
    (folder / "edges.csv").write_text("".join(f"{a},{b}\n" for a, b in data.edge_index.T.tolist()))
    rows = (f"{i},{('<b>F', 'M')[i % 2]},{data.x[i, 1]:.2f},{i // 2 % 2}\n" for i in range(120))
    (folder / "nodes.csv").write_text("id,gender,grade,hired\n" + "".join(rows))
    given = {"edges": folder / "edges.csv", "nodes": folder / "nodes.csv", "sensitive": "gender"}
    pipelines.embed(**given, dim=8, debias="provable").save(folder / "embed")
    pipelines.recommend(**given, dim=8, epochs=2, debias="provable").save(folder / "recommend")
    pipelines.classify(**given, label="hired", method="penalty", epochs=2).save(folder / "classify")
    return folder


@pytest.mark.parametrize("job", ["embed", "recommend", "classify"])
def test_a_page_opens_with_one_sentence_a_picture_and_four_answers(folder, job):
    page = (folder / job / "report.html").read_text()
    parts = ["<h1>", 'class="bars"', "What was checked", "What it cost, and whom"]
    parts += ["What is not covered", "What to do next", ">Details<"]
    places = list(map(page.index, parts))
    assert places == sorted(places)
    conclusion = re.search("<h1>(.*)</h1>", page)[1]
    assert not re.search(r"\. |AUC|probe", conclusion)
    assert not re.search(
        r"\b(nodes?|sources?|luck|lawful|unlawful)\b", page[places[0] : places[-1]]
    )
    assert not re.search(r"AUC (is |of )?\d\d|<b>F", page)


def test_a_report_records_what_it_was_made_from(folder):
    run = json.loads((folder / "classify" / "report.json").read_text())["run"]
    assert run["version"] == __version__
    assert (datetime.date.today() - datetime.date.fromisoformat(run["date"])).days in (0, 1)
    edges, nodes, model = (
        (folder / name).read_bytes()
        for name in ("edges.csv", "nodes.csv", "classify/model.safetensors")
    )
    # The node table's own checksum would confirm a guess at the values that a reader lacks.
    expected = [hashlib.sha256(each).hexdigest() for each in (edges, edges + nodes, model)]
    assert [each["sha256"] for each in run["checksums"]] == expected
    page = (folder / "classify" / "report.html").read_text()
    assert all(text in page for text in (*expected, run["date"], __version__))
