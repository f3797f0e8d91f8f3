import gzip
import shutil
import sys

import numpy as np
import pytest
import torch

from torch_geometric_fair.datasets import OGBNodeDataset, ogb_node

SPLIT = {"train": "0\n", "valid": "1\n", "test": "2\n3\n"}
GRAPH = {"edge": "0,1\n2,3\n", "num-node-list": "4\n", "num-edge-list": "2\n"}
NODES = {"node-feat": "0.5,1\n1.5,2\n2.5,3\n3.5,4\n", "node_year": "2001\n" * 4}
LABELS = "0\n1\n2\n1\n"


@pytest.fixture
def lay_out(write):
    def write_folder(name, release, parts):
        write(f"{name}/RELEASE_v{release}.txt", "")
        for part, files in parts.items():
            for stem, text in files.items():
                write(f"{name}/{part}/{stem}.csv.gz", gzip.compress(text.encode()))

    return write_folder


def test_arxiv_is_downloaded_read_and_scored(lay_out, tmp_path, publisher, monkeypatch):
    lay_out("arxiv", 1, {"raw": {**GRAPH, **NODES, "node-label": LABELS}, "split/time": SPLIT})
    shutil.make_archive(tmp_path / "site" / "arxiv", "zip", tmp_path, "arxiv")
    entry = {
        **ogb_node.catalogue_entry("nodeproppred", "ogbn-arxiv"),
        "url": f"{publisher}/arxiv.zip",
    }
    monkeypatch.setattr(ogb_node, "catalogue_entry", lambda task, name: entry)

    dataset = OGBNodeDataset(tmp_path / "root", "ogbn-arxiv")
    data = dataset[0]
    assert (data.x[:, 0].tolist(), data.y.tolist()) == ([0.5, 1.5, 2.5, 3.5], [0, 1, 2, 1])
    assert data.edge_index.tolist() == [[0, 2], [1, 3]]
    assert dataset.num_classes == 40
    assert dataset.evaluate(torch.eye(4, 40)) == {"acc": 0.5}
    assert sys.modules["ogb.version"].check_outdated is None
    with pytest.raises(ValueError, match="no NaN"):
        dataset.evaluate(torch.full((4, 40), torch.nan))


def test_proteins_has_many_tasks(lay_out, tmp_path):
    labels = "".join(",".join([bit] * 112) + "\n" for bit in "0101")
    raw = {**GRAPH, "node_species": "1\n" * 4, "edge-feat": "0.5\n0.7\n", "node-label": labels}
    lay_out("ogbn_proteins", 1, {"raw": raw, "split/species": SPLIT})
    dataset = OGBNodeDataset(tmp_path, "ogbn-proteins")
    assert dataset[0].edge_attr.shape == (4, 1)
    assert dataset.evaluate(dataset[0].y.float()) == {"rocauc": 1.0}


def test_papers_is_binary_with_unknown_labels(lay_out, tmp_path):
    lay_out("ogbn_papers100M", 1, {"split/time": SPLIT, "raw": {"unused": ""}})
    raw = tmp_path / "ogbn_papers100M" / "raw"
    np.savez(
        raw / "data.npz",
        edge_index=[[0], [1]],
        num_nodes_list=[4],
        num_edges_list=[1],
        node_feat=np.eye(4),
    )
    np.savez(raw / "node-label.npz", node_label=[[1], [np.nan], [0], [2]])
    assert OGBNodeDataset(tmp_path, "ogbn-papers100M")[0].y.tolist() == [1, -1, 0, 2]


def test_mag_is_heterogeneous(lay_out, tmp_path):
    raw = {
        "num-node-dict": "author,paper\n3,4\n",
        "triplet-type-list": "author,writes,paper\n",
        "nodetype-has-label": "author,paper\nFalse,True\n",
    }
    parts = {
        "raw": raw,
        "raw/relations/author___writes___paper": {**GRAPH, "edge_reltype": "0\n0\n"},
        "raw/node-feat/paper": NODES,
        "raw/node-label/paper": {"node-label": LABELS},
        "split/time/paper": SPLIT,
    }
    lay_out("ogbn_mag", 2, parts)
    dataset = OGBNodeDataset(tmp_path, "ogbn-mag")
    data = dataset[0]
    assert data["author"].num_nodes == 3
    assert data["paper"].test_mask.tolist() == [False, False, True, True]
    assert data["author", "writes", "paper"].edge_index.tolist() == [[0, 2], [1, 3]]
    assert dataset.evaluate(torch.eye(4), "val") == {"acc": 1.0}


def test_a_wrong_name_or_release_is_an_error_and_never_a_prompt(lay_out, tmp_path):
    lay_out("ogbn_mag", 1, {})
    with pytest.raises(ValueError, match="has no RELEASE_v2"):
        OGBNodeDataset(tmp_path, "ogbn-mag")
    with pytest.raises(ValueError, match="must be one of"):
        OGBNodeDataset(tmp_path, "arxiv")
