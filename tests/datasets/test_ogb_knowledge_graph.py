import gzip
from fractions import Fraction

import numpy as np
import pytest
import torch

from torch_geometric_fair.datasets import OGBKnowledgeGraph
from torch_geometric_fair.nn.kge import TransE

TRIPLE = {"head": [0], "relation": [1], "tail": [1], "head_neg": [[1, 2]], "tail_neg": [[0, 2]]}


@pytest.fixture
def lay_out(write):
    def write_folder(name, split, tables, **extras):
        write(f"{name}/RELEASE_v1.txt", "")
        for stem, text in tables.items():
            write(f"{name}/{stem}.csv.gz", gzip.compress(text.encode()))
        for stem in ("train", "valid", "test"):
            arrays = {key: np.array(values) for key, values in TRIPLE.items()}
            torch.save({**arrays, **extras}, write(f"{name}/split/{split}/{stem}.pt", ""))

    return write_folder


def on_a_line(*places):
    model = TransE(len(places), 2, 1)
    model.node_emb.weight.data = torch.tensor(places).float()[:, None]
    model.rel_emb.weight.data.zero_()
    return model


def test_wikikg2(lay_out, tmp_path):
    names = "node idx,entity id\n1,Q1\n0,Q0\n2,Q2\n"
    lay_out("ogbl_wikikg2", "time", {"raw/num-node-list": "3\n", "mapping/nodeidx2entityid": names})
    dataset = OGBKnowledgeGraph(tmp_path, "ogbl-wikikg2")
    assert dataset.graph.entities == ["Q0", "Q1", "Q2"]
    # The true head is beaten by both candidates, and the true tail by one.
    scores = dataset.evaluate(on_a_line(0, 2, 3))
    assert scores == pytest.approx(
        {"mrr": (1 / 3 + 1 / 2) / 2, "hits@1": 0, "hits@3": 1, "hits@10": 1}
    )
    with pytest.raises(ValueError, match="NaN"):
        dataset.evaluate(on_a_line(torch.nan, 2, 3))


def test_biokg_numbers_each_type_from_zero(lay_out, tmp_path):
    types = {"head_type": ["protein"], "tail_type": ["drug"]}
    lay_out("ogbl_biokg", "random", {"raw/num-node-dict": "drug,protein\n3,3\n"}, **types)
    dataset = OGBKnowledgeGraph(tmp_path, "ogbl-biokg")
    assert dataset.graph.train.tolist() == [[3, 1, 1]]
    assert dataset.graph.entities[3] == "protein:0"
    assert dataset.evaluate(on_a_line(5, 0, 6, 1, 7, 8), "valid")["mrr"] == 1


def test_a_split_file_with_other_objects_is_not_unpickled(lay_out, tmp_path):
    lay_out("ogbl_wikikg2", "time", {"raw/num-node-list": "3\n"}, extra=Fraction(1, 2))
    with pytest.raises(ValueError, match="holds more than arrays"):
        OGBKnowledgeGraph(tmp_path, "ogbl-wikikg2")
