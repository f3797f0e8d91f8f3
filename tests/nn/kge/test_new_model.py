"""A new model is one file, ``toy_model.py``, and one line."""

import copy
import json
import sys
from importlib import import_module
from unittest import mock

import numpy as np
import pytest
import torch

from tests.helpers import people_graph, run_python, trainer
from tests.nn.kge.toy_model import Toy
from torch_geometric_fair.federated.training import learner, tables
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel, TransE, TransH
from torch_geometric_fair.pipelines.demo_data import people_triples
from torch_geometric_fair.settings import kge_models

LINE = "tests.nn.kge.toy_model:Toy"
CONFIG = """exchange = "procrustes"
allow_unprotected = true
max_rounds = 1
owners = [
    {name = "ann", train = "all.tsv", model = "Toy", dim = 4, epochs = 2},
    {name = "bo", train = "all.tsv", model = "toy", dim = 4, epochs = 2},
]
alignments = [{owners = ["ann", "bo"], entities = "same-ids", relations = "same-ids"}]
"""


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(kge_models, "MODELS", [*kge_models.MODELS, LINE])


@pytest.fixture
def main(registered, monkeypatch):
    """The command line, imported anew, since its flags and configs read the list on import."""
    names = "cli", "pipelines", "inputs.request", "settings.kge", "settings.jobs"
    parts = tuple(f"torch_geometric_fair.{name}" for name in names)

    def imported():
        return [name for name in sys.modules if any(f"{name}.".startswith(f"{p}.") for p in parts)]

    for part in parts:  # an import also rebinds this attribute of the parent
        monkeypatch.setattr(part, import_module(part))
    for name in imported():
        monkeypatch.delitem(sys.modules, name)
    yield import_module("torch_geometric_fair.cli.main").main
    for name in imported():
        del sys.modules[name]


@pytest.fixture(scope="module")
def graph():
    return people_graph(100)


@pytest.fixture(scope="module")
def trained(graph):
    torch.manual_seed(0)
    module = KGEModule(Toy(graph.num_nodes, graph.num_relations, 8, scale=2.0))
    trainer(4, limit_val_batches=0).fit(module, KGEDataModule(graph, 16))
    return module


def side_by_side(model):
    return torch.cat([model.node_emb.weight, model.node_as_tail.weight], dim=1).detach()


def test_it_trains_with_its_own_defaults(graph, trained):
    assert (trained.hparams.loss, trained.hparams.lr) == ("softmax", 0.25)
    untrained = Toy(graph.num_nodes, graph.num_relations, 8)
    before, after = (
        rank_triples(model, graph.train, graph.triples).mrr for model in (untrained, trained.model)
    )
    assert after > 4 * before


def test_its_fast_ranking_agrees_with_its_forward(graph, trained):
    class Opaque(Toy):
        def forward(self, *triples):
            return super().forward(*triples)

    model = copy.deepcopy(trained.model).double()
    with mock.patch.object(Toy, "forward", side_effect=AssertionError):
        fast = rank_triples(model, graph.test, graph.triples)
    model.__class__ = Opaque
    with mock.patch.object(Toy, "forward", autospec=True, side_effect=Toy.forward) as forward:
        slow = rank_triples(model, graph.test, graph.triples)
    assert forward.called
    assert torch.equal(fast.head, slow.head)
    assert torch.equal(fast.tail, slow.tail)


def test_it_is_saved_and_loaded_once_it_is_listed(graph, trained, tmp_path, request):
    named, path = NamedModel(trained.model, graph.entities, graph.relations), tmp_path / "toy"
    with pytest.raises(ValueError, match="a Toy cannot be saved this way"):
        named.save(path)
    request.getfixturevalue("registered")
    named.save(path)
    loaded = NamedModel.load(path).model
    assert (type(loaded), loaded.scale) == (Toy, 2.0)
    assert torch.equal(loaded(*graph.test.T), trained.model(*graph.test.T))


def test_an_exchange_reads_and_writes_all_of_its_vector(graph, trained):
    assert torch.equal(tables.read_entities(trained.model), side_by_side(trained.model))
    assert tables.read_relations(trained.model).size(1) == 0
    grown = tables.resized(trained.model, graph.num_nodes + 1, graph.num_relations)
    tables.write_entities(grown, torch.tensor([graph.num_nodes]), torch.arange(16.0)[None])
    expected = torch.cat([side_by_side(trained.model), torch.arange(16.0)[None]])
    assert torch.equal(side_by_side(grown), expected)


def test_the_help_offers_it_without_importing_it(tmp_path):
    script = f"""import sys
from torch_geometric_fair.settings.kge_models import MODELS
MODELS.append({LINE!r})
from torch_geometric_fair.cli.main import main
assert main(["kge", "--help"]) == 0 and "torch" not in sys.modules"""
    assert "toy" in run_python("-c", script, cwd=tmp_path)


def test_the_commands_train_and_federate_it(main, write, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "_STAGES", ((1, 0.25),))  # a short round
    triples = write("all.tsv", "".join("\t".join(each) + "\n" for each in people_triples(0, 60)))
    flags = "--model", "toy", "--dim", "4", "--epochs", "2"
    assert main(["kge", str(triples), *flags, "--out", str(tmp_path / "alone")]) == 0
    config = write("toy.toml", CONFIG)
    assert main(["federate", str(config), "--out", str(tmp_path / "together")]) == 0

    assert json.loads((tmp_path / "alone/report.json").read_text())["settings"]["lr"] == 0.25
    saved = sorted(tmp_path.rglob("model.safetensors"))
    assert [path.parent.name for path in saved] == ["alone", "ann", "bo"]
    for path in saved:
        exported = np.load(path.with_name("embeddings.npz"))["embeddings"]
        np.testing.assert_array_equal(exported, side_by_side(NamedModel.load(path).model))
    report = json.loads((tmp_path / "together/report.json").read_text())
    for owner in ("ann", "bo"):
        assert [each["failure"] for each in report["owners"][owner]["handshakes"]] == [None]


@pytest.mark.parametrize("name", kge_models.model_names())
def test_every_listed_model_saves_all_its_weights_under_its_name(name, tmp_path):
    model = kge_models.model_class(name)(3, 2, 4)
    NamedModel(model, "abc", "rs").save(tmp_path / "model")
    loaded = NamedModel.load(tmp_path / "model").model
    assert repr(loaded) == repr(model)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_a_subclass_keeps_its_parents_defaults_but_not_its_name(tmp_path):
    class Mine(TransH):
        pass

    assert KGEModule(Mine(3, 2, 4)).hparams == KGEModule(TransE(3, 2, 4)).hparams
    with pytest.raises(ValueError, match="a Mine cannot be saved this way"):
        NamedModel(Mine(3, 2, 4), "abc", "rs").save(tmp_path / "model")
