"""The audit of a cleaned model, beside the same model before the removal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.audit import opening, verdict
from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.gate import AttributeCheck
from torch_geometric_fair.audit.giveaways import find_giveaways
from torch_geometric_fair.audit.knowledge_graph import ranking_utility
from torch_geometric_fair.audit.leanings import Leaning, leanings
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.audit.summary import side_by_side
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.metrics.intervals import difference_interval
from torch_geometric_fair.metrics.kge.ranking import Ranks
from torch_geometric_fair.metrics.probes.task_probe import as_task
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn.kge.candidate_scores import entity_vectors
from torch_geometric_fair.pipelines.knowledge_graph.sensitive import Sensitive
from torch_geometric_fair.reporting.page import Section
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.kge import KGESettings

_MOST_GROUPS, _GIVEN_ANSWERS = 20, 30
_MRR = "MRR: the mean of one over the true answer's rank, in test facts about these people."
_COVERED = "the people in model.safetensors and embeddings.npz"


@dataclass(frozen=True)
class Subject:
    graph: KnowledgeGraph
    sensitive: Sensitive
    settings: KGESettings
    labels: Mapping[str, str]
    test: Tensor
    is_new: Tensor | None
    movable: Tensor  # the people whom the removal moves
    progress: bool

    def label(self, name: str) -> str:
        return self.labels.get(name, name)


def with_audit(
    subject: Subject,
    control: Any,
    model: Any,
    ranks: Ranks | None,
    plain: Report,
    done: Removal,
    again: Callable[[list[Attribute]], Tensor],
) -> Report:
    graph, attributes, settings = subject.graph, subject.sensitive.attributes, subject.settings
    degrees = np.bincount(graph.train[:, ::2].flatten(), minlength=graph.num_nodes)
    auditor = Auditor(
        attributes, settings.seed, subject.progress, settings.max_rows, degrees=degrees
    )
    matrices = [entity_vectors(each) for each in (control, model)]
    both = [rank_triples(control, subject.test, graph.triples), ranks] if ranks else []
    about = any_known(attributes)[subject.test[:, ::2]].any(dim=1)
    known: Any = [
        ranking_utility(Ranks(each.head[about], each.tail[about]), subject.test[about], degrees)
        for each in (both if about.any() else [])
    ] or [None, None]

    unknown = stand_ins(auditor, matrices[0], again, subject.movable)
    leaning: list[Leaning] = []
    given, shown, new = None, dict(plain.settings), None
    if settings.task is not None:
        shown["relation"] = subject.label(settings.task)
        has_answer, leaning = _task(subject, settings.task, [control, model])
        auditor.task = as_task(has_answer, graph.num_nodes)
        within = replace(auditor, given=_as_given(has_answer, shown["relation"]))
        given = within.compare(matrices[1], matrices[0])
    if subject.is_new is not None and (subject.is_new & any_known(attributes)).any():
        new = auditor.compare(matrices[1], matrices[0], subject.is_new)
    before = auditor.study_before(matrices[0], auditor.utility(matrices[0], known=known[0]))
    after = auditor.study(matrices[1], auditor.utility(matrices[1], known=known[1]))
    giveaways = [
        each | {"relation": subject.label(graph.relations[each["relation"]])}
        for attribute in attributes
        for each in find_giveaways(graph.train.numpy(), attribute, settings.seed)
    ]
    wording = verdict.Wording(_COVERED, None, verdict.remedy("kge", done), are_all_people=False)
    found = Findings(Comparison(after, before), wording, done, unknown, leanings=leaning)
    report = replace(found.report(shown, plain.notes), title=plain.title)
    groups = list(_groups(subject.test, attributes, both)) if about.any() else []
    test_before = both[0].to_dict() if both else None
    titled = {f"Given “{shown.get('relation')}”": given, "Among the new entities": new}
    others = {title: each for title, each in titled.items() if each}
    data = {"groups": groups, "giveaways": giveaways, "others": others, "verdict": verdict}
    figures: dict[str, Any] = {"groups": groups, "giveaways": giveaways}
    figures["sensitive"] = subject.sensitive.counts
    figures |= {"given_task": given and given.to_dict(), "new_entities": new and new.to_dict()}
    picture = [*report.picture[: len(attributes)]]
    if groups:
        picture.append(opening.kept_panel("How well facts are predicted", _MRR, groups, "triples"))
    return replace(report, picture=picture, costs=[_cost(groups)]).extended(
        sentences=_sentences(others),
        limits=[
            "The facts themselves, and the model's answers, can still give the attribute away."
        ],
        summary=_summary(others, groups, [each.mrr for each in both]),
        sections=[Section("cleaned_entities", data), *plain.sections],
        figures=plain.figures | figures | {"before": before.to_dict() | {"test": test_before}},
        checks=[
            AttributeCheck(each, "On new entities: ", may_be_unsure=True)
            for each in (new.after.attributes if new else [])
        ],
    )


def _sentences(others: dict[str, Comparison]) -> Iterator[str]:
    for whom, other in others.items():
        if other.after.finding == "leaks":
            yield f"{whom}, a probe reads it at AUC {other.after.strongest(categorical=True):.2f}."


def _cost(groups: list[dict[str, Any]]) -> str:
    if not groups:
        return "Too few test triples are about these people, so the cost is unknown."
    after, before = groups[0]["after"], groups[0]["before"]
    cost = f"MRR on their triples is {after:.3f}, {after / before:.0%} of before"
    if worst := opening.paying_most(groups, "triples"):
        cost += f"; “{worst['group']}” keeps least, {worst['after'] / worst['before']:.0%}"
    return f"{cost}."


def _summary(
    others: dict[str, Comparison], groups: list[dict[str, Any]], mrrs: list[float]
) -> list[list[str]]:
    pairs: dict[str, list[Any]] = {
        f"MRR, {row['attribute']} “{row['group']}”": [row["before"], row["after"]]
        for row in groups[1:7]
    }
    pairs |= {"MRR, all test triples": mrrs} if mrrs else {}
    for title, other in others.items():
        aucs = [each.strongest(categorical=True) for each in other.columns.values()]
        pairs[f"{title}: strongest probe (AUC)"] = aucs
    return side_by_side([{k: v[n] for k, v in pairs.items() if v[n] is not None} for n in (0, 1)])


def _task(subject: Subject, relation: str, models: list[Any]) -> tuple[Tensor, list[Leaning]]:
    graph, attribute = subject.graph, subject.sensitive.attributes[0]
    has_answer, names = graph.answers(relation)
    numbers = graph.encode([(name, relation, name) for name in names])
    asked = int(numbers[0, 1]), numbers[:, 0], has_answer, list(map(subject.label, names))
    return has_answer, leanings(models, *asked, attribute, subject.settings.seed)


def _as_given(has_answer: Tensor, name: str) -> list[Attribute]:
    """Entities are compared with those that have the same set of the commonest answers."""
    columns = has_answer.sum(dim=0).argsort(descending=True)[:_GIVEN_ANSWERS]
    sets = has_answer[:, columns].unique(dim=0, return_inverse=True)[1]
    return [Attribute(sets.double(), True, name)]


def _groups(
    test: Tensor, attributes: list[Attribute], both: list[Ranks]
) -> Iterator[dict[str, Any]]:
    before, after = ((1 / each.head + 1 / each.tail) / 2 for each in both)
    members: list[tuple[Any, Any, Tensor]] = [(None, None, any_known(attributes))]
    for each in attributes:
        values, sizes = each.values[each.known].unique(return_counts=True)
        largest = values[torch.argsort(-sizes, stable=True)[:_MOST_GROUPS]].tolist()
        members += [(each.name, each.label(value), each.values == value) for value in largest]
    for attribute, group, nodes in members:
        ends = test[:, ::2]
        if len(ends[nodes[ends]].unique()) >= FEWEST_SHOWN:
            rows = nodes[ends].any(dim=1)
            yield {
                "attribute": attribute,
                "group": group,
                "triples": int(rows.sum()),
                "before": float(before[rows].mean()),
                "after": float(after[rows].mean()),
                "change": asdict(difference_interval((after - before)[rows].numpy())),
            }
