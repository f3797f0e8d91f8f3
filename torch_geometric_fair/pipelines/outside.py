"""Audits of another system's decisions or lists, which need no graph and no model."""

from dataclasses import asdict, replace

import numpy as np

from torch_geometric_fair.audit.decisions.gaps import Gaps
from torch_geometric_fair.audit.decisions.report import decisions_report
from torch_geometric_fair.audit.lists.report import lists_report
from torch_geometric_fair.audit.lists.study import GivenLists, ListAuditor
from torch_geometric_fair.inputs.decisions import Decided
from torch_geometric_fair.inputs.lists import Listed
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.audit import DecisionSettings, ListSettings
from torch_geometric_fair.utils.pairs import as_pairs


def audit_decisions(data: Decided, settings: DecisionSettings, _: object) -> Result:
    figures, is_assumed = data.decisions.figures(), data.threshold != settings.threshold
    report = decisions_report(Gaps(figures, settings.criterion, data.threshold, is_assumed))
    used = asdict(settings) | {"threshold": data.threshold}
    return Result(replace(report, figures={"decisions": figures}, settings=used, notes=data.notes))


def audit_lists(data: Listed, settings: ListSettings, _: object) -> Result:
    k = data.targets.shape[1]
    nothing = as_pairs(np.zeros((2, 0), int), data.test.shape)
    about = data.groups, data.target_groups, data.is_one_sided, k, settings.seed
    auditor = ListAuditor(data.test, nothing, nothing, *about)
    given = GivenLists(data.targets, np.full(data.test.shape[1], True))
    report = lists_report(auditor, auditor.study(given, given, data.targets[:, 0] >= 0))
    return Result(replace(report, settings=asdict(settings) | {"top": k}, notes=data.notes))
