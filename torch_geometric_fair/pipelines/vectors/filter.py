"""From embeddings of any origin to filtered ones, with an audit of before and after."""

import warnings
from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Any

from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.inputs.vectors import Vectors
from torch_geometric_fair.io.vectors.writing import check_ids
from torch_geometric_fair.lightning import FANDataModule
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.removal import Remover
from torch_geometric_fair.removal.loading import removers
from torch_geometric_fair.settings.filter import UNSEEN_SHARE, FilterSettings
from torch_geometric_fair.utils.errors import InputError, RemovalWarning


def filter(vectors: Vectors, settings: FilterSettings, fitter: Fitter) -> Result:
    x, auditor = vectors.x, replace(vectors.auditor, progress=fitter.progress)
    attributes, known = auditor.attributes, any_known(auditor.attributes)
    removal = Removal.named(settings.method, attributes, settings.max_auc, settings.seed)
    check_ids(vectors.ids, settings.formats)
    split = FANDataModule(x, attributes, test=UNSEEN_SHARE, seed=settings.seed)
    unseen, remover = split.test_mask, _remover(settings, fitter).fit(x, attributes)

    if removal:
        exported, removal = removal(x, attributes)
    else:
        exported = remover.transform(x, attributes)
    on_unseen: Tensor | None = exported  # FAN leaves the unseen rows out by itself
    audited = split.train_mask
    if settings.method != "fan":
        on_unseen, audited = _as_if_new(_remover(settings, fitter), x, attributes, unseen), known
    if settings.match:
        # These rows owe nothing to the filter or its validation, so all may be audited.
        matched, _ = Removal(seed=settings.seed, may_go_on=False)(x, attributes, known)
        exported, audited = matched.where(known[:, None], exported), known

    def again(told: list[Attribute]) -> Tensor:
        return removal(x, told)[0] if removal else _remover(settings, fitter).fit_transform(x, told)

    curve = {}
    for weight in sorted(set(settings.curve or [])):
        other = _remover(replace(settings, reconstruction_weight=weight), fitter)
        filtered = other.fit_transform(x, attributes)
        curve[weight] = auditor.study(filtered, auditor.utility(filtered, x), unseen)
    new = None if on_unseen is None else auditor.compare(on_unseen, x, unseen)
    remedy = verdict.remedy("filter", removal) if removal else "`--method nonlinear` leaves less."
    found = Findings(
        auditor.compare_filtered(exported, x, audited),
        verdict.Wording("embeddings.npz", "filter.safetensors", remedy),
        removal,
        stand_ins(auditor, x, again) if remover.needs_metadata else None,
        new,
        holds_unseen=bool((~audited).any()) and not remover.needs_metadata,
        curve=curve,
    )
    used = {name: value for name, value in asdict(settings).items() if value is not None}
    notes = [*vectors.notes, *_notes(settings, remover, known, unseen if new else None)]
    return Result(found.report(used, notes), vectors.ids.to_list(), exported, model=remover)


def _remover(settings: FilterSettings, fitter: Fitter) -> Remover:
    """It gets those of the settings that it has a field for."""
    kind = removers()[str(settings.method)]
    offered: dict[str, Any] = asdict(settings)
    offered |= {"progress": fitter.progress, "device": fitter.device, "test": UNSEEN_SHARE}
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
        f"the {int((~known).sum()):,} people whose attribute is unknown, and to new ones",
    )
    if remover.needs_metadata:
        whom = "a batch of as many new people with a known attribute"
        notes.append("filter.safetensors cleans new people in batches, and needs their attribute.")
    if unseen is not None:
        notes.append(
            f"The figures for new people are from {int(unseen.sum()):,} with a known value, put "
            f"through a filter that was fitted without them. They apply to {whom}."
        )
    if settings.match:
        notes.append(
            f"The {int(known.sum()):,} people with a known attribute were matched between groups, "
            "which uses the attribute. The others went through filter.safetensors, which does not."
        )
    return notes
