"""Trains a fair classifier on a table's columns, or applies a saved one."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.audit.decisions.method_comparison import comparison_of, results_of
from torch_geometric_fair.audit.decisions.proxies import find_proxies
from torch_geometric_fair.audit.decisions.scoring import Judge, decisions
from torch_geometric_fair.audit.decisions.splits import SPLITS, check_masks, random_masks
from torch_geometric_fair.audit.decisions.trials import Trials, equalized
from torch_geometric_fair.inputs.people import People
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.links.spectral_start import spectral_start
from torch_geometric_fair.metadata.groups import Groups, intersections
from torch_geometric_fair.nn.fairness.classifier import SAGELayer, neighbour_means
from torch_geometric_fair.pipelines.classification.model import DecisionModel, probabilities_of
from torch_geometric_fair.pipelines.classification.report import decision_report
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.classify import BLIND_METHODS, ClassifySettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.pairs import as_pairs

_STRUCTURE_DIM = 32
_BYTES_PER_NODE, _BYTES_PER_EDGE, _BYTES_PER_INPUT = 2500, 55, 40


def classify(people: People, settings: ClassifySettings, fitter: Fitter) -> Result:
    if people.model or people.labels is None:
        return _apply(people.model, people)
    labels, attributes, notes, seed = people.labels, people.groups, [*people.notes], settings.seed
    y, groups = labels.codes, intersections(list(attributes.values()))
    masks = people.masks or random_masks(y, groups.codes, seed)
    masks = [mask & (y >= 0) for mask in masks]
    check_masks(y, masks, labels.labels)
    if settings.method == "equalize" and len(labels.labels) != 2:
        raise InputError(f"equalize needs two classes, and there are {len(labels.labels)}")

    features, columns = people.features.fitted, dict(people.features.values)
    if not features:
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
    names = BLIND_METHODS if settings.method == "auto" else (settings.method,)
    fitted = {name: trials.run(name) for name in ("none", *names)}
    best = trials.choose([*fitted.values()]) if settings.method == "auto" else fitted[names[0]]
    method = next(name for name, each in fitted.items() if each is best)
    fitted |= {"mlp": trials.without_graph(), "constant": trials.constant()}

    model = DecisionModel(
        method, labels.labels, features, best.weights, best.equalizer, people.groupings
    )
    nearby = neighbour_means(data.x, data.edge_index).numpy()
    columns |= {"all features together": data.x.numpy(), "the neighbours' features": nearby}
    proxies = {name: find_proxies(columns, each, seed) for name, each in attributes.items()}
    gaps = judge.gaps(best.probabilities, np.full(len(y), True))
    comparison = comparison_of([results_of(fitted, judge)], settings.criterion)
    report = decision_report(model, gaps, asdict(settings), notes, comparison, proxies)
    splits = np.array([*SPLITS, "unlabelled", "unused"])[np.argmax([*masks, y < 0, y >= 0], 0)]
    table = _predictions(people, best.probabilities, labels.labels, splits)
    return Result(report, model=model, predictions=table)


def _apply(model: DecisionModel, people: People) -> Result:
    attributes = people.groups
    data = Data(x=_as_x(people.features.values), edge_index=people.edge_index)
    probabilities, everyone = probabilities_of(model, data), np.full(len(data.x), True)
    if model.equalizer:
        probabilities = equalized(model.equalizer, probabilities, attributes)
    judge = Judge(np.full(len(data.x), -1), model.classes, attributes, ~everyone, ~everyone, "")
    vary = attributes and all(np.count_nonzero(each.sizes) > 1 for each in attributes.values())
    gaps = judge.gaps(probabilities, everyone) if vary else None
    settings = {"criterion": "statistical_parity"}
    table = _predictions(people, probabilities, model.classes, np.full(len(data.x), "unlabelled"))
    return Result(decision_report(model, gaps, settings, people.notes), predictions=table)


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
