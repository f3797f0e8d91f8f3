"""Trains a fair classifier on a table's columns, or applies a saved one."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.audit.decisions.method_comparison import comparison_of, results_of
from torch_geometric_fair.audit.decisions.proxies import find_proxies
from torch_geometric_fair.audit.decisions.scoring import Judge, decisions, most_useful, quality
from torch_geometric_fair.audit.decisions.splits import SPLITS, check_masks, random_masks
from torch_geometric_fair.audit.decisions.trials import Trials, equalized
from torch_geometric_fair.inputs.people import People
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.links.spectral_start import spectral_start
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN, Groups, intersections
from torch_geometric_fair.nn.fairness.classifier import SAGELayer, neighbour_means
from torch_geometric_fair.pipelines.classification.model import (
    ALONE,
    USUAL,
    DecisionModel,
    probabilities_of,
)
from torch_geometric_fair.pipelines.classification.reasons import (
    NEIGHBOURS,
    reason_columns,
    shapley_values,
)
from torch_geometric_fair.pipelines.classification.report import applied_report, trained_report
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.classify import BLIND_METHODS, FOR_ANY_RUN, ClassifySettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.pairs import as_pairs

_STRUCTURE_DIM = 32
_BYTES_PER_NODE, _BYTES_PER_EDGE, _BYTES_PER_INPUT = 2500, 55, 40


def classify(people: People, settings: ClassifySettings, fitter: Fitter) -> Result:
    if people.model or people.labels is None:
        return _apply(people.model, people, settings)
    labels, attributes, notes, seed = people.labels, people.groups, [*people.notes], settings.seed
    y, groups = labels.codes, intersections(list(attributes.values()))
    masks = people.masks or random_masks(y, groups.codes, seed)
    masks = [mask & (y >= 0) for mask in masks]
    check_masks(y, masks, labels.labels)
    if settings.method == "equalize" and len(labels.labels) != 2:
        raise InputError(f"equalize needs two classes, and there are {len(labels.labels)}")

    features, columns = people.features.fitted, dict(people.features.values)
    if not features:
        if people.edge_index.numel() == 0:
            raise InputError("the table has no features, and there are no edges to learn from")
        notes.append("The table has no features, so the model learns from the graph's structure.")
        pairs = as_pairs(people.edge_index, (len(y), len(y)))
        columns = {
            "the structure": 4 * spectral_start(pairs, True, _STRUCTURE_DIM, seed)[0].numpy()
        }
    data = Data(x=_as_x(columns), edge_index=people.edge_index)
    needed = (
        _BYTES_PER_INPUT * data.x.numel()
        + _BYTES_PER_NODE * len(y)
        + _BYTES_PER_EDGE * data.num_edges
    )
    check_memory("this job", needed, "leave some features out with --ignore")
    notes.append(f"{len(features)} columns are features, and give {data.num_features} inputs.")
    notes += _on_groups_without_positives(labels, groups)
    judge = Judge(y, labels.labels, attributes, masks[1], masks[2], settings.criterion)

    options: Any = {"epochs": settings.epochs, "lr": settings.lr, "weight_decay": None}
    encoder = partial(SAGELayer, data.num_features)
    trials = Trials(data, masks[0], judge, encoder, seed, fitter=fitter, **options)
    trials.plain = most_useful([trials.plain, *(each.plain() for each in trials.trees)])
    names = BLIND_METHODS if settings.method == "auto" else (settings.method,)
    fitted = {name: trials.run(name) for name in ("none", *names)}
    best = trials.best_of(fitted) if settings.method == "auto" else fitted[names[0]]
    method = next(name for name, each in fitted.items() if each is best)
    fitted |= {"mlp": trials.without_graph(), "constant": trials.constant()}

    model = DecisionModel(
        method,
        labels.labels,
        features,
        best.weights | {USUAL: data.x.mean(dim=0)},
        best.equalizer,
        people.groupings,
    )
    nearby, is_alone = _surroundings(data.x, data.edge_index)
    if features and data.num_edges and best.setting.split(",")[0] != trials.trees[0].name:
        # A model of the graph knows nothing of people without an edge.
        table = trials.trees[0]
        alone = table.plain() if method in ("none", "equalize") else trials.choose([*table.fair()])
        extra = {ALONE + name: each.clone() for name, each in alone.weights.items()}
        model = replace(model, weights=model.weights | extra)
    probabilities = _decided(model, data.x.numpy(), nearby, is_alone, attributes)
    fitted[method] = replace(best, probabilities=probabilities)

    probed = columns | {"all features together": data.x.numpy()}
    probed |= {NEIGHBOURS: nearby} if data.num_edges else {}
    proxies = {name: find_proxies(probed, each, seed) for name, each in attributes.items()}
    gaps = judge.gaps(probabilities, np.full(len(y), True))
    comparison = comparison_of([results_of(fitted, judge)], settings.criterion)
    report = trained_report(model, gaps, comparison, proxies)
    splits = np.array([*SPLITS, "unlabelled", "unused"])[np.argmax([*masks, y < 0, y >= 0], 0)]
    predictions = _predictions(people, probabilities, labels.labels, splits).with_columns(
        _reasons(model, people, columns, probabilities, settings)
    )
    report = replace(report, settings=asdict(settings), notes=notes)
    return Result(report, model=model, predictions=predictions)


def _apply(model: DecisionModel, people: People, settings: ClassifySettings) -> Result:
    columns, attributes, notes = people.features.values, people.groups, [*people.notes]
    x = _as_x(columns)
    nearby, is_alone = _surroundings(x, people.edge_index)
    probabilities = _decided(model, x.numpy(), nearby, is_alone, attributes)
    everyone, y = (
        np.full(len(x), True),
        people.labels.codes if people.labels else np.full(len(x), -1),
    )
    judge = Judge(y, model.classes, attributes, ~everyone, everyone, settings.criterion)
    gaps = judge.gaps(probabilities, everyone) if attributes else None
    is_measured = np.count_nonzero(np.bincount(y[y >= 0])) > 1 and (y >= 0).sum() >= FEWEST_SHOWN
    scores = quality(probabilities[y >= 0], y[y >= 0]) if is_measured else None
    report = applied_report(model, len(x), gaps, scores, settings.criterion)
    used = {name: getattr(settings, name) for name in FOR_ANY_RUN}
    splits = np.where(y < 0, "unlabelled", "test")
    predictions = _predictions(people, probabilities, model.classes, splits).with_columns(
        _reasons(model, people, columns, probabilities, settings)
    )
    return Result(replace(report, settings=used, notes=notes), predictions=predictions)


def _surroundings(x: Tensor, edge_index: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The means of each person's neighbours, and who has none."""
    is_alone = edge_index[1].bincount(minlength=len(x)) == 0
    return neighbour_means(x, edge_index).numpy(), is_alone.numpy()


def _decided(
    model: DecisionModel,
    x: np.ndarray,
    nearby: np.ndarray,
    is_alone: np.ndarray,
    attributes: dict[str, Groups],
) -> np.ndarray:
    found = probabilities_of(model, x, nearby, is_alone)
    return equalized(model.equalizer, found, attributes) if model.equalizer else found


def _reasons(
    model: DecisionModel,
    people: People,
    columns: dict[str, np.ndarray],
    probabilities: np.ndarray,
    settings: ClassifySettings,
) -> list[pl.Series]:
    if not settings.explain:
        return []
    x = _as_x(columns)
    nearby, is_alone = _surroundings(x, people.edge_index)
    usual = model.weights.get(USUAL, torch.zeros(x.size(1))).numpy()

    def score(both: np.ndarray) -> np.ndarray:
        own, others = (np.ascontiguousarray(each) for each in np.hsplit(both, 2))
        return _decided(model, own, others, is_alone, people.groups)

    columns = columns | {NEIGHBOURS: nearby}
    values = shapley_values(
        score, columns, np.tile(usual, 2), decisions(probabilities), settings.seed
    )
    return reason_columns(values, [*columns], settings.explain)


def _as_x(columns: dict[str, np.ndarray]) -> Tensor:
    return torch.from_numpy(np.hstack(list(columns.values())))


def _on_groups_without_positives(labels: Groups, groups: Groups) -> list[str]:
    lacking = [name for name, rows in groups.members() if not (labels.codes[rows] == 1).any()]
    if len(labels.labels) > 2 or not lacking:
        return []
    return [
        f"Warning: the groups {lacking[:5]} have no positives. They have no true-positive rate, "
        "and parity would give them positive decisions that their labels do not support."
    ]


def _predictions(
    people: People, probabilities: np.ndarray, classes: list[str], splits: np.ndarray
) -> pl.DataFrame:
    decided, names = decisions(probabilities), pl.Series(classes)
    # As a number, a decision of -1 is no formula, and needs no apostrophe.
    for kind in (pl.Int64, pl.Float64):
        numbers = names.cast(kind, strict=False)
        names = numbers if numbers.cast(pl.String).to_list() == classes else names
    score = probabilities[:, 1] if len(classes) == 2 else probabilities.max(axis=1)
    table = {"id": people.ids, "score": score, "decision": names.gather(decided)}
    return pl.DataFrame(table | {"split": splits})
