import numpy as np
import pytest
import torch

from torch_geometric_fair import removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.metadata.attributes import as_attributes
from torch_geometric_fair.mixing import geometry, nonlinear, remove
from torch_geometric_fair.mixing.check import Findings
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.utils.errors import RemovalWarning


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form", ["many classes", "a number", "odd scales", "a small group", "zeros", "regions"]
)
def test_the_attribute_goes_and_the_rest_stays(form, monkeypatch):
    rows, channels = {"a small group": (900, 48), "regions": (3300, 6)}.get(form, (900, 6))
    # The input's bytes seed the removal, and the last bits of torch.randn vary with the processor.
    generator = np.random.default_rng(0)
    x = torch.from_numpy(generator.standard_normal((rows, channels), np.float32))
    metadata = torch.arange(rows) % 2
    if form == "many classes":
        metadata = torch.arange(rows) % 9
    elif form == "a number":
        metadata = torch.from_numpy(generator.random(rows, np.float32))
    elif form == "regions":
        monkeypatch.setattr(geometry, "_EXACT_ROWS", 1000)
        monkeypatch.setattr(geometry, "_PAIRS", 0)
    if form == "a small group":  # in a subspace of its own
        metadata = (torch.arange(rows) < 150).long()
        x[:150, 24:] = 0
    else:
        x[:, 0] *= 0.3 + metadata / metadata.max()
    x[:, -2:] = x[:, -2:].relu() if form == "zeros" else x[:, -2:]
    units = torch.tensor([1e-4, 1, 1, 1, 1, 1e4]) if form == "odd scales" else 1
    clean = removal.Independence().fit_transform(x * units, metadata) / units

    before, after = (audit_embeddings(z, metadata).to_dict()["leakage"] for z in (x, clean))
    assert before["finding"] == "leaks" != after["finding"]
    assert (clean - x)[:, 1:6].square().mean() < 0.15


def twins(rows):
    """Tight clusters of four, each within one group."""
    x = torch.randn(rows // 4, 16).repeat_interleave(4, dim=0)
    return x + 0.5 * torch.randn(rows, 16), torch.arange(rows) // 4 % 2


def test_what_it_cannot_mix_goes_on_to_the_proof(monkeypatch):
    monkeypatch.setattr(nonlinear, "_ROW_ROUNDS", 1)
    x, group = twins(800)
    with pytest.warns(RemovalWarning, match="left an AUC of .* provable removal took its place"):
        clean = removal.Independence().fit_transform(x, group)
    assert torch.equal(clean, removal.Provable().fit_transform(x, group))
    assert audit_embeddings(clean, group).passes(0.6)


@pytest.mark.filterwarnings("error")
def test_with_a_looser_limit_it_does_not_go_on(monkeypatch):
    monkeypatch.setattr(nonlinear, "_ROW_ROUNDS", 1)
    x, group = twins(800)
    clean = removal.Independence(max_auc=1).fit_transform(x, group)
    assert not torch.equal(clean, removal.Provable().fit_transform(x, group))


def test_a_large_table_of_small_communities_goes_on_at_once(monkeypatch):
    monkeypatch.setattr(nonlinear, "_MANY_ROWS", 500)
    monkeypatch.setattr(nonlinear.steps, "match_features", None)
    x, group = twins(800)
    assert Removal()(x, as_attributes(group))[1].left_by_mixing > 0.8


@pytest.mark.parametrize("kind", [removal.Independence, removal.Provable, removal.GroupMatching])
def test_people_whose_attribute_is_unknown_are_cleaned_too(kind):
    group, is_blank = torch.arange(2000) % 2, torch.arange(2000) % 5 < 2
    x = torch.randn(2000, 8)
    x[:, 0] += 2 * group
    x[:, 1] *= 1 + group
    clean = kind().fit_transform(x, group.where(~is_blank, -1))
    before, after = (audit_embeddings(z[is_blank], group[is_blank]) for z in (x, clean))
    assert after.strongest_probe_auc < 0.6 < 0.9 < before.strongest_probe_auc
    assert (clean - x)[:, 2:].square().mean() < 0.5


def test_only_a_reading_above_chance_moves_the_unknown_again(monkeypatch):
    group, x = torch.arange(600) % 2, torch.randn(600, 4)
    x[:, 0] += 2 * group
    attributes = as_attributes(group.where(torch.arange(600) % 5 > 1, -1))

    def cleaned_if_read_at(auc):
        found = Findings({"linear": np.array([auc - 0.5])}, np.array([0.01]))
        monkeypatch.setattr(remove, "Check", lambda *_: lambda _: found)
        return Removal()(x, attributes)[0]

    at_chance = cleaned_if_read_at(0.5)
    assert cleaned_if_read_at(0.25).equal(at_chance)
    assert not cleaned_if_read_at(0.75).equal(at_chance)


def test_vectors_that_are_clean_already_stay_as_they_are():
    z, group = torch.randn(2000, 4), torch.arange(2000) % 2
    torch.testing.assert_close(removal.Independence().fit_transform(z, group), z)


def test_too_few_people_for_the_check_get_the_proof():
    group = torch.arange(100) % 2
    with pytest.warns(UserWarning, match="too few people to check"):
        removal.Independence().fit_transform(torch.randn(100, 4) + group[:, None], group)


def test_a_group_of_fewer_rows_than_channels_in_a_subspace_of_its_own():
    x, group = torch.randn(500, 96), (torch.arange(500) < 90).long()
    x[:90, 48:] = 0
    clean, _ = Removal()(x, as_attributes(group))
    before, after = (audit_embeddings(z, group).to_dict()["leakage"] for z in (x, clean))
    assert before["finding"] == "leaks" != after["finding"]


@pytest.mark.filterwarnings("error")
def test_a_leak_in_two_of_many_channels_goes():
    x = torch.randn(1200, 32)
    squares = x[:, [3, 20]].floor().sum(dim=1).long() % 2
    group = squares ^ (torch.rand(1200) < 0.15)
    clean = removal.Independence().fit_transform(x, group)
    before, after = (audit_embeddings(z[:, [3, 20]], group) for z in (x, clean))
    assert after.strongest_probe_auc < 0.6 < 0.75 < before.strongest_probe_auc
