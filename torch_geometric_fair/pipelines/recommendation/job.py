"""Trains, tests and exports a recommender."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit import verdict
from torch_geometric_fair.audit.findings import Findings
from torch_geometric_fair.audit.lists.report import with_lists
from torch_geometric_fair.audit.stand_ins import stand_ins
from torch_geometric_fair.audit.study import Auditor, Comparison
from torch_geometric_fair.inputs.interactions import Interactions, Ratings
from torch_geometric_fair.io.ids import in_order
from torch_geometric_fair.io.vectors.writing import check_ids
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.pipelines.recommendation.lists import Lists
from torch_geometric_fair.pipelines.recommendation.newcomers import Newcomers
from torch_geometric_fair.pipelines.recommendation.route import Route
from torch_geometric_fair.pipelines.recommendation.route_cleaning import RouteCleaner
from torch_geometric_fair.pipelines.recommendation.training import TableTrainer
from torch_geometric_fair.pipelines.recommendation.update import agreed
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.recommend import WIDE, RecommendSettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.pairs import Pairs

_BYTES_PER_EDGE, _TABLE_COPIES, _BYTES_PER_SUGGESTION = 75, 6, 50
_REMOVAL_COPIES = 4


def recommend(ratings: Ratings, settings: RecommendSettings, fitter: Fitter) -> Result:
    """With test edges of the user's, the exported model is the tested one. Otherwise it then goes
    on to train on the held-out edges too."""
    data = ratings.data
    settings = agreed(ratings, settings).completed(data.liked.shape[1])
    _check_fits(data, settings)
    if ratings.items.floors and settings.dim == 1:
        raise InputError("--min-exposure needs a --dim of 2 or more")
    check_ids(pl.concat([data.source_ids, data.target_ids]), settings.formats)
    trainer = TableTrainer(ratings, settings, fitter)
    attributes, seed, removes = trainer.attributes, settings.seed, settings.debias != "none"
    asked = Removal.named(settings.debias, attributes, settings.max_auc, seed)

    plain = trainer.plain_tables()
    tables, removal = trainer.cleaned(plain, asked) if removes else (plain, None)
    sources, cleaned = trainer.source_rows(plain[-1]), trainer.source_rows(tables[-1])
    unlifted = trainer.versions(tables)
    lists = Lists(ratings, trainer.stages[0], unlifted[1], settings)
    tested, final = floored = lists.floored(*unlifted)
    if removal:
        tested, final = lists.balanced(*floored, sources, attributes, removal.limit)
    newcomers = Newcomers.of(
        [tested, final], lists.edges, lists.auditor, trainer.free.width, trainer.is_new
    )
    if removes:
        padded = [each.padded(data.shape[0]) for each in ratings.nodes.attributes]
        cleaner = RouteCleaner(newcomers, padded, min(settings.top, data.shape[1]), seed, fitter)
        newcomers = cleaner.within(removal.limit, ratings.earlier) if removal else cleaner.linear()
    is_proved = bool(removal and removal.is_provable)
    recipe = trainer.recipe | {"is_proved": is_proved}
    model = _model(data, final, lists.auditor.seen, newcomers.final, recipe)
    table = model.recommend(k=settings.top)

    def again(told: list[Attribute]) -> Tensor:
        if removal:
            return trainer.removed(plain[-1], trainer.stages[-1], told, removal)[0]
        return trainer.source_rows(trainer.with_monet(plain[-1], trainer.stages[-1], told))

    auditor = Auditor(attributes, seed, fitter.progress, settings.max_rows, given=trainer.given)
    before = lists_before = unknown = None
    if removes:
        before = auditor.study_before(sources)
        lists_before = lists.of_model(*lists.floored(*trainer.versions(plain)))
        unknown = stand_ins(auditor, sources, again, trainer.movable)
    studies = Comparison(auditor.study(cleaned), before)

    counts = _counts(data, final, int((table["rank"] == settings.top).sum()))
    counts |= {"best_epoch": trainer.free.epochs, "validation_ndcg@20": trainer.validation_ndcg}
    covered = f"the lists, and {verdict.covered(counts['sources_without_edges'])}"
    wording = verdict.Wording(
        covered, remedy=verdict.remedy("recommend", removal), needs_utility=False
    )
    notes = ratings.notes + _notes(counts, int((~trainer.stages[0]).sum())) + lists.notes(tested)
    used = {name: trainer.recipe.get(name) for name in ("model", "regularization", "popularity")}
    used["dim"] = len(model.newcomer)
    report = Findings(studies, wording, removal, unknown).report(asdict(settings) | used, notes)
    found = lists.of_model(tested, final), lists_before, lists.of_baselines(tested)
    report = with_lists(report, lists.auditor, *found).extended(figures={"counts": counts})
    report = lists.with_floors(report, unlifted, floored[0], final)
    report = newcomers.reported(report, lists.auditor, auditor, trainer.has_row[0])
    if trainer.earlier:
        report = trainer.earlier.reported(report, cleaned, auditor, is_proved)
    result = Result(report, model.sources, model.source_vectors, model=model, recommendations=table)
    if data.is_one_sided:
        return result
    return replace(result, item_ids=model.targets, item_embeddings=model.target_vectors)


def _check_fits(data: Interactions, settings: RecommendSettings) -> None:
    needed = _BYTES_PER_EDGE * data.liked.shape[1] * (1 + data.is_one_sided)
    copies = _TABLE_COPIES + _REMOVAL_COPIES * (settings.debias in ("nonlinear", "provable"))
    needed += 4 * copies * (settings.dim or WIDE) * sum(data.shape[data.is_one_sided :])
    needed += _BYTES_PER_SUGGESTION * data.shape[0] * min(settings.top, data.shape[1])
    check_memory("this recommender", needed, "lower --dim or --top, or use a larger machine")


def _model(
    data: Interactions, vectors: Vectors, seen: Pairs, route: Route, recipe: dict[str, Any]
) -> Recommender:
    rows, columns = map(in_order, (data.source_ids, data.target_ids))
    seen = seen if vectors.withheld is None else seen + vectors.withheld
    index = np.stack(seen[rows][:, columns].tocoo().coords).astype(np.int32)
    arrays = [vectors.sources[rows], vectors.targets[columns], vectors.newcomer, index]
    arrays.append(vectors.suggestible[columns])
    if vectors.offsets:
        groups, offsets, length = vectors.offsets
        arrays += [groups[rows], offsets[..., columns], np.array(length)]
    ids = data.source_ids[rows].to_list(), data.target_ids[columns].to_list()
    tensors: list[Any] = list(map(torch.from_numpy, arrays))
    return replace(Recommender(*ids, *tensors), recipe=recipe, **route.parts(columns))


def _counts(data: Interactions, vectors: Vectors, full_lists: int) -> dict[str, Any]:
    is_liked = np.isin(
        np.arange(data.shape[1]), data.liked[int(not data.is_one_sided) :], kind="table"
    )
    return {
        "sources": data.shape[0],
        "targets": data.shape[1],
        "liked": data.liked.shape[1],
        "disliked": data.disliked.shape[1],
        "sources_without_edges": int((~vectors.linked_sources).sum()),
        "targets_without_edges": int((~is_liked).sum()),
        "targets_placed_by_features": int((~is_liked & vectors.suggestible).sum()),
        "targets_never_suggested": int((~vectors.suggestible).sum()),
        "short_lists": data.shape[0] - full_lists,
    }


def _notes(counts: dict[str, Any], held_out: int) -> list[str]:
    texts = {
        "users have no edge that means liking. They get the mean vector, which suggests what is "
        "popular, and the audit leaves them out.": counts["sources_without_edges"],
        "items are liked by nobody or excluded, and are never suggested.": counts[
            "targets_never_suggested"
        ],
        "items have no edge, and are placed by their features.": counts[
            "targets_placed_by_features"
        ],
        "users have too few items left for a full list, and get those.": counts["short_lists"],
        "edges were held out. Quality comes from training without them; the "
        "exported model went on to train on all edges.": held_out,
    }
    notes = [f"{count:,} {text}" for text, count in texts.items() if count]
    private = (
        "model.private.safetensors holds the edges and the groups, so keep it to yourself. The "
        "lists in recommendations.csv give edges away too, so show each user only their own."
    )
    return [*notes, private]
