"""The audit of a cleaned model, beside the same model before the removal."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.audit import gate, verdict
from torch_geometric_fair.audit.giveaways import find_giveaways
from torch_geometric_fair.audit.knowledge_graph import ranking_utility
from torch_geometric_fair.audit.leanings import Leaning, leanings
from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.datasets import KnowledgeGraph
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics import rank_triples
from torch_geometric_fair.metrics.intervals import difference_interval
from torch_geometric_fair.metrics.kge.candidate_scores import entity_vectors
from torch_geometric_fair.metrics.kge.ranking import Ranks
from torch_geometric_fair.metrics.probes.task_probe import as_task
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.kge.report import KGEReport
from torch_geometric_fair.pipelines.kge.sensitive import Sensitive
from torch_geometric_fair.settings.kge import KGESettings

_MOST_GROUPS, _FEWEST_TO_NAME, _GIVEN_ANSWERS = 20, 20, 30
_COVERED = "the people in model.safetensors and embeddings.npz"


@dataclass(frozen=True)
class Study:
    graph: KnowledgeGraph
    sensitive: Sensitive
    settings: KGESettings
    labels: Mapping[str, str]
    test: Tensor
    is_new: Tensor | None
    progress: bool

    def label(self, name: str) -> str:
        return self.labels.get(name, name)


@dataclass(frozen=True, repr=False, kw_only=True)
class CleanedKGEReport(AuditReport):
    _template: ClassVar = "cleaned_kge.html"

    plain: KGEReport
    test_before: dict[str, float] | None
    groups: list[dict[str, Any]]  # everyone with a value comes first
    giveaways: list[dict[str, Any]]
    counts: dict[str, dict[str, Any]]
    given_task: Comparison | None
    new_entities: Comparison | None

    def to_dict(self) -> dict[str, Any]:
        figures = self.plain.to_dict() | super().to_dict()
        figures["before"]["test"] = self.test_before
        return figures | {
            "groups": self.groups,
            "giveaways": self.giveaways,
            "sensitive": self.counts,
            "given_task": self.given_task and self.given_task.to_dict(),
            "new_entities": self.new_entities and self.new_entities.to_dict(),
        }

    def _headline(self) -> str:
        parts = [super()._headline()]
        for opening, other in self._others().items():
            if other.after.finding == "leaks":
                auc = other.after.strongest(categorical=True)
                parts.append(f"{opening}, a probe reads it at AUC {auc:.2f}.")
        if not self.groups:
            return " ".join(
                [*parts, "Too few test triples are about them, so the cost is unknown."]
            )
        everyone, *groups = (row | {"kept": row["after"] / row["before"]} for row in self.groups)
        cost = f"MRR on their triples is {everyone['after']:.3f}, {everyone['kept']:.0%} of before"
        if groups := [row for row in groups if row["triples"] >= _FEWEST_TO_NAME]:
            worst = min(groups, key=lambda row: row["kept"])
            cost += f"; “{worst['group']}” keeps least, {worst['kept']:.0%}"
        return " ".join([*parts, f"{cost}."])

    def _objections(self, max_auc: float) -> list[str]:
        """A leak among the new entities counts. That they are too few to tell does not."""
        new = self.new_entities.after.attributes if self.new_entities else []
        found = (gate.objection(each, max_auc) for each in new if each.finding == "leaks")
        return [*super()._objections(max_auc), *(f"On new entities: {o}" for o in found if o)]

    def _leaks(self, limit: float) -> list[str]:
        new = self.new_entities.after.attributes if self.new_entities else []
        found = (gate.leak(each, limit) for each in new)
        return [*super()._leaks(limit), *(f"On new entities: {each}" for each in found if each)]

    def _others(self) -> dict[str, Comparison]:
        task = f"Given “{self._settings.get('relation')}”"
        both = {task: self.given_task, "Among the new entities": self.new_entities}
        return {title: each for title, each in both.items() if each}

    def _summary_rows(self) -> Iterator[list[str]]:
        yield from super()._summary_rows()
        figures: dict[str, tuple[float | None, ...]] = {
            f"MRR, {row['attribute']} “{row['group']}”": (row["before"], row["after"])
            for row in self.groups[1:7]
        }
        if self.test_before and self.plain.test:
            figures["MRR, all test triples"] = self.test_before["mrr"], self.plain.test["mrr"]
        for title, other in self._others().items():
            aucs = (each.strongest(categorical=True) for each in other.columns.values())
            figures[f"{title}: strongest probe (AUC)"] = tuple(aucs)
        for name, pair in figures.items():
            yield [name, *("n/a" if each is None else f"{each:.3f}" for each in pair)]

    def _page_context(self) -> dict[str, Any]:
        return self.plain.page_context() | {"cleaned": self, "others": self._others()}


def compare(
    study: Study,
    control: Any,
    model: Any,
    ranks: Ranks | None,
    plain: KGEReport,
    done: Removal,
    again: Callable[[list[Attribute]], Tensor],
) -> CleanedKGEReport:
    graph, attributes, settings = study.graph, study.sensitive.attributes, study.settings
    degrees = np.bincount(graph.train[:, ::2].flatten(), minlength=graph.num_nodes)
    auditor = Auditor(attributes, settings.seed, study.progress, settings.max_rows, degrees=degrees)
    matrices = [entity_vectors(each) for each in (control, model)]
    both = [rank_triples(control, study.test, graph.triples), ranks] if ranks else []
    about = any_known(attributes)[study.test[:, ::2]].any(dim=1)
    known: Any = [
        ranking_utility(Ranks(each.head[about], each.tail[about]), study.test[about], degrees)
        for each in (both if about.any() else [])
    ] or [None, None]

    def compared(auditor: Auditor, rows: Tensor | None = None) -> Comparison:
        before, after = (auditor.study(matrix, rows=rows) for matrix in matrices)
        return Comparison(after, before)

    unknown = stand_ins(auditor, matrices[0], again, study.sensitive.people)
    leaning: list[Leaning] = []
    given, shown, new = None, dict(plain.settings), None
    if settings.task is not None:
        shown["relation"] = study.label(settings.task)
        has_answer, leaning = _task(study, settings.task, [control, model])
        auditor.task = as_task(has_answer, graph.num_nodes)
        given = compared(replace(auditor, given=_as_given(has_answer, shown["relation"])))
    if study.is_new is not None and (study.is_new & any_known(attributes)).any():
        new = compared(auditor, study.is_new)
    before, after = (
        auditor.study(matrix, auditor.utility(matrix, known=utility))
        for matrix, utility in zip(matrices, known, strict=True)
    )
    giveaways = [
        each | {"relation": study.label(graph.relations[each["relation"]])}
        for attribute in attributes
        for each in find_giveaways(graph.train.numpy(), attribute, settings.seed)
    ]
    return CleanedKGEReport(
        after,
        before,
        shown,
        plain.notes,
        _wording=verdict.Wording(_COVERED, None, verdict.remedy("kge", done), are_all_people=False),
        _stand_ins=unknown,
        _removal=done,
        _leanings=leaning,
        plain=plain,
        test_before=both[0].to_dict() if both else None,
        groups=list(_groups(study.test, attributes, both)) if about.any() else [],
        giveaways=giveaways,
        counts=study.sensitive.counts,
        given_task=given,
        new_entities=new,
    )


def _task(study: Study, relation: str, models: list[Any]) -> tuple[Tensor, list[Leaning]]:
    graph, attribute = study.graph, study.sensitive.attributes[0]
    has_answer, names = graph.answers(relation)
    numbers = graph.encode([(name, relation, name) for name in names])
    asked = int(numbers[0, 1]), numbers[:, 0], has_answer, list(map(study.label, names))
    return has_answer, leanings(models, *asked, attribute, study.settings.seed)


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
