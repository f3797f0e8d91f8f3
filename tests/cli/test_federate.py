import json
import shutil

import numpy as np
import pytest

from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.federated import Owner
from torch_geometric_fair.federated.network.terms import setup_of
from torch_geometric_fair.federated.training.split import hold_out_by_name, not_given_away
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.demo_data import write_federation
from torch_geometric_fair.pipelines.federation.config import OwnerConfig
from torch_geometric_fair.pipelines.federation.owner_files import read_owner


@pytest.fixture
def config(tmp_path):
    """The demo's config, with some of its text replaced."""

    def edited(*replacements):
        path = write_federation(tmp_path / "input", 0, num_people=80)
        text = path.read_text().replace("dim = 32", "dim = 8\nepochs = 2")
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new, 1)
        path.write_text(text)
        return path

    return edited


def test_no_ranked_triple_has_a_trained_reverse_and_a_stored_run_still_fits(write, tmp_path):
    pairs = [(i, (i + 1) % 900) for i in range(900)]
    rows = [*pairs, *((t, h) for h, t in pairs[::2])]
    path = write("a.tsv", "".join(f"e{h}\tknows\te{t}\n" for h, t in rows))
    owner = read_owner(OwnerConfig(name="a", train=str(path)), tmp_path, None, 0)
    graph, trained = owner.graph, {(h, t) for h, _, t in owner.graph.train.tolist()}
    for split in (graph.valid, graph.test):
        assert len(split) > 10
        assert not any((t, h) in trained for h, _, t in split.tolist())
    released = hold_out_by_name(KnowledgeGraph.from_files(path), 0.05, 0.05, "a 0")
    assert len(released.valid) > len(graph.valid)
    assert setup_of(owner) == setup_of(Owner("a", released, ledger=False))


def test_each_owner_gets_a_model_a_ledger_and_a_report_of_its_own(run, config, tmp_path):
    report = run("federate", config())
    for name, result in report["owners"].items():
        folder = tmp_path / "out" / name
        graph = KnowledgeGraph.from_files(tmp_path / "input" / f"{name}.tsv")
        graph = hold_out_by_name(graph, 0.05, 0.05, f"{name} 0")
        model = NamedModel.load(folder / "model.safetensors").model
        valid, test = (not_given_away(each, graph) for each in (graph.valid, graph.test))
        assert rank_triples(model, test, graph.triples).mrr == result["federated"]["mrr"]
        assert result["triples"]["valid"] == len(valid)
        assert list(np.load(folder / "embeddings.npz")["ids"]) == graph.entities
        own = json.loads((folder / "report.json").read_text())
        assert own["owners"] == {name: result}
        assert {handshake["owner"] for handshake in own["timeline"]} == {name}
        assert "up to 20 times: a 50% suspicion can become 95%" in result["privacy"]["headline"]
        assert "remaining 0." in (folder / "privacy.html").read_text()
        assert own["gain_by_origin"] == {}
        parts = report["gain_by_origin"][name].values()
        total = sum(part["triples"] * (part["federated"] or 0) for part in parts)
        assert total / len(test) == pytest.approx(result["federated"]["mrr"])
        if hasattr(model, "evidence"):
            passed_on = shutil.copy(folder / "model.safetensors", tmp_path)
            with pytest.warns(UserWarning, match="sketches are in .*model.private.safetensors"):
                bare = NamedModel.load(passed_on).model
            assert rank_triples(bare, test, graph.triples).mrr == result["alone"]["mrr"]

    again = run("federate", config())
    assert sum("at no new cost" in note for note in again["notes"]) == 3
    for name, result in again["owners"].items():
        assert result["privacy"] == report["owners"][name]["privacy"]
        assert result["federated"] == report["owners"][name]["federated"]


def test_ppat_with_noise_from_a_target(run, config, tmp_path):
    settings = '\ufeffexchange = "PPAT"\nallow_unprotected = true\nmax_rounds = 1\n'
    path = config(
        ('exchange = "sketch"', settings + "[ppat]\nvotes = 40\nhandshake_epsilon = 1"),
        ('name = "union"', 'name = "union"\nsends = false\nmodel = "TransH"\nledger = "kept/u.db"'),
        ('relations = "relations.tsv"', 'relations = "none"'),
    )
    owners = run("federate", path)["owners"]
    assert owners["agency"]["privacy"]["epsilon"] is None
    assert owners["agency"]["privacy"]["votes_epsilon"] == pytest.approx(1)
    assert 1 < owners["union"]["privacy"]["epsilon"] < 2
    assert owners["union"]["model"].startswith("TransH")
    assert (tmp_path / "input" / "kept" / "u.db").exists()
    assert "Not protected" in (tmp_path / "out" / "agency" / "report.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('exchange = "sketch"', "", "there is no default"),
        ('"sketch"', '"procrustes"', "allow_unprotected"),
        ('"sketch"', '"ppat"\nallow_unprotected = "false"', "allow_unprotected should be"),
        ('"sketch"', "sketch", "line 1"),
        ("epsilon = 3.0", "epsilom = 3.0", "owners[1].epsilom is not a setting"),
        ("epsilon = 3.0", "epsilon = -1", "owners[1].epsilon should be greater than 0"),
        ("epsilon = 3.0", "", "agency has none"),
        ('train = "union.tsv"', "", "owners[3].train is missing"),
        ('"union.tsv"', '"onion.tsv"', "onion.tsv: No such file"),
        ('name = "union"', 'name = "<b>"', "an owner's name"),
        ('relations = "relations.tsv"', "", "share no relation"),
        ('"entities.tsv"', '"relations.tsv"', "no pair of entities"),
    ],
)
def test_a_bad_config_gets_one_line_and_leaves_nothing(refusal, config, old, new, problem):
    assert problem in refusal("federate", config((old, new)))


@pytest.mark.long
def test_dbp5l(run, write, data_folder):
    folder = data_folder / "dbp-5l"
    lines = ['exchange = "procrustes"', "allow_unprotected = true", "max_rounds = 1"]
    for name in ("el", "ja"):
        lines += ["[[owners]]", f'name = "{name}"', "epochs = 60"]
        splits = {"train": "train", "valid": "val", "test": "test"}
        lines += [f"{key} = '{folder}/kg/{name}-{split}.tsv'" for key, split in splits.items()]
    lines += ["[[alignments]]", 'owners = ["el", "ja"]', 'relations = "same-ids"']
    lines += [f"entities = '{folder}/seed_alignlinks/el-ja.tsv'"]
    result = run("federate", write("federation.toml", "\n".join(lines)))["owners"]["el"]
    assert result["alone"]["mrr"] > 0.27
    assert result["gain"]["low"] > 0.015
