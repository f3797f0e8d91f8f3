import pytest
import torch
from torch_geometric.nn import GCN, Sequential

from tests.helpers import planted_graph, randomised
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import FANFilter
from torch_geometric_fair.nn.kge import NamedModel, TransE, TransH


def test_it_starts_as_the_identity_and_comes_back_from_a_file(tmp_path):
    x, fan = torch.randn(3, 2, 6), FANFilter(6, 9)
    assert torch.equal(fan(x), x)
    for buffer in randomised(fan).buffers():
        buffer.uniform_(0.5, 2)
    fan.save(tmp_path / "f.safetensors")
    assert torch.equal(FANFilter.load(tmp_path / "f.safetensors")(x), fan(x))

    NamedModel(TransE(1, 1, 2), "a", "r").save(tmp_path / "other")
    with pytest.raises(ValueError, match="and not a FAN filter"):
        FANFilter.load(tmp_path / "other")
    with pytest.raises(ValueError, match="5 channels, but the filter has 6"):
        fan(x[..., :5])


@pytest.mark.parametrize("mask", [None, torch.arange(20) < 12])
def test_link_prediction_runs_on_filtered_entities(mask):
    fan, model, expected = randomised(FANFilter(6)), TransH(20, 2, 6), TransH(20, 2, 6)
    expected.load_state_dict(model.state_dict())
    rows = slice(None) if mask is None else mask
    expected.node_emb.weight.data[rows] = fan(model.node_emb.weight).detach()[rows]
    model.node_emb = fan.after(model.node_emb, mask)

    triples = torch.randint(20, (30, 3)) % torch.tensor([20, 2, 20])
    torch.testing.assert_close(model(*triples.T), expected(*triples.T))
    assert torch.equal(*(rank_triples(each, triples, triples).tail for each in (model, expected)))


def test_it_follows_a_gnn_and_passes_gradients():
    data, encoder, fan = (
        planted_graph(),
        GCN(8, 6, 1),
        randomised(FANFilter(6)).requires_grad_(False),
    )
    out = Sequential("x, e", [(encoder, "x, e -> x"), fan])(data.x, data.edge_index)
    assert torch.equal(out, fan(encoder(data.x, data.edge_index)))
    assert torch.autograd.grad(out.sum(), next(encoder.parameters()))[0].any()
