"""The jobs as Python calls."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data, HeteroData

import torch_geometric_fair
from tests.helpers import planted_graph
from torch_geometric_fair import pipelines, removal
from torch_geometric_fair.audit import audit_embeddings
from torch_geometric_fair.cli.main import main
from torch_geometric_fair.nn import FANFilter, Recommender
from torch_geometric_fair.nn.kge import NamedModel
from torch_geometric_fair.pipelines.demo_data import people_triples
from torch_geometric_fair.settings.keywords import as_keywords

DATA = planted_graph()
EDGES = pl.DataFrame(DATA.edge_index.numpy(), ["source", "target"], orient="col")
NODES = pl.DataFrame(
    {
        "id": range(120),
        "sex": ["F", "M"] * 60,
        "x_0": DATA.x[:, 1].double().numpy(),
        "y": DATA.y.numpy(),
    }
)
TRIPLES = pl.DataFrame(people_triples(0, 40), ["head", "relation", "tail"], orient="row")
SMALL = {"dim": 4, "epochs": 1}
JOBS = {
    "embed": {"sensitive": "sex", "walks_per_node": 2, "format": "csv", **SMALL},
    "recommend": {"sensitive": "sex", "regularization": 1, **SMALL},
    "classify": {"sensitive": "sex", "label": "y", "method": "penalty", "epochs": 2},
    "kge": {"sensitive": "gender", **SMALL},
}


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


def call(job, convert=lambda frame: frame, **options):
    if job == "kge":
        return pipelines.kge(convert(TRIPLES), **JOBS[job] | options)
    return getattr(pipelines, job)(convert(EDGES), nodes=convert(NODES), **JOBS[job] | options)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("job", JOBS)
def test_a_result_saves_what_the_command_writes(job, capsys):
    state = torch.get_rng_state()
    with torch.no_grad():
        result = call(job, as_pandas)
    assert (capsys.readouterr().out, list(Path().iterdir())) == ("", [])
    assert torch.equal(state, torch.get_rng_state())
    assert not re.search(r"--\w|pyg-fair", " ".join([str(result), *result.report.notes]))
    assert result._repr_html_().startswith("<iframe sandbox")
    result.save("python")

    for name, frame in {"edges": EDGES, "nodes": NODES, "triples": TRIPLES}.items():
        frame.write_csv(f"{name}.csv")
    files = ["triples.csv"] if job == "kge" else ["edges.csv", "--nodes=nodes.csv"]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in JOBS[job].items()]
    assert main([job, *files, *flags, "--out=command"]) == 0
    saved, written = ({p.name: p for p in Path(each).iterdir()} for each in ("python", "command"))
    assert {n: p.stat().st_mode for n, p in saved.items()} == {
        n: p.stat().st_mode for n, p in written.items()
    }
    for name in filter(lambda name: name.endswith(".csv"), saved):
        assert saved[name].read_text() == written[name].read_text()
    if result.embeddings is not None:
        stored = np.load(written["embeddings.npz"])
        assert stored["ids"].tolist() == result.ids
        np.testing.assert_array_equal(stored["embeddings"], result.embeddings)
    assert json.loads(written["report.json"].read_text()).keys() == result.report.to_dict().keys()
    if result.model is not None:
        assert type(torch_geometric_fair.load("command")) is type(result.model)


def test_a_pyg_graph_brings_its_nodes_attributes_and_masks():
    masks = {
        f"{n}_mask": torch.arange(121) // 7 % 3 == i for i, n in enumerate(("train", "val", "test"))
    }
    y, sex = torch.cat([DATA.y, torch.tensor([-1])]), torch.arange(121) % 2
    data = Data(torch.randn(121, 3), DATA.edge_index, y=y, sex=sex, copy_of_y=y, **masks)
    vectors = pipelines.embed(data, **JOBS["embed"])
    assert vectors.ids == list(map(str, range(121)))
    assert len(pipelines.embed(data, **SMALL).ids) == 121
    decided = pipelines.classify(data, **JOBS["classify"])
    assert [each.name for each in decided.model.features] == ["x_0", "x_1", "x_2"]
    is_tested = (decided.predictions["split"] == "test").fill_null(False)
    assert is_tested.to_list() == (masks["test_mask"] & (y >= 0)).tolist()
    again = pipelines.classify(data, from_=decided)
    np.testing.assert_allclose(again.predictions["score"], decided.predictions["score"], atol=1e-6)


def test_ratings_may_be_a_matrix_or_a_hetero_graph():
    matrix = scipy.sparse.random_array((40, 30), density=0.3, rng=0, format="coo")
    graph = HeteroData(user={"sex": torch.arange(40) % 2, "num_nodes": 40}, film={"num_nodes": 30})
    graph["user", "rates", "film"].edge_index = torch.from_numpy(np.stack(matrix.coords)).long()
    graph["film", "rev_rates", "user"].edge_index = graph["rates"].edge_index.flip(0)
    users = pd.DataFrame({"sex": ["F", "M"] * 20})
    for given in ({"edges": matrix, "nodes": users}, {"edges": graph}):
        result = pipelines.recommend(**given, **JOBS["recommend"], top=3)
        assert (result.embeddings.shape, result.item_embeddings.shape) == ((40, 4), (30, 4))
        pairs = result.recommendations.select(pl.col("source", "target").cast(int)).to_numpy()
        assert len(pairs) == 120
        assert not matrix.toarray()[tuple(pairs.T)].any()
    with pytest.raises(ValueError, match="pass bipartite=True to keep them apart"):
        pipelines.recommend(matrix.tocsr()[:30], **SMALL)


def test_results_feed_further_jobs():
    trained = call("kge")
    assert pipelines.kge(TRIPLES, from_=trained, epochs=1).model.removed == ["gender"]
    answers = pipelines.predict(trained, head="person0", relation="lives_in", top=2)
    assert answers.predictions["rank"].to_list() == [1, 2]

    vectors, table = call("embed", debias="none"), {"nodes": NODES, "sensitive": "sex"}
    filtered = pipelines.filter(vectors, **table, method="leace")
    assert torch.equal(
        pipelines.apply(filtered, vectors.embeddings).embeddings, filtered.embeddings
    )
    assert pipelines.audit(filtered, **table, before=vectors).report.to_dict()["before"]


def test_saving_spares_the_inputs_and_another_jobs_results():
    vectors = call("embed")
    vectors.save("out")
    cleaned = pipelines.filter("out/embeddings.npz", nodes=NODES, sensitive="sex", method="leace")
    with pytest.raises(ValueError, match=r"would overwrite the input .*; choose another folder"):
        cleaned.save("out")
    with pytest.raises(ValueError, match=r"is a result of `pipelines.embed`"):
        call("recommend").save("out")


def test_a_failed_gate_warns():
    with pytest.warns(UserWarning, match="does not show that every probe is at most 0.1"):
        call("embed", max_auc=0.1)


def test_mistakes_are_named_in_pythons_terms():
    with pytest.raises(TypeError, match="'dims'; did you mean 'dim'"):
        pipelines.embed(EDGES, dims=4)
    with pytest.raises(ValueError, match=r"^debias='monet' needs nodes= and sensitive=$"):
        pipelines.embed(EDGES, debias="monet")
    with pytest.raises(ValueError, match="edges must be a path or a frame, got int"):
        pipelines.embed(3)
    with pytest.raises(ValueError, match="nodes has no column 'age'"):
        call("embed", sensitive="age")
    text = "“--dim” and '--dim' stay, unlike --no-weights, --ignore 'a b' or --max-rows 900"
    assert as_keywords(text).endswith(
        "'--dim' stay, unlike weights=False, ignore='a b' or max_rows=900"
    )
    assert as_keywords(text).startswith("“--dim”")
    assert "removal.Independence" in audit_embeddings(DATA.x, DATA.y).verdict


def test_one_load_opens_every_kind_and_a_wrong_kind_is_named():
    removal.LEACE().fit(DATA.x, DATA.y).save("leace.safetensors")
    FANFilter(3).save("fan.safetensors")
    assert isinstance(torch_geometric_fair.load("leace.safetensors"), removal.LEACE)
    assert isinstance(torch_geometric_fair.load("fan.safetensors"), FANFilter)
    for kind, name in ((Recommender, "a recommender"), (NamedModel, "a knowledge-graph model")):
        with pytest.raises(ValueError, match=f"holds a remover, and not {name}"):
            kind.load("leace.safetensors")
