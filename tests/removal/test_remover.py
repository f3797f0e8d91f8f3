"""The checks that every remover must pass. A new one is found by itself."""

import copy
import json
from dataclasses import fields
from typing import get_args

import numpy as np
import pytest
import safetensors.torch
import torch

from torch_geometric_fair import removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.removal.loading import removers
from torch_geometric_fair.settings.filter import Method
from torch_geometric_fair.utils.errors import InputError

QUICK = {"epochs": 1, "rounds": np.int64(2)}


def people(count, seed):
    """Some have no known group."""
    group = torch.arange(count) % 2
    z = torch.randn(count, 5, generator=torch.Generator().manual_seed(seed)) + 2 * group[:, None]
    return z, group.where(torch.arange(count) >= 11, -1)


(Z, GROUP), (NEW_Z, NEW_GROUP) = people(331, 0), people(307, 1)


def build(kind):
    return kind(**{each.name: QUICK[each.name] for each in fields(kind) if each.name in QUICK})


@pytest.fixture(scope="module", params=removers().values(), ids=list(removers()))
def fitted(request):
    torch.set_num_threads(1)
    return build(request.param).fit(Z, GROUP)


def gap(z, group):
    return float((z[group == 0].mean(dim=0) - z[group == 1].mean(dim=0)).norm())


def test_the_names_are_public_and_the_command_knows_no_others():
    assert {kind.__name__ for kind in removers().values()} <= set(removal.__all__)
    assert len(removers()) == len(removal.__all__) - len(["Remover", "load"])
    assert set(get_args(Method)) <= set(removers())


def test_the_groups_come_together_and_the_rest_is_kept(fitted):
    for z, group in ((Z, GROUP), (NEW_Z, NEW_GROUP)):
        clean = fitted.transform(z, group)
        assert gap(clean, group) < 0.2 * gap(z, group)
        contrast = torch.tensor([1.0, -1, 0, 0, 0])  # the groups do not differ along it
        assert np.corrcoef(clean @ contrast, z @ contrast)[0, 1] > 0.85


def vectors(form, rows=2400, channels=12):
    generator = torch.Generator().manual_seed(0)
    z = torch.randn(rows, channels, generator=generator)
    if form == "long-tailed":  # a few rows own some directions
        z[:, 6:] *= 0.01
        z[::40, 6:] += 30 * torch.randn(rows // 40, 6, generator=generator)
    elif form == "clustered":
        z = 0.02 * z + z[:20].repeat(rows // 20, 1)
    else:
        z *= torch.rand(rows, channels, generator=generator) < 0.15
    return z, torch.randperm(rows, generator=generator) % 2


@pytest.mark.parametrize("form", ["long-tailed", "clustered", "sparse"])
@pytest.mark.parametrize("kind", removers().values(), ids=list(removers()))
def test_with_random_labels_it_creates_no_leak(kind, form):
    """An exact linear removal cannot pass on its fitted rows, and the audit must say so."""
    z, labels = vectors(form)
    remover = build(kind).fit(z[:1200], labels[:1200])
    fitted, new = (
        audit_embeddings(remover.transform(z[rows], labels[rows]), labels[rows])
        for rows in (slice(1200), slice(1200, None))
    )
    if kind is removal.MONET:  # the paper's: its shift marks the groups where vectors are alike
        assert not fitted.passes(0.6)
        return
    assert new.passes(0.6)
    assert kind in (removal.LEACE, removal.Direction) or fitted.passes(0.6)


def test_a_new_fit_forgets_the_old_one_and_has_no_side_effect(fitted, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    remover = copy.deepcopy(fitted)
    remover.load_state_dict({name: x + 1 for name, x in fitted.state_dict().items()})
    z, group, random = Z.numpy().copy(), GROUP.numpy().copy(), torch.get_rng_state()
    with torch.inference_mode():
        clean = remover.fit_transform(z, group)
    assert torch.equal(random, torch.get_rng_state())
    np.testing.assert_array_equal(clean, fitted.transform(Z, GROUP))
    np.testing.assert_array_equal(z, Z)
    np.testing.assert_array_equal(group, GROUP)
    assert (*capfd.readouterr(), list(tmp_path.iterdir())) == ("", "", [])


@pytest.mark.parametrize(
    "z",
    [
        Z.double().requires_grad_(),
        Z.bfloat16(),
        Z.numpy().astype(np.float16),
        np.asfortranarray(Z.double().numpy()),
        np.broadcast_to(Z.numpy()[::-1], Z.shape),
    ],
    ids=["gradient", "bfloat16", "float16", "by column", "reversed and read-only"],
)
@pytest.mark.filterwarnings("error")
def test_the_same_kind_comes_out(fitted, z):
    clean = fitted.transform(z, GROUP.tolist())
    assert (type(clean), clean.dtype, clean.shape) == (type(z), z.dtype, z.shape)
    assert not getattr(clean, "requires_grad", False)


@pytest.mark.filterwarnings("ignore:these vectors are unlike")
def test_integers_are_not_rounded_back(fitted):
    whole = (9 * Z).long()
    expected = fitted.transform(whole.float(), GROUP)
    assert torch.equal(fitted.transform(whole, GROUP), expected)
    np.testing.assert_array_equal(fitted.transform(whole.numpy(), GROUP), expected)


def test_it_says_whether_it_needs_the_attribute(fitted):
    expected = fitted.transform(NEW_Z, NEW_GROUP)
    if not fitted.needs_metadata:
        assert torch.equal(fitted.transform(NEW_Z), expected)
        torch.testing.assert_close(fitted.transform(NEW_Z[:1]), expected[:1])
        return
    assert torch.equal(fitted.transform(NEW_Z, NEW_GROUP.float()), expected)
    for metadata, message in [
        (None, "needs the attribute"),
        (NEW_GROUP + 1, "not among the fitted classes"),
        (NEW_GROUP[1:], "306 rows"),
        ([NEW_GROUP, NEW_GROUP], "2 attributes"),
    ]:
        with pytest.raises(InputError, match=message):
            fitted.transform(NEW_Z, metadata)


def test_a_saved_one_answers_alike_and_holds_no_person(fitted, tmp_path):
    fitted.save(tmp_path / "saved")
    loaded = removal.load(str(tmp_path / "saved"))
    assert (type(loaded), loaded.kind) == (type(fitted), fitted.kind)
    assert all(getattr(loaded, f.name) == getattr(fitted, f.name) for f in fields(fitted) if f.repr)
    assert torch.equal(loaded.transform(NEW_Z, NEW_GROUP), fitted.transform(NEW_Z, NEW_GROUP))
    for tensor in safetensors.torch.load_file(tmp_path / "saved").values():
        assert not {len(Z), int((GROUP >= 0).sum())} & set(tensor.shape)
        if tensor.shape[-1:] == Z.shape[1:]:
            assert torch.cdist(tensor.reshape(-1, 5).float(), Z).min() > 0.01


def test_a_damaged_or_newer_file_is_refused(fitted, tmp_path):
    path, state = tmp_path / "saved", fitted.state_dict()
    fitted.save(path)
    with safetensors.safe_open(path, "pt") as file:
        header = file.metadata()
    settings = json.loads(header["settings"])
    cases = [(state, {"torch_geometric_fair.remover": "2"})]
    cases += [(state, {"settings": json.dumps(settings | {k: "new"})}) for k in ("method", "new")]
    for name, x in state.items():
        cases += [(state | {name: bad}, {}) for bad in (x[None], x * torch.nan, x.long())]
        cases.append(({other: y for other, y in state.items() if other != name}, {}))
    for tensors, change in cases:
        packed = {name: x.contiguous() for name, x in tensors.items()}
        path.write_bytes(safetensors.torch.save(packed, header | change))
        with pytest.raises(InputError, match="is not a saved remover"):
            removal.load(path)


@pytest.mark.parametrize(
    ("z", "group", "message"),
    [
        (Z * torch.nan, GROUP, "NaN"),
        (Z[:0], GROUP[:0], "non-empty matrix"),
        (Z.numpy().astype(str), GROUP, "real numbers"),
        (Z, GROUP[1:], "330 rows"),
        (Z, GROUP * 0, "only one value"),
        (Z, np.array(["F", "M"])[GROUP], "number the classes"),
    ],
)
def test_a_refused_fit_keeps_the_earlier_one(fitted, z, group, message):
    before = fitted.state_dict()
    with pytest.raises(InputError, match=message):
        fitted.fit(z, group)
    torch.testing.assert_close(fitted.state_dict(), before)


def test_use_before_a_fit_or_with_other_channels_is_refused(fitted, tmp_path):
    fresh = type(fitted)()
    for call in (lambda: fresh.transform(Z, GROUP), lambda: fresh.save(tmp_path / "saved")):
        with pytest.raises(InputError, match="not fitted"):
            call()
    with pytest.raises(InputError, match="4 channels"):
        fitted.transform(Z[:, :4], GROUP)
