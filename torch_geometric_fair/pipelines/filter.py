"""From embeddings of any origin to filtered ones, with an audit of before and after."""

import warnings
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import polars as pl
from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.report import AuditReport
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.vectors.writing import check_ids, write_formats
from torch_geometric_fair.lightning import FANDataModule
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.span import Span
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.removal import Remover
from torch_geometric_fair.removal.loading import removers
from torch_geometric_fair.settings.filter import UNSEEN_SHARE, FilterSettings
from torch_geometric_fair.utils.errors import InputError, RemovalWarning, noting_doubts


def filter_embeddings(
    ids: pl.Series,
    x: Tensor,
    auditor: Auditor,
    notes: list[str],
    settings: FilterSettings,
    out: Path,
    max_auc: float | None = None,
) -> AuditReport:
    settings, attributes = settings.completed(), auditor.attributes
    known = Span(attributes, intercept=True, keep_mean=False).covered  # refuses bad attributes
    check_ids(ids, settings.formats)
    split = FANDataModule(x, attributes, test=UNSEEN_SHARE, seed=settings.seed)
    unseen, remover = split.test_mask, _remover(settings, auditor.progress, max_auc)
    removal = Removal.named(settings.method, attributes, max_auc, settings.seed)

    def again(told: list[Attribute]) -> Tensor:
        if removal:
            return removal(x, told)[0]
        return _remover(settings, auditor.progress).fit_transform(x, told)

    with staged(out) as stage, noting_doubts(notes):
        remover.fit(x, attributes)
        if removal:
            exported, removal = removal(x, attributes)
        else:
            exported = remover.transform(x, attributes)
        on_unseen: Tensor | None = exported  # FAN leaves the unseen rows out by itself
        audited = split.train_mask
        if settings.method != "fan":
            twin = _remover(settings, auditor.progress, max_auc)
            on_unseen, audited = _as_if_new(twin, x, attributes, unseen), known
        if settings.match:
            # These rows owe nothing to the filter or its validation, so all may be audited.
            matched, _ = Removal(seed=settings.seed, may_go_on=False)(x, attributes, known)
            exported, audited = matched.where(known[:, None], exported), known

        curve = {}
        for weight in sorted(set(settings.curve or [])):
            other = _remover(replace(settings, reconstruction_weight=weight), auditor.progress)
            filtered = other.fit_transform(x, attributes)
            curve[weight] = auditor.study(filtered, auditor.utility(filtered, x), unseen)
        new = None
        if on_unseen is not None:
            new = Comparison(auditor.study(on_unseen, rows=unseen), auditor.study(x, rows=unseen))
        remedy = "`pyg-fair filter --method nonlinear` leaves less."
        remedy = verdict.remedy("filter", removal) if removal else remedy
        report = AuditReport(
            auditor.study(exported, auditor.utility(exported, x), audited),
            auditor.study(x, auditor.utility(x, x), audited),
            {name: value for name, value in asdict(settings).items() if value is not None},
            [*notes, *_notes(settings, remover, known, unseen if new else None)],
            new,
            _unseen_count=bool((~audited).any()) and not remover.needs_metadata,
            _wording=verdict.Wording("embeddings.npz", "filter.safetensors", remedy),
            _stand_ins=stand_ins(auditor, x, again) if remover.needs_metadata else None,
            _removal=removal,
            _curve=curve,
        )
        write_formats(stage, ids, exported.numpy(), settings.formats)
        remover.save(stage / "filter.safetensors")
        report.save(stage)
    return report


def _remover(settings: FilterSettings, progress: bool, max_auc: float | None = None) -> Remover:
    """It gets those of the settings that it has a field for."""
    kind = removers()[str(settings.method)]
    offered: dict[str, Any] = asdict(settings)
    offered |= {"progress": progress, "test": UNSEEN_SHARE, "max_auc": max_auc}
    return kind(
        **{f.name: offered[f.name] for f in fields(kind) if offered.get(f.name) is not None}
    )


def _as_if_new(
    twin: Remover, x: Tensor, attributes: list[Attribute], unseen: Tensor
) -> Tensor | None:
    """Cleans the ``unseen`` rows after a fit without them."""
    twin.fit(x, [each.among(~unseen) for each in attributes])
    # There may be too few for a batch, or a class that only they have.
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=RemovalWarning):
        batch = twin.transform(x[unseen], [each.select(unseen) for each in attributes])
        return x.index_put((unseen,), batch)
    return None


def _notes(
    settings: FilterSettings, remover: Remover, known: Tensor, unseen: Tensor | None
) -> list[str]:
    notes, whom = (
        [],
        f"the {int((~known).sum()):,} nodes whose attribute is unknown, and to new ones",
    )
    if remover.needs_metadata:
        whom = "a batch of as many new nodes with a known attribute"
        notes.append("filter.safetensors cleans new nodes in batches, and needs their attribute.")
    if unseen is not None:
        notes.append(
            f"The figures for unseen nodes are from {int(unseen.sum()):,} labelled nodes, put "
            f"through a filter that was fitted without them. They apply to {whom}."
        )
    if settings.match:
        notes.append(
            f"The {int(known.sum()):,} nodes with a known attribute were matched between groups, "
            "which uses the attribute. The others went through filter.safetensors, which does not."
        )
    return notes
