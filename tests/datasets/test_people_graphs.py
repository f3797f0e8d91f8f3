from zipfile import ZipFile

import pytest
import torch

from torch_geometric_fair.datasets import NBA, Bail, Credit, German, Pokec

POKEC = "user_id,I_am_working_in_field,region,AGE\n70,-1,0,21\n5,4,1,30\n9,0,1,44\n"


@pytest.fixture(autouse=True)
def _no_download_leaves_loopback(publisher, monkeypatch):
    for dataset in (NBA, Pokec, German, Bail, Credit):
        monkeypatch.setattr(dataset, "_url", publisher)


@pytest.mark.parametrize(
    ("dataset", "folder", "shape", "pairs", "groups", "labels", "split"),
    [
        (NBA, "nba", (403, 95), 10_621, [296, 107], [90, 154, 159], [100, 78, 79]),
        (German, "german", (1000, 27), 21_742, [690, 310], [0, 300, 700], [100, 250, 250]),
    ],
)
def test_published_counts(data_folder, dataset, folder, shape, pairs, groups, labels, split):
    data = dataset(data_folder / folder)[0]
    assert data.x.shape == shape
    assert data.is_undirected()
    assert data.num_edges == 2 * pairs
    assert data.sensitive.bincount().tolist() == groups
    assert (data.y + 1).bincount().tolist() == labels
    masks = torch.stack([data.train_mask, data.val_mask, data.test_mask])
    assert masks.sum(dim=1).tolist() == split
    assert (masks.sum(dim=0) <= (data.y >= 0)).all()


def test_the_seed_draws_the_split(data_folder):
    first, again, other = (German(data_folder / "german", seed=s)[0].test_mask for s in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_credits_real_table_with_a_zipped_edge_list(data_folder, write, tmp_path):
    write("credit.csv.gz", (data_folder / "credit" / "credit.csv.gz").read_bytes())
    with ZipFile(tmp_path / "site" / "credit_edges.txt.zip", "w") as archive:
        archive.writestr("credit_edges.txt", "0.0e+00 2.9999e+04\n")
    data = Credit(tmp_path)[0]
    assert data.x.shape == (30_000, 13)
    assert data.sensitive.bincount().tolist() == [27_315, 2685]
    assert data.y[data.train_mask].bincount().tolist() == [3000, 3000]
    assert data.edge_index.tolist() == [[0, 29_999], [29_999, 0]]


def test_files_are_downloaded_once(write, tmp_path):
    files = (
        write("site/region_job_2.csv", POKEC),
        write("site/region_job_2_relationship.txt", "9\t70\n"),
    )
    Pokec(tmp_path / "root", "n")
    for file in files:
        file.unlink()
    data = Pokec(tmp_path / "root", "n")[0]
    assert data.x.tolist() == [[21], [30], [44]]
    assert data.y.tolist() == [-1, 1, 0]
    assert data.edge_index.tolist() == [[0, 2], [2, 0]]


def test_bail_in_the_publishers_layout(write, tmp_path):
    write("bail.csv", "WHITE,AGE,RECID\n1,20,0\n0,30,1\n1,40,1\n")
    write("bail_edges.txt", "0.000000000000000000e+00 2.000000000000000000e+00\n")
    data = Bail(tmp_path, transform=lambda data: data.update({"x": data.x / 10}))[0]
    assert data.x[:, 1].tolist() == [2, 3, 4]
    assert data.sensitive.tolist() == [1, 0, 1]
    assert data.edge_index.tolist() == [[0, 2], [2, 0]]


def test_a_failed_download_and_a_stray_node_are_named(write, tmp_path):
    with pytest.raises(ValueError, match=r"nba\.csv is not in .* could not be downloaded"):
        NBA(tmp_path / "empty")
    assert not list((tmp_path / "empty").glob("raw/*"))
    write("region_job.csv", POKEC)
    write("region_job_relationship.txt", "9\t71\n")
    with pytest.raises(ValueError, match="node 71 is not in the node table"):
        Pokec(tmp_path)
