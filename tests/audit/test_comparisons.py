import copy

import pytest
import torch
from scipy.stats import norm, spearmanr

from tests.helpers import people_graph, trainer
from torch_geometric_fair.audit import audit_embeddings, audit_knowledge_graph
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.lightning import KGEDataModule, KGEModule
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.nn import MONETProjection
from torch_geometric_fair.nn.kge import TransE

GROUP = torch.arange(1600) % 2


def test_seen_and_unseen_rows_are_two_results_and_both_must_pass(tmp_path):
    seen, x = torch.arange(1600) < 1300, torch.randn(1600, 2)
    x[~seen] += 3 * GROUP[~seen, None]
    report = audit_embeddings(x, GROUP, seen=seen)
    assert report.to_dict()["leakage"]["finding"] == "not found"
    assert report.to_dict()["unseen"]["leakage"]["strongest_probe_auc"] > 0.95
    assert "never saw, a probe succeeds" in report.verdict
    assert (report.passes(0.9), report.passes(1)) == (False, True)
    page = report.save(tmp_path).read_text()
    assert '<header class="leaks">' in page
    assert "People whom the removal never saw" in page


def test_too_few_rows_never_pass(tmp_path):
    report = audit_embeddings(
        torch.randn(16, 2), GROUP[:16], seen=torch.zeros(16, dtype=torch.bool)
    )
    assert not report.passes(1)
    assert "cannot tell" in report.save(tmp_path).read_text()


@pytest.mark.parametrize("several_labels", [False, True])
def test_the_task_probe_and_the_curve(several_labels, tmp_path):
    labels = torch.randint(2, (1600, 3))
    labels[:, 2] = 1  # so that no row is unknown; it never varies, and so does not count
    task, signal = labels if several_labels else labels[:, 0], labels[:, :2].float()
    x, known = torch.randn(1600, 2), torch.where(torch.arange(1600) < 60, GROUP, -1)
    report = audit_embeddings(x + signal, known, task=task, curve={2: x + 2 * signal, 0.1: x})
    figures = report.to_dict()
    found = [
        study["utility"]["task_auc"]["value"]
        for study in (figures["curve"][0], figures, figures["curve"][1])
    ]
    assert found == pytest.approx([norm.cdf(shift / 2**0.5) for shift in (0, 1, 2)], abs=0.05)
    assert "Leakage against utility" in report.save(tmp_path).read_text()


def test_trends_with_degree():
    # Hubs form a clique, sit together and show their group. The others hang on at random.
    hubs, x = torch.arange(100), torch.randn(500, 4)
    edges = torch.cat(
        [
            torch.combinations(hubs).T,
            torch.stack([torch.arange(100, 500), torch.randint(100, 500, (400,))]),
        ],
        dim=1,
    )
    x[hubs, 0] += 9
    x[hubs, 1] += 5 * GROUP[hubs]
    figures = audit_embeddings(x, GROUP[:500], edge_index=edges).to_dict()
    lowest, *_, highest = figures["leakage"]["attributes"][0]["by_degree"]["bins"]
    assert (
        lowest["score"]["low"]
        < 0.55
        < lowest["score"]["high"] + 0.05
        < 0.85
        < highest["score"]["low"]
    )
    assert highest["median_degree"] == 99
    assert figures["utility"]["popularity"]["rank_correlation"] > 0.3


def test_an_attribute_is_taken_from_a_relation():
    train = [[0, 0, 1], [0, 1, 3], [1, 1, 3], [1, 1, 4], [2, 2, 0]]
    whole = KnowledgeGraph(
        list("abcFM"), ["knows", "gender", "likes"], train, test=[[2, 1, 4], [1, 2, 0]]
    )
    graph, gender, classes = whole.take_attribute("gender")
    assert (gender.tolist(), classes) == ([0, -1, 1, -1, -1], ["F", "M"])
    assert (graph.relations, graph.triples.tolist()) == (
        ["knows", "likes"],
        [[0, 0, 1], [2, 1, 0], [1, 1, 0]],
    )
    with pytest.raises(ValueError, match=r"no relation 'Gender'; the nearest are \['gender'"):
        whole.take_attribute("Gender")


def test_leanings_put_a_common_answer_before_a_rare_one_with_a_larger_gap():
    gender = torch.cat([GROUP[:200], torch.tensor([-1, -1, -1])])
    train = [[person, 0, 200] for person in range(0, 20, 2)]
    train += [[0, 0, 202], *([person, 0, 201] for person in range(1, 200, 2))]
    graph = KnowledgeGraph([*map(str, range(200)), "rare", "common", "sole"], ["job"], train)
    model = TransE(203, 1, 2, normalize=False)
    with torch.no_grad():
        model.rel_emb.weight.zero_()
        model.node_emb.weight[:200] = torch.randn(200, 2) + GROUP[:200, None] * torch.tensor([3, 0])
        model.node_emb.weight[200:] = torch.tensor([[-9.0, 0.0], [2.0, 0.0], [-9.0, 0.0]])
    first, second = audit_knowledge_graph(model, graph, gender, relation="job").to_dict()[
        "leanings"
    ]
    assert (first["answer"], second["answer"]) == ("common", "rare")
    assert first["gap"] < second["gap"]
    assert (second["favoured_share"], second["other_share"]) == (0.1, None)


@pytest.mark.long
def test_a_knowledge_graph(tmp_path):
    graph, gender, classes = people_graph(400).take_attribute("gender")
    before = TransE(graph.num_nodes, graph.num_relations, 16)
    trainer(40, limit_val_batches=0).fit(KGEModule(before), KGEDataModule(graph))
    after = copy.deepcopy(before)
    after.node_emb = MONETProjection(after.node_emb, gender, keep_mean=True)
    report = audit_knowledge_graph(
        after, graph, gender, relation="profession", before=before, names="gender", classes=classes
    )
    figures, ranks = report.to_dict(), rank_triples(after, graph.test, graph.triples)

    assert figures["utility"]["ranking"] == pytest.approx(ranks.to_dict())
    assert figures["before"]["utility"]["task_auc"]["value"] > 0.8
    for leaning in figures["leanings"][:4]:  # women have the jobs from 6 on
        assert (leaning["favoured"] == "female") == (int(leaning["answer"][3:]) >= 6)
        assert leaning["favoured_share"] > (leaning["other_share"] or 0)
        assert abs(leaning["gap"]) < leaning["gap_before"]

    answers, scores = graph.test[:, ::2].T.flatten(), 1 / torch.cat([ranks.head, ranks.tail])
    pairs = [
        (int((graph.train[:, ::2] == e).sum()), float(scores[answers == e].mean()))
        for e in answers.unique()
    ]
    assert figures["utility"]["popularity"]["rank_correlation"] == pytest.approx(
        spearmanr(pairs).statistic, abs=1e-3
    )
    assert "that lean on “gender”" in report.save(tmp_path).read_text()


def test_a_slight_leak_does_not_hide_a_strong_one_among_new_people():
    group, seen = torch.arange(3000) % 2, torch.arange(3000) < 2400
    z = torch.randn(3000, 2) + (torch.where(seen, 0.2, 3.0) * group)[:, None]
    conclusion = audit_embeddings(z, group, seen=seen, names="g").sentences[0]
    assert conclusion == "These embeddings reveal “g” for people whom the removal never saw."
