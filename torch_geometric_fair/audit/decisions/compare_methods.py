import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch.nn import Module
from torch_geometric.data import Data

from torch_geometric_fair.audit.decisions.method_comparison import (
    MethodComparison,
    comparison_of,
    results_of,
)
from torch_geometric_fair.audit.decisions.scoring import Judge
from torch_geometric_fair.audit.decisions.splits import SPLITS, check_masks, random_masks
from torch_geometric_fair.audit.decisions.trials import Trials
from torch_geometric_fair.lightning import FairMethod
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.groups import as_groups, intersections
from torch_geometric_fair.metrics.decisions.labels import positive_last
from torch_geometric_fair.nn.fairness.classifier import SAGELayer
from torch_geometric_fair.settings.classify import BLIND_METHODS, METHODS, ClassifySettings
from torch_geometric_fair.utils.checks import check_at_least, check_choice
from torch_geometric_fair.utils.errors import InputError

_RESERVED = ("none", "mlp", "constant", "auto", "equalize")


def compare_methods(
    data: Data | Callable[[int], Data],
    encoder: Module | Callable[[], Module] | None = None,
    methods: Sequence[str] | Mapping[str, FairMethod | Sequence[FairMethod] | None] = BLIND_METHODS,
    *,
    sensitive: str | Sequence[str] = "sensitive",
    criterion: Literal["statistical_parity", "equal_opportunity"] = "statistical_parity",
    positive: Any = None,
    seeds: int = 5,
    epochs: int = ClassifySettings.epochs,
    lr: float = ClassifySettings.lr,
    weight_decay: float | None = None,
    progress: bool = False,
) -> MethodComparison:
    """Trains fair classifiers alike, selects on validation, and measures each on the test nodes.

    The result always has ``'none'``, the plain model; ``'mlp'``, without the graph; ``'constant'``,
    the commonest class in validation; and ``'auto'``, which is what the rule picks among
    ``'none'`` and the methods that decide without the attribute. Every class counts the same in the
    loss. No training or choice sees the label or the attribute of a test node.

    Args:
        data: A graph with scaled features ``x`` and classes ``y``, where negative is unknown unless
            the coding is -1 and 1. Without its three masks each seed draws a split. Or a function
            from the seed to such a graph.
        encoder: A module that gives each node a vector, and is copied and reset for each training,
            or a function that makes one. A ReLU, dropout and a linear head follow it. The default
            is one GraphSAGE layer of 32 channels.
        methods: Names among ``'penalty'``, ``'fairgnn'``, ``'nifty'``, ``'fairgb'``, ``'trees'``,
            ``'independence'`` and ``'equalize'``, which needs the attribute when deciding. Or a
            dict from any name to a :class:`FairMethod`, to several that validation chooses among,
            or to ``None`` for the method of that name.
        sensitive: The node attribute with the groups, or several, whose intersections count.
        criterion: The gap to close.
        positive: The positive one of two classes, as for :func:`group_gaps`.
        seeds: How many times to train everything.
        epochs: Steps of a training, each on the whole graph. Twenty of them are validated.
        lr: Adam's learning rate.
        weight_decay: Adam's; by default, 3 over the number of training nodes.
        progress: Show progress bars.
    """
    check_at_least(1, seeds=seeds, epochs=epochs)
    check_choice(("statistical_parity", "equal_opportunity"), criterion=criterion)
    wanted, runs = _settings(methods), []
    for seed in range(seeds):
        graph = data if isinstance(data, Data) or not callable(data) else data(seed)
        train, judge = _judge(graph, sensitive, criterion, positive, seed)
        options: Any = {"epochs": epochs, "lr": lr, "weight_decay": weight_decay}
        with torch.random.fork_rng([]):
            cpu_graph, make = copy.copy(graph).cpu(), _maker(encoder, graph.num_features)
            trials = Trials(cpu_graph, train, judge, make, seed, fitter=Fitter(progress), **options)
            fitted = {"none": trials.plain} | {n: trials.run(n, s) for n, s in wanted.items()}
            best = trials.best_of({n: each for n, each in fitted.items() if each.equalizer is None})
            fitted |= {"auto": best, "mlp": trials.without_graph(), "constant": trials.constant()}
        runs.append(results_of(fitted, judge))
    return comparison_of(runs, criterion)


def _settings(methods: Any) -> dict[str, list[FairMethod] | None]:
    names = [methods] if isinstance(methods, str) else methods
    given = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
    for name, each in given.items():
        if each is None:
            check_choice(METHODS, method=name)
            continue
        given[name] = each = [each] if isinstance(each, Module) else list(each)
        if name in _RESERVED or not each or not all(isinstance(m, FairMethod) for m in each):
            raise InputError(f"methods[{name!r}] must be FairMethods, under a name of their own")
    return given


def _maker(encoder: Any, num_features: int) -> Callable[[], Module]:
    def reset_copy() -> Module:
        module = copy.deepcopy(encoder).cpu()
        for part in reversed(list(module.modules())):
            getattr(part, "reset_parameters", lambda: None)()
        return module

    if encoder is None:
        return lambda: SAGELayer(num_features)
    return reset_copy if isinstance(encoder, Module) else encoder


def _judge(
    data: Any, sensitive: str | Sequence[str], criterion: str, positive: Any, seed: int
) -> tuple[np.ndarray, Judge]:
    if not isinstance(data, Data):
        raise InputError(f"data must be a Data, got {type(data).__name__}")
    names = [sensitive] if isinstance(sensitive, str) else list(sensitive)
    for name in ("x", "y", *names):
        if name not in data:
            raise InputError(f"the graph has no node attribute {name!r}")
    if not data.x.isfinite().all():
        raise InputError("x holds NaN or infinity; fill in the missing values")
    labels, *groups = (as_groups(data[n], n, len(data.x), two_signs=True) for n in ("y", *names))
    labels = positive_last(labels, positive)
    for column, values in enumerate(data.x.cpu().numpy().T):
        if labels.is_recoded_in(values):
            raise InputError(f"column {column} of x is the label itself; take it out of x")

    found = [data[f"{name}_mask"].cpu().bool().numpy() for name in SPLITS if f"{name}_mask" in data]
    if len(found) not in (0, len(SPLITS)) or any(
        mask.shape != labels.codes.shape for mask in found
    ):
        raise InputError("give train_mask, val_mask and test_mask, each a vector, or none of them")
    train, val, test = found or random_masks(labels.codes, intersections(groups).codes, seed)
    check_masks(labels.codes, [train, val, test], labels.labels)
    attributes, val = dict(zip(names, groups, strict=True)), val & (labels.codes >= 0)
    return train, Judge(labels.codes, labels.labels, attributes, val, test, criterion)
