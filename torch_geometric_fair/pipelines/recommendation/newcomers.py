"""People whom the model never saw, and what the report says about the route that serves them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from torch_geometric_fair.audit.lists.study import ListAuditor, probed
from torch_geometric_fair.audit.sample_gate import SampleCheck, on_lists, on_vectors
from torch_geometric_fair.audit.study import Auditor, Study
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.mixing.blurs import noise_share
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.pipelines.recommendation.route import Route
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.utils.pairs import Pairs, row_lengths

_HELD_SHARE, _MOST_HELD, _MOST_FITTED, _FEWEST_NEW = 0.25, 2500, 20_000, 500
_QUALITY = "NDCG is {ndcg:.3f}, against {trained_ndcg:.3f} after training"
_NOISY = "To hide the attribute, {:.0%} of a new person's vector is noise."
_SAMPLE = "New people are a sample, whose score fails the gate only if all its interval does."
_POPULAR = "New people's vectors could not be cleaned, so they get what is popular."
_LEAKING = "What the model gives new people reveals the attribute."
_NOT_SERVED = "Do not use recommend_for or vector_for. Add new people with recommend --from."


@dataclass(frozen=True)
class Newcomers:
    """The ``held`` sources are kept from every fit, and stand for new people in the report."""

    tested: Route
    final: Route
    held: np.ndarray
    fitted: np.ndarray
    are_held_new: bool  # in an update; an earlier filter never saw them

    @classmethod
    def of(
        cls,
        versions: list[Vectors],
        edges: list[Pairs],
        lists: ListAuditor,
        width: int,
        is_new: np.ndarray | None,
    ) -> Self:
        """With no cleaning. The tested version comes first, and ``width`` channels are learned."""
        rows = np.flatnonzero(versions[0].linked_sources)
        rows = np.random.default_rng([lists.seed, 2]).permutation(rows)
        count = min(int(_HELD_SHARE * len(rows)), _MOST_HELD)
        new = 0 if is_new is None else int(is_new[rows].sum())
        if is_new is not None and new >= _FEWEST_NEW:
            rows, count = rows[np.argsort(~is_new[rows], kind="stable")], min(count, new)
        held, fitted = rows[:count], rows[count:][:_MOST_FITTED]
        secret = Secret(lists.seed, edges[1].indices).generator("blur")
        shared = fitted, width, secret.integers(2**63, size=edges[1].shape[1])
        tested = final = Route.fitted(versions[1], edges[1], lists.seen, *shared)
        if edges[0].nnz < edges[1].nnz:
            tested = Route.fitted(versions[0], edges[0], lists.seen_in_test, *shared)
        return cls(tested, final, held, fitted, new >= _FEWEST_NEW)

    def like(self, route: Route) -> Self:
        """With its filter and its blur."""
        return self._mapped(lambda own: replace(own, filter=route.filter, blur=route.blur))

    def balanced(self, attributes: list[Attribute], k: int) -> Self:
        return self._mapped(lambda own: own.balanced(self.fitted, attributes, k))

    def _mapped(self, change: Callable[[Route], Route]) -> Self:
        final = change(self.final)
        tested = final if self.tested is self.final else change(self.tested)
        return replace(self, tested=tested, final=final)

    def reported(
        self, report: Report, lists: ListAuditor, auditor: Auditor, has_row: np.ndarray
    ) -> Report:
        """``auditor`` has a row for each id in ``has_row``."""
        figures: dict[str, Any] = {"sources": len(self.held)} | self._quality(lists)
        found = [_QUALITY.format(**figures)] if "ndcg" in figures else []
        checks: list[SampleCheck] = []
        if auditor.attributes and len(self.held):
            study, (aucs, worst) = self._study(auditor, has_row), self._probed(lists)
            figures |= {"leakage": study.to_dict()["leakage"], "list_probe_auc": aucs}
            figures["list_worst_group"] = worst
            checks += on_vectors(study, "in new people's vectors")
            checks += on_lists(aucs, worst, "from new people's lists")
            found.append(f"in the vectors {reading(study)}")
            if values := [auc["value"] for auc in aucs.values() if auc]:
                found.append(f"a probe on the lists has AUC {max(values):.2f}")
        sentences = [f"For new people, who are served from their history, {'; '.join(found)}."]
        if (blur := self.final.blur) is not None:
            share = noise_share(self.final.sources(self.fitted[:_MOST_HELD]), blur)
            figures["noise_share"] = share
            sentences += [_NOISY.format(share)] * (share > 0) if blur[0].any() else [_POPULAR]
        is_first_leak = not any(each.leak(LIMIT) for each in report.gate.checks)
        if report.gate.promised and is_first_leak and any(each.leak(LIMIT) for each in checks):
            opened = [_LEAKING, *report.sentences]
            report = replace(report, sentences=opened, tone="leaks", advice=_NOT_SERVED)
        note = (
            f"The figures for new people come from {len(self.held):,} users, who were served "
            "from their history alone. Their edges did help to train the items."
        )
        return report.extended(
            sentences=sentences[not found :],
            figures={"newcomers": figures},
            notes=[note],
            limits=[_SAMPLE] * bool(auditor.attributes),
            checks=checks,
        )

    def _quality(self, lists: ListAuditor) -> dict[str, float]:
        if not len(rows := self.held[row_lengths(lists.test)[self.held] > 0]):
            return {}
        both = {
            "ndcg": self.tested.lists(rows, lists.k).targets.numpy(),
            "trained_ndcg": self.tested.vectors.ranker.lists(rows, lists.seen_in_test, lists.k),
        }
        return {
            name: float(source_scores(x, lists.test[rows])[1].mean()) for name, x in both.items()
        }

    def _study(self, auditor: Auditor, has_row: np.ndarray) -> Study:
        vectors = np.zeros((len(has_row), self.final.width), np.float32)
        vectors[self.held] = self.final.sources(self.held)
        is_held = torch.from_numpy(np.isin(np.flatnonzero(has_row), self.held))
        return auditor.study(torch.from_numpy(vectors[has_row]), rows=is_held)

    def _probed(self, lists: ListAuditor) -> tuple[dict[str, Any], dict[str, Any]]:
        groups = {name: each.select(self.held) for name, each in lists.groups.items()}
        return probed(self.final.lists(self.held, lists.k).targets.numpy(), groups, lists.seed)


def reading(study: Study) -> str:
    """What the probes found, as a clause."""
    auc = study.strongest(categorical=True)
    if study.finding == "cannot tell" and auc is None:
        return "there are too few people to probe"
    found = {"leaks": "the attribute can be read", "not found": "no probe reads the attribute"}
    text = found.get(study.finding or "", "the probes cannot tell whether the attribute is gone")
    return text + ("" if auc is None else f" (AUC {auc:.2f})")
