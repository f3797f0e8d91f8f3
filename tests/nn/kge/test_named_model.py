import pytest
import safetensors.torch
import torch
from torch_geometric.nn import kge as pyg

from tests.helpers import randomised
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.nn.kge import (
    ComplEx,
    DistMult,
    NamedModel,
    RotatE,
    TransD,
    TransE,
    TransH,
    TransR,
)

ENTITIES, RELATIONS = ["nan", "007", 'a"b', "李", "x\ty"], ["next", "same"]
TRIPLES = torch.cartesian_prod(torch.arange(5), torch.arange(2), torch.arange(5)).T


def projected():
    model = TransE(5, 2, 4)
    model.node_emb = MONETProjection(model.node_emb, [0, 1, 0, 1, 1])
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda: TransE(5, 2, 4, p_norm=2, normalize=True),
        lambda: TransH(5, 2, 4).double(),
        lambda: TransD(5, 2, 4),
        lambda: TransR(5, 2, 4, relation_channels=3),
        lambda: pyg.TransE(5, 2, 4),
        lambda: pyg.DistMult(5, 2, 4),
        lambda: pyg.ComplEx(5, 2, 4),
        lambda: pyg.RotatE(5, 2, 4, margin=3.0),
        lambda: ComplEx(5, 2, 4),
        lambda: DistMult(5, 2, 4),
        lambda: RotatE(5, 2, 4),
        projected,
    ],
)
def test_a_saved_model_comes_back_whole(build, tmp_path):
    model = randomised(build()).eval()
    NamedModel(model, ENTITIES, RELATIONS).save(tmp_path / "m.safetensors")
    loaded = NamedModel.load(tmp_path / "m.safetensors")
    assert (loaded.entities, loaded.relations, type(loaded.model)) == (
        ENTITIES,
        RELATIONS,
        type(model),
    )
    assert torch.equal(loaded.model(*TRIPLES), model(*TRIPLES))
    scores = dict(zip(ENTITIES, model(*TRIPLES)[:5].tolist(), strict=True))
    assert dict(loaded.top_tails("nan", "next")) == pytest.approx(scores, rel=1e-4, abs=1e-5)


@pytest.fixture
def line():
    model = TransE(5, 2, 1)
    model.node_emb.weight.data = torch.tensor([[0.0], [1], [2.75], [4.5], [9]])
    model.rel_emb.weight.data = torch.tensor([[1.0], [0]])
    return NamedModel(model, ENTITIES, RELATIONS)


def test_top_answers_by_name(line):
    assert line.top_tails("nan", "next", 2) == [("007", 0), ("nan", -1)]
    assert line.top_heads("next", "李", 1) == [('a"b', -0.75)]
    assert line.top_heads("next", "李", 1, known=[('a"b', "next", "李")]) == [("李", -1)]
    assert [
        name for name, _ in line.top_tails("nan", "next", 99, known=[("nan", "next", "007")])
    ] == [
        "nan",
        *ENTITIES[2:],
    ]


def test_bad_input_is_named(line, tmp_path, write):
    with pytest.raises(ValueError, match="no entity '7'"):
        line.top_tails("7", "next")
    with pytest.raises(ValueError, match="5 entities, and needs as many different names"):
        NamedModel(line.model, ["a"] * 5, RELATIONS)
    with pytest.raises(ValueError, match="not a saved kge model"):
        NamedModel.load(write("junk", "junk"))
    safetensors.torch.save_file(
        {"a": torch.ones(1)}, tmp_path / "later", {"torch_geometric_fair.kge": "3"}
    )
    with pytest.raises(ValueError, match="format 3"):
        NamedModel.load(tmp_path / "later")
