"""Trains a fair classifier on a table's columns, or applies a saved one."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.audit.decisions.method_comparison import comparison_of, results_of
from torch_geometric_fair.audit.decisions.proxies import find_proxies
from torch_geometric_fair.audit.decisions.scoring import (
    Fitted,
    Judge,
    most_useful,
    quality,
)
from torch_geometric_fair.audit.decisions.splits import SPLITS, check_masks, random_masks
from torch_geometric_fair.audit.decisions.trials import Trials
from torch_geometric_fair.inputs.people import People
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.lightning.links.spectral_start import spectral_start
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN, Groups, intersections
from torch_geometric_fair.nn.fairness.classifier import SAGELayer
from torch_geometric_fair.pipelines.classification.deciding import Deciding
from torch_geometric_fair.pipelines.classification.model import (
    ALONE,
    USUAL,
    DecisionModel,
)
from torch_geometric_fair.pipelines.classification.reasons import (
    NEIGHBOURS,
)
from torch_geometric_fair.pipelines.classification.report import applied_report, trained_report
from torch_geometric_fair.pipelines.result import Result
from torch_geometric_fair.settings.classify import BLIND_METHODS, FOR_ANY_RUN, ClassifySettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.memory import check_memory
from torch_geometric_fair.utils.pairs import as_pairs

_STRUCTURE_DIM = 32
_BYTES_PER_NODE, _BYTES_PER_EDGE, _BYTES_PER_INPUT = 4000, 55, 40


def classify(people: People, settings: ClassifySettings, fitter: Fitter) -> Result:
    if people.model or people.labels is None:
        return _apply(people.model, people, settings)
    labels, attributes, notes, seed = people.labels, people.groups, [*people.notes], settings.seed
    y, groups = labels.codes, intersections(list(attributes.values()))
    masks = [mask & (y >= 0) for mask in people.masks or random_masks(y, groups.codes, seed)]
    check_masks(y, masks, labels.labels)
    if settings.method == "equalize" and len(labels.labels) != 2:
        raise InputError(f"equalize needs two classes, and there are {len(labels.labels)}")
    columns = people.features.values or _structure(people, seed, notes)
    deciding, features = Deciding(people, columns), people.features.fitted
    data = Data(x=torch.from_numpy(deciding.x), edge_index=people.edge_index)
    _check_fits(data)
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

    weights = best.weights | {USUAL: data.x.mean(dim=0)}
    weights |= _for_people_alone(trials, best, method) if features and data.num_edges else {}
    model = DecisionModel(
        method, labels.labels, features, weights, best.equalizer, people.groupings
    )
    probabilities = deciding.probabilities(model)
    fitted[method] = replace(best, probabilities=probabilities)
    fitted |= {"mlp": trials.without_graph(), "constant": trials.constant()}

    probed = columns | {"all features together": deciding.x}
    probed |= {NEIGHBOURS: deciding.nearby} if data.num_edges else {}
    proxies = {name: find_proxies(probed, each, seed) for name, each in attributes.items()}
    gaps = judge.gaps(probabilities, np.full(len(y), True))
    comparison = comparison_of([results_of(fitted, judge)], settings.criterion)
    report = trained_report(model, gaps, comparison, proxies)
    splits = np.array([*SPLITS, "unlabelled", "unused"])[np.argmax([*masks, y < 0, y >= 0], 0)]
    table = deciding.table(model, probabilities, splits, settings)
    report = replace(report, settings=asdict(settings), notes=notes)
    return Result(report, model=model, predictions=table)


def _apply(model: DecisionModel, people: People, settings: ClassifySettings) -> Result:
    deciding, everyone = Deciding(people, people.features.values), np.full(len(people.ids), True)
    probabilities = deciding.probabilities(model)
    y = people.labels.codes if people.labels else np.full(len(everyone), -1)
    judge = Judge(y, model.classes, people.groups, ~everyone, everyone, settings.criterion)
    gaps = judge.gaps(probabilities, everyone) if people.groups else None
    is_measured = len(np.unique(y[y >= 0])) > 1 and (y >= 0).sum() >= FEWEST_SHOWN
    scores = quality(probabilities[y >= 0], y[y >= 0]) if is_measured else None
    report = applied_report(model, len(y), gaps, scores, settings.criterion)
    used = {name: getattr(settings, name) for name in FOR_ANY_RUN}
    table = deciding.table(model, probabilities, np.where(y < 0, "unlabelled", "test"), settings)
    return Result(replace(report, settings=used, notes=people.notes), predictions=table)


def _structure(people: People, seed: int, notes: list[str]) -> dict[str, np.ndarray]:
    if people.edge_index.numel() == 0:
        raise InputError("the table has no features, and there are no edges to learn from")
    notes.append("The table has no features, so the model learns from the graph's structure.")
    pairs = as_pairs(people.edge_index, (len(people.ids), len(people.ids)))
    return {"the structure": 4 * spectral_start(pairs, True, _STRUCTURE_DIM, seed)[0].numpy()}


def _check_fits(data: Data) -> None:
    needed = _BYTES_PER_INPUT * data.x.numel() + _BYTES_PER_NODE * data.num_nodes
    needed += _BYTES_PER_EDGE * data.num_edges
    check_memory("this job", needed, "leave some features out with --ignore")


def _for_people_alone(trials: Trials, best: Fitted, method: str) -> dict[str, Tensor]:
    """A model of the graph knows nothing of people without an edge."""
    table = trials.trees[0]
    if best.setting.partition(",")[0] == table.name:
        return {}
    alone = table.plain() if method in ("none", "equalize") else trials.choose([*table.fair()])
    return {ALONE + name: each.clone() for name, each in alone.weights.items()}


def _on_groups_without_positives(labels: Groups, groups: Groups) -> list[str]:
    lacking = [name for name, rows in groups.members() if not (labels.codes[rows] == 1).any()]
    if len(labels.labels) > 2 or not lacking:
        return []
    return [
        f"Warning: the groups {lacking[:5]} have no positives. They have no true-positive rate, "
        "and parity would give them positive decisions that their labels do not support."
    ]
