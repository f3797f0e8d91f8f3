"""A truncated or wrong download is refused, and does not stay behind."""

import gzip
import hashlib
import http.server
import io
import zipfile

import pytest

from torch_geometric_fair import datasets
from torch_geometric_fair.datasets import ogb_node
from torch_geometric_fair.datasets.checksums import PUBLISHED
from torch_geometric_fair.utils.errors import InputError

POKEC = "user_id,I_am_working_in_field,region,AGE\n70,-1,0,21\n5,4,1,30\n9,0,1,44\n"


@pytest.fixture(autouse=True)
def _no_download_leaves_loopback(publisher, monkeypatch):
    for name in ("NBA", "Pokec", "PoliticalBlogs", "AstroPh", "MovieLensBipartite"):
        monkeypatch.setattr(getattr(datasets, name), "_url", publisher)
    entry = ogb_node.catalogue_entry("nodeproppred", "ogbn-arxiv") | {"url": f"{publisher}/a.zip"}
    monkeypatch.setattr(ogb_node, "catalogue_entry", lambda task, name: entry)


@pytest.fixture
def refuse(tmp_path):
    def load(kind, problem, *arguments):
        with pytest.raises(InputError, match=problem):
            getattr(datasets, kind)(tmp_path / "root", *arguments)
        assert [path for path in (tmp_path / "root").rglob("*") if path.is_file()] == []

    return load


def zipped(name, text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


def test_each_checksum_is_that_of_the_real_file(data_folder):
    for name, published in PUBLISHED.items():
        (path,) = (p for end in ("", ".gz") for p in data_folder.glob(f"*/{name}{end}"))
        real = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if published.sha256:
            assert hashlib.sha256(real).hexdigest() == published.sha256
        else:
            assert real.count(b"\n") == published.lines


def test_the_real_files_pass_and_a_shorter_one_does_not(data_folder, write, tmp_path):
    write("site/nba.csv", (data_folder / "nba/nba.csv").read_bytes())
    edges = (data_folder / "nba/nba_relationship.txt").read_text().splitlines(keepends=True)
    write("site/nba_relationship.txt", "".join(edges[:-1]))
    with pytest.raises(InputError, match="SHA-256"):
        datasets.NBA(tmp_path / "root")
    write("site/nba_relationship.txt", (data_folder / "nba/nba_relationship.txt").read_bytes())
    write(f"root/raw/.partial-{16 * 'a'}/nba.csv", "")
    write(f"root/raw/.writing-{16 * 'a'}", "")
    assert datasets.NBA(tmp_path / "root")[0].num_edges == 2 * 10_621
    assert len(list((tmp_path / "root/raw").iterdir())) == 2


@pytest.mark.parametrize(
    ("kind", "name", "content", "problem"),
    [
        ("NBA", "nba.csv", "user_id,SALARY,country\n1,0,1\n", "SHA-256"),
        ("PoliticalBlogs", "memberships.txt", "0 0\n4 1\n", "2 lines, and should have 1,107"),
        ("AstroPh", "ca-AstroPh.txt.gz", gzip.compress(b"1 2\n", mtime=0)[:-4], "not a whole"),
        ("MovieLensBipartite", "ml-100k.zip", zipped("ml-100k/u.data", "1")[:-9], "not a whole"),
        (
            "MovieLensBipartite",
            "ml-100k.zip",
            zipped("a", "good").replace(b"good", b"evil"),
            "damaged",
        ),
        ("MovieLensBipartite", "ml-100k.zip", zipped("other", ""), "no item named"),
        ("MovieLensBipartite", "ml-100k.zip", zipped("ml-100k/u.data", "1\t1\t5\t0\n"), "100,000"),
        ("Pokec", "region_job.csv", "<html>\n<p>Please log in</p>\n</html>\n", "region_job.csv"),
    ],
    ids=["checksum", "lines", "gzip", "zip", "CRC", "member", "ratings", "a web page"],
)
def test_a_wrong_file(write, refuse, kind, name, content, problem):
    write(f"site/{name}", content)
    refuse(kind, problem)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (zipped("arxiv/RELEASE_v1.txt", "")[:-9], "not a zip file"),
        (zipped("arxiv/RELEASE_v1.txt", "good").replace(b"good", b"evil"), "CRC"),
        (zipped("other", ""), "has no arxiv/RELEASE_v1"),
    ],
    ids=["truncated", "CRC", "another"],
)
def test_a_wrong_ogb_archive(write, refuse, content, problem):
    write("site/a.zip", content)
    refuse("OGBNodeDataset", problem, "ogbn-arxiv")


def test_a_transfer_that_breaks_off_at_the_end_of_a_line(write, refuse, monkeypatch):
    write("site/region_job.csv", POKEC)
    write("site/region_job_relationship.txt", "9\t70\n5\t70\n")

    def copy(self, source, target):
        target.write(source.read().removesuffix(b"5\t70\n"))

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "copyfile", copy)
    refuse("Pokec", "broke off after 5 of 10 bytes")


def test_an_earlier_bad_download_is_named_and_a_users_own_file_is_read(write, tmp_path):
    path = write("root/raw/nba.csv", "user_id,SALARY,country,AGE\n1,0,1,20\n2,1,0,30\n")
    write("root/nba_relationship.txt", "1\t2\n")
    with pytest.raises(InputError, match=r"nba\.csv is not the publisher's file"):
        datasets.NBA(tmp_path / "root")
    path.rename(tmp_path / "root/nba.csv")
    assert datasets.NBA(tmp_path / "root")[0].num_nodes == 2
