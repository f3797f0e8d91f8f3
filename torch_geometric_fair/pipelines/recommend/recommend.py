"""Trains, tests and exports a recommender."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.lists.report import ListReport
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.io.ids import in_order
from torch_geometric_fair.io.storage.private import create_private
from torch_geometric_fair.io.storage.staging import staged
from torch_geometric_fair.io.tables.spreadsheet import write_csv
from torch_geometric_fair.io.vectors.writing import check_ids, write_formats
from torch_geometric_fair.lightning.links.split import hold_out
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.node_table import NodeAttributes
from torch_geometric_fair.metadata.span import Span
from torch_geometric_fair.mixing.remove import Removal, classes_and_cells
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.pipelines.recommend.comparison import Comparison
from torch_geometric_fair.pipelines.recommend.interactions import Interactions
from torch_geometric_fair.pipelines.recommend.training import TableTrainer, Vectors
from torch_geometric_fair.settings.audit import LIMIT, AuditSettings
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import noting_doubts
from torch_geometric_fair.utils.memory import check_memory

_BYTES_PER_EDGE, _TABLE_COPIES, _BYTES_PER_SUGGESTION = 75, 6, 50
_REMOVAL_COPIES = 4


def recommend(
    data: Interactions,
    nodes: NodeAttributes | None,
    settings: RecommendSettings,
    out: Path,
    *,
    items: NodeAttributes | None = None,
    progress: bool = False,
    max_rows: int = AuditSettings.max_rows,
    max_auc: float | None = None,
) -> ListReport:
    """With test edges of the user's, the exported model is the tested one. Otherwise it then goes
    on to train on the held-out edges too."""
    data = data.with_sources(nodes.other_ids) if nodes else data
    columns = (nodes.attributes, nodes.given) if nodes else ([], [])
    attributes, given = ([_padded(each, data.shape[0]) for each in part] for part in columns)
    settings = settings.with_debiasing(bool(attributes)).completed(data.liked.shape[1])
    debias, notes = str(settings.debias), [*data.notes, *(nodes.notes if nodes else [])]
    notes += items.notes if items else []
    _check_fits(data, settings)
    check_ids(pl.concat([data.source_ids, data.target_ids]), settings.formats)
    trainer = TableTrainer(data, attributes, settings, progress)

    everything = np.full(data.liked.shape[1], True)
    share = settings.holdout if data.test is None else 0.0
    generator = np.random.default_rng([settings.seed, 1])
    kept = ~hold_out(data.liked, share, generator, data.is_one_sided, data.times)

    if debias != "none":  # refuses bad attributes before the work
        Span(trainer.attributes, intercept=True, keep_mean=True)
    removal = Removal.named(debias, trainer.attributes, max_auc, settings.seed)

    with staged(out) as stage, noting_doubts(notes):
        stages = [kept] if kept.all() else [kept, everything]
        plain = [trainer.search(kept)]
        for edges in stages:
            plain.append(trainer.carry_on(trainer.extended(plain[-1], edges), edges, "Training"))
        del plain[0]

        def cleaned(number: int, told: list[Attribute]) -> Tensor:
            nonlocal removal
            if removal is None:
                return trainer.carry_on(plain[number], stages[number], "MONET", monet=told)
            # The first call decides on a method, and the others repeat its choice.
            sources, removal = removal(trainer.source_rows(plain[number]), told)
            return trainer.around(sources, plain[number], stages[number])

        def again(told: list[Attribute]) -> Tensor:
            return removal(sources, told)[0] if removal else trainer.source_rows(cleaned(-1, told))

        tables = plain
        if debias != "none":
            tables = [cleaned(n, trainer.attributes) for n in reversed(range(len(stages)))][::-1]
        versions = list(map(trainer.vectors, tables, stages))
        tested, final = versions[0], versions[-1]

        rows = torch.from_numpy(final.linked_sources)
        known = [each.select(rows) for each in given]
        auditor = Auditor(trainer.attributes, settings.seed, progress, max_rows, given=known)
        item_groups = [_padded(each, data.shape[1]) for each in items.attributes] if items else []
        lists = Comparison(data, kept, attributes, item_groups, final, settings)
        before = study_before = unknown = None
        sources = trainer.source_rows(plain[-1])
        if debias != "none":
            versions = list(map(trainer.vectors, plain, stages))
            before, study_before = lists.of_model(versions[0], versions[-1]), auditor.study(sources)
            unknown = stand_ins(auditor, sources, again)
        if removal:
            secret = Secret(settings.seed, sources.numpy())
            classes, _ = classes_and_cells(sources.numpy(), trainer.attributes, secret)
            is_known = any_known(trainer.attributes).numpy()
            tested, final = lists.balanced(
                tested, final, classes, is_known, min(removal.limit, LIMIT)
            )
        after = lists.of_model(tested, final)
        counts = _export(stage, data, final, lists, settings)
        counts |= {"best_epoch": trainer.epochs, "validation_ndcg@20": trainer.validation_ndcg}
        report = ListReport(
            auditor.study(trainer.source_rows(tables[-1])),
            study_before,
            asdict(replace(settings, regularization=trainer.regularization)),
            notes + _notes(counts, int((~kept).sum())) + lists.notes(tested),
            _wording=_wording(removal, counts["sources_without_edges"]),
            _stand_ins=unknown,
            _removal=removal,
            k=settings.top,
            lists=after,
            lists_before=before,
            baselines=lists.of_baselines(tested),
            cost=[] if before is None else lists.auditor.cost(before, after),
            counts=counts,
        )
        report.save(stage)
    return report


def _padded(column: Attribute, length: int) -> Attribute:
    unknown = torch.full((length - len(column.values),), torch.nan)
    return replace(column, values=torch.cat([column.values, unknown]))


def _check_fits(data: Interactions, settings: RecommendSettings) -> None:
    needed = _BYTES_PER_EDGE * data.liked.shape[1] * (1 + data.is_one_sided)
    copies = _TABLE_COPIES + _REMOVAL_COPIES * (settings.debias in ("nonlinear", "provable"))
    needed += 4 * copies * settings.dim * sum(data.shape[data.is_one_sided :])
    needed += _BYTES_PER_SUGGESTION * data.shape[0] * min(settings.top, data.shape[1])
    check_memory("this recommender", needed, "lower --dim or --top, or use a larger machine")


def _export(
    folder: Path,
    data: Interactions,
    vectors: Vectors,
    lists: Comparison,
    settings: RecommendSettings,
) -> dict[str, Any]:
    top, (rows, columns) = settings.top, map(in_order, (data.source_ids, data.target_ids))
    ids = data.source_ids[rows], data.target_ids[columns]
    tables = vectors.sources[rows], vectors.targets[columns]
    seen = lists.auditor.seen if vectors.withheld is None else lists.auditor.seen + vectors.withheld
    seen = np.stack(seen[rows][:, columns].tocoo().coords).astype(np.int32)
    arrays = [*tables, vectors.newcomer, seen, vectors.linked_targets[columns]]
    if vectors.offsets:
        groups, offsets, length = vectors.offsets
        arrays += [groups[rows], offsets[..., columns], np.array(length)]
    model = Recommender(ids[0].to_list(), ids[1].to_list(), *map(torch.from_numpy, arrays))
    model.save(folder / "model.safetensors")
    table = model.recommend(k=top)
    write_csv(create_private(folder / "recommendations.csv"), table)
    write_formats(folder, ids[0], tables[0], settings.formats)
    if not data.is_one_sided:
        write_formats(folder, ids[1], tables[1], settings.formats, "item_embeddings")
    return {
        "sources": data.shape[0],
        "targets": data.shape[1],
        "liked": data.liked.shape[1],
        "disliked": data.disliked.shape[1],
        "sources_without_edges": int((~vectors.linked_sources).sum()),
        "targets_without_edges": int((~vectors.linked_targets).sum()),
        "short_lists": data.shape[0] - int((table["rank"] == top).sum()),
    }


def _notes(counts: dict[str, Any], held_out: int) -> list[str]:
    texts = {
        "sources have no edge that means liking. They get the mean vector, which suggests what is "
        "popular, and the audit leaves them out.": counts["sources_without_edges"],
        "targets are liked by nobody, and are never suggested.": counts["targets_without_edges"],
        "sources have too few targets left for a full list, and get those.": counts["short_lists"],
        "edges were held out. Quality comes from training without them; the "
        "exported model went on to train on all edges.": held_out,
    }
    notes = [f"{count:,} {text}" for text, count in texts.items() if count]
    private = (
        "model.private.safetensors holds the edges and the groups, so keep it to yourself. The "
        "lists in recommendations.csv give edges away too, so show each source only its own."
    )
    return [*notes, private]


def _wording(removal: Removal | None, edgeless: int) -> verdict.Wording:
    covered = "embeddings.npz" + (f" but for its {edgeless:,} edgeless nodes" if edgeless else "")
    return verdict.Wording(f"the lists, and {covered}", remedy=verdict.remedy("recommend", removal))
