"""Runs the code blocks of the docs, and checks their links and names."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import ROOT, planted_graph
from tests.public_names import public_names
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.pipelines.demo_data import people_triples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def _users_files(write, tmp_path, monkeypatch):
    data = planted_graph()
    write("edges.csv", "".join(f"{a},{b}\n" for a, b in data.edge_index.T.tolist()))
    write(
        "nodes.csv",
        "id,gender,job\n" + "".join(f"{i},{'FM'[i % 2]},{data.y[i]}\n" for i in range(120)),
    )
    rows = (f"{i},{'FM'[i % 2]},{data.x[i, 1]:.2f},{int(data.y[i] == 0)}\n" for i in range(120))
    write("people.csv", "id,gender,grade,hired\n" + "".join(rows))
    write("scores.csv", "id,score\n" + "".join(f"{i},{i * 7 % 100 / 100}\n" for i in range(120)))
    suggestions = (f"{i // 5},{i * 7 % 97},{i % 5 + 1}\n" for i in range(600))
    write("suggestions.csv", "user,film,rank\n" + "".join(suggestions))
    ratings = (f"{i % 60},{i * i % 97},{i % 5 + 1}\n" for i in range(900))
    write("ratings.csv", "user,film,rating\n" + "".join(ratings))
    films = (f"{i},{('drama', 'comedy')[i % 3 > 0]},{('yes', 'no')[i > 90]}\n" for i in range(99))
    write("films.csv", "film,genre,in_stock\n" + "".join(films))
    lines = ["\t".join(triple) + "\n" for triple in people_triples(0, 300)]
    for name, part in (("triples", lines), ("clinic", lines[::2]), ("registry", lines[::3])):
        write(f"{name}.tsv", "".join(part))
    np.savez(tmp_path / "embeddings.npz", ids=np.arange(120), embeddings=data.x)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _tutorials_files(write):
    """Small stand-ins in the layouts of the public data, which the repository cannot hold."""
    write(
        "ml-100k/u.data",
        "".join(f"{i % 60 + 1}\t{i * i % 97 + 1}\t4\t{8 * 10**8 + i}\n" for i in range(900)),
    )
    write(
        "ml-100k/u.user",
        "".join(f"{i + 1}|{20 + i}|{'FM'[i % 2]}|writer|1234\n" for i in range(60)),
    )
    rows = (
        f"{1 - 2 * (i % 3 == 0)},{['Male', 'Female'][i % 2]},{i % 5 // 3},{20 + i % 9}\n"
        for i in range(120)
    )
    write("german/german.csv", "GoodCustomer,Gender,Single,Age\n" + "".join(rows))
    write("german/german_edges.txt", "".join(f"{i:.3e} {(i + 3) % 120:.3e}\n" for i in range(120)))
    lines = [f"{h}\t/people/person/{r}\t{t}\n" for h, r, t in people_triples(0, 40)]
    for name, part in (("train", lines), ("valid", lines[1::20]), ("test", lines[2::20])):
        write(f"fb/{name}.txt", "".join(part))
    write("fb/entity2wikidata.json", '{"person0": {"label": "Clint Eastwood"}}')


@pytest.mark.usefixtures("_users_files", "_tutorials_files")
@pytest.mark.filterwarnings("ignore:the non-linear removal had too few people")
@pytest.mark.parametrize(
    "page",
    # tests/federated/network runs that page, whose peers must run at the same time.
    [p for p in PAGES if BLOCK.search(p.read_text()) and p.name != "network.md"],
    ids=lambda p: p.name,
)
def test_examples_run(page, capsys):
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "toml":
            Path("federation.toml").write_text(code)
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert (program, main(arguments)) == ("pyg-fair", 0)
    if page.name == "README.md":
        texts = capsys.readouterr().out, page.read_text().partition("```text")[2]
        found, shown = ([*map(float, re.findall(r"\d\.\d\d", each)[:3])] for each in texts)
        assert found == pytest.approx(shown, abs=0.04)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_exactly_the_public_names():
    listed = re.findall(r"`(\w+\.[\w.]+)`", (ROOT / "docs" / "api.md").read_text())
    assert set(listed) == set(public_names())


def test_the_index_lists_every_page():
    listed = re.findall(r"\| \[.*?\]\(([\w-]+\.md)\)", (ROOT / "docs" / "index.md").read_text())
    assert sorted(listed) == sorted({page.name for page in PAGES[1:]} - {"index.md"})
