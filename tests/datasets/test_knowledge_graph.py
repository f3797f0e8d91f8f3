import gzip

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.datasets import FB15k_237, WordNet18RR

from torch_geometric_fair.datasets import KnowledgeGraph

SPLITS = {
    "train": "a\t_hypernym\tb\nb\t_also_see\tc\n",
    "valid": "c\t_hypernym\ta\n",
    "test": "d\t_also_see\ta\n",
}
OPENKE = {"entity": "2\nNew York\t1\nb\t0\n", "relation": "1\nr\t0\n", "train": "1\n1 0 0\n"}


def named(graph, triples):
    return [
        (graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples.tolist()
    ]


def test_files_share_one_vocabulary_and_unseen_entities_are_kept(write):
    graph = KnowledgeGraph.from_files(*(write(name, text) for name, text in SPLITS.items()))
    assert named(graph, graph.test) == [("d", "_also_see", "a")]
    assert graph.has_unseen_entity(graph.triples).tolist() == [False, False, False, True]
    assert torch.equal(graph.encode(named(graph, graph.triples)), graph.triples)
    with pytest.raises(ValueError, match="has no 'z'"):
        graph.encode([("a", "_also_see", "z")])


def test_pygs_data_objects(write, tmp_path):
    for name, text in SPLITS.items():
        write(f"fb/raw/{name}.txt", text)
        write(f"wn/raw/{name}.txt", text)
    freebase = KnowledgeGraph.from_pyg(
        *(FB15k_237(tmp_path / "fb", split)[0] for split in ("train", "val", "test"))
    )
    wordnet = KnowledgeGraph.from_pyg(WordNet18RR(tmp_path / "wn")[0], entities="abcd")
    assert freebase.triples.tolist() == [[0, 0, 1], [1, 1, 2], [2, 0, 0], [3, 1, 0]]
    assert (len(wordnet.train), named(wordnet, wordnet.valid)) == (2, [("c", "3", "a")])


@given(st.integers(0, 1000), st.floats(0, 0.3), st.floats(0, 0.3))
def test_a_split_loses_nothing_repeats_nothing_and_strands_no_name(seed, valid, test):
    torch.manual_seed(seed)
    whole = KnowledgeGraph(list("abcdefghijkl"), list("rstuvwxyzRST"), torch.randint(12, (200, 3)))
    graph, distinct = whole.split(valid, test, seed=seed), whole.train.unique(dim=0)
    assert sorted(graph.triples.tolist()) == distinct.tolist()
    assert len(graph.valid) == pytest.approx(valid * len(distinct), abs=1)
    assert not graph.has_unseen_entity(graph.triples).any()
    assert torch.equal(graph.train[:, 1].unique(), distinct[:, 1].unique())
    assert torch.equal(whole.split(valid, test, seed=seed).test, graph.test)


def test_an_openke_folder_has_its_relation_last(write, tmp_path):
    for stem, text in OPENKE.items():
        write(f"{stem}2id.txt.gz", gzip.compress(text.encode()))
    graph = KnowledgeGraph.from_files(tmp_path)
    assert named(graph, graph.triples) == [("New York", "r", "b")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": "2\n1 0 0\n"}, "must start with the number"),
        ({"train": "1\n1 0 1\n"}, "line 2: expected"),
        ({"entity": "2\na\t1\nb\t1\n"}, "line 3: expected a name and a new id"),
        ({"entity": "2\na\t1\na\t0\n"}, "'a' comes twice"),
        ({"train": "0\n"}, "graph is empty"),
    ],
)
def test_a_bad_openke_folder_is_named(write, tmp_path, changes, message):
    for stem, text in {**OPENKE, **changes}.items():
        write(f"{stem}2id.txt", text)
    with pytest.raises(ValueError, match=message):
        KnowledgeGraph.from_files(tmp_path)


@pytest.mark.parametrize(
    ("files", "counts", "unseen"),
    [
        (
            ["wn18rr/train.txt.gz", "wn18rr/valid.txt", "wn18rr/test.txt"],
            (40_943, 11, 86_835, 3034, 3134),
            210,
        ),
        (["fb13"], (75_043, 13, 316_232, 5908, 23_733), 0),
    ],
)
def test_published_counts(data_folder, files, counts, unseen):
    graph = KnowledgeGraph.from_files(*(data_folder / file for file in files))
    assert (
        graph.num_nodes,
        graph.num_relations,
        *map(len, (graph.train, graph.valid, graph.test)),
    ) == counts
    assert graph.has_unseen_entity(graph.test).sum() == unseen
