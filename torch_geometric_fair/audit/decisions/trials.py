"""Trains classifiers alike on one split, and keeps each one's best epoch."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch.nn import Module
from torch_geometric.data import Data
from torch_geometric.nn import MLP

from torch_geometric_fair.audit.decisions.scoring import Fitted, Judge, fairest, most_useful
from torch_geometric_fair.audit.decisions.tree_trials import TreeTrials
from torch_geometric_fair.lightning import (
    NIFTY,
    FairGB,
    FairGNN,
    FairMethod,
    GapPenalty,
    NodeClassifierDataModule,
    NodeClassifierModule,
)
from torch_geometric_fair.lightning.classification.methods.hidden_independence import (
    HiddenIndependence,
)
from torch_geometric_fair.lightning.core.fitter import Fitter
from torch_geometric_fair.metadata.groups import Groups, intersections
from torch_geometric_fair.nn import IndependencePenalty, ScoreEqualizer
from torch_geometric_fair.nn.fairness.classifier import CHANNELS, Classifier, neighbour_means
from torch_geometric_fair.utils.errors import DivergenceError, InputError
from torch_geometric_fair.utils.memory import return_freed_memory

_CHECKS = 20  # epochs of a training that are validated
_PRIOR = 3.0  # the weight decay, times the number of training nodes


def equalized(
    equalizer: ScoreEqualizer, probabilities: np.ndarray, attributes: dict[str, Groups]
) -> np.ndarray:
    """A group that was too small to fit, or is new, is mapped as people of unknown group are."""
    names = _names(attributes)
    scores = equalizer(probabilities[:, 1], np.where(np.isin(names, equalizer.groups), names, ""))
    return np.stack([1 - scores, scores], axis=1)


def _names(attributes: dict[str, Groups]) -> np.ndarray:
    """Each node's group in words, which mean the same in another table."""
    groups = intersections(list(attributes.values()))
    return np.array([*map(str, groups.labels), ""])[groups.codes]


class _Snapshots(pl.Callback):
    """Every so often the epoch, all nodes' probabilities, and the weights."""

    def __init__(self, data: Data, epochs: int, name: str) -> None:
        self._data, self._name = data, name
        self._epochs = set(np.ceil(np.linspace(0, epochs, _CHECKS + 1)).astype(int))
        self.taken: list[Any] = []

    @torch.no_grad()
    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.current_epoch + 1 not in self._epochs:
            return
        logits = module.model.eval()(copy.copy(self._data).to(module.device))
        probabilities = logits.cpu().double().softmax(dim=1)
        module.model.train()
        if not probabilities.isfinite().all():
            raise DivergenceError(f"{self._name} gives NaN; scale the features, or lower the rate")
        weights = {k: v.to("cpu", copy=True) for k, v in module.model.state_dict().items()}
        self.taken.append((trainer.current_epoch + 1, probabilities, weights))
        return_freed_memory()

    def state_dict(self) -> dict[str, Any]:
        return {"taken": self.taken}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.taken = list(state["taken"])


class Trials:
    """Training sees no label outside the training nodes, and no attribute of a test node."""

    def __init__(
        self,
        data: Data,
        train: np.ndarray,
        judge: Judge,
        encoder: Callable[[], Module],
        seed: int,
        *,
        epochs: int,
        lr: float,
        weight_decay: float | None,
        fitter: Fitter,
    ) -> None:
        self.judge, self._encoder, self._seed = judge, encoder, seed
        self._epochs, self._lr, self._fitter = epochs, lr, fitter
        self._train = train & (judge.y >= 0)
        self._decay = _PRIOR / self._train.sum() if weight_decay is None else weight_decay
        groups = intersections(list(judge.attributes.values()))
        groups = replace(groups, codes=np.where(judge.test, -1, groups.codes))
        self._groups = groups.without(groups.is_tiny).codes
        if self._groups.max() < 1:
            raise InputError(
                "outside the test, there must be two known groups of ten people or more"
            )
        self._data = data = copy.copy(data)
        data.y, data.train_mask = map(torch.from_numpy, (np.where(train, judge.y, -1), train))
        data.compared_groups, data.val_mask = torch.from_numpy(self._groups), None
        self.plain = most_useful(self._train_one(encoder, None, "none"))

    def settings_of(self, name: str) -> list[FairMethod]:
        """A method that is known by name, in the settings that validation chooses among."""
        criterion: Any = self.judge.criterion
        makers: dict[str, Callable[[], list[FairMethod]]] = {
            "penalty": lambda: [GapPenalty(criterion, weight) for weight in (0.5, 2.0)],
            "fairgnn": lambda: [FairGNN(num_groups=int(self._groups.max()) + 1)],
            "nifty": lambda: [NIFTY()],
            "fairgb": lambda: [FairGB()],
            "independence": lambda: [HiddenIndependence(IndependencePenalty(self._groups))],
        }
        torch.manual_seed(self._seed)
        return makers[name]()

    def run(self, name: str, settings: Sequence[FairMethod] | None = None) -> Fitted:
        if settings is None and name in ("none", "equalize"):
            return self.plain if name == "none" else self._equalized()
        if settings is None and name == "trees":
            return self.choose([self.choose([*each.fair()]) for each in self.trees])
        methods = self.settings_of(name) if settings is None else copy.deepcopy(settings)
        return self.choose([self.choose(self._train_one(self._encoder, m, name)) for m in methods])

    @cached_property
    def trees(self) -> list[TreeTrials]:
        """On the features alone, and then with the neighbours' means too."""
        x, edges = self._data.x.float(), self._data.edge_index
        inputs = {"table": x}
        if edges is not None and edges.numel():
            inputs["table and neighbours"] = torch.cat([x, neighbour_means(x, edges)], dim=1)
        shared = self._train, self._groups, self.judge, self._seed
        return [TreeTrials(each.numpy(), *shared, name) for name, each in inputs.items()]

    def choose(self, options: Sequence[Fitted]) -> Fitted:
        return fairest(options, self.plain.validation.utility)

    def best_of(self, methods: dict[str, Fitted]) -> Fitted:
        """A network is the best of many epochs, and has trained on the groups by which its gap is
        validated. Both flatter it, so it must beat the trees by more than the noise."""
        best, trees = self.choose([*methods.values()]), methods.get("trees")
        if trees is None:
            return best
        utility = trees.validation.utility + trees.validation.error
        favoured = replace(trees, validation=replace(trees.validation, utility=utility))
        return trees if self.choose([best, favoured]) is favoured else best

    def without_graph(self) -> Fitted:
        width = self._data.num_features
        return most_useful(self._train_one(lambda: MLP([width, CHANNELS]), None, "MLP"))

    def constant(self) -> Fitted:
        probabilities = np.zeros((len(self._train), len(self.judge.classes)))
        probabilities[:, np.bincount(self.judge.y[self.judge.val]).argmax()] = 1
        return Fitted(self.judge.validate(probabilities), probabilities)

    def _equalized(self) -> Fitted:
        judge: Any = self.judge
        if len(judge.classes) != 2:
            raise InputError(f"the equaliser needs two classes, and there are {len(judge.classes)}")
        # Parity is over everyone. Among positives, training nodes' scores would be too sure.
        rows = (self._groups >= 0) & (judge.val | (judge.criterion == "statistical_parity"))
        scores, names = self.plain.probabilities[rows, 1], _names(judge.attributes)[rows]
        labels = judge.y[rows] if judge.criterion == "equal_opportunity" else None
        equalizer = ScoreEqualizer(judge.criterion).fit(scores, names, labels, positive=1)
        probabilities = equalized(equalizer, self.plain.probabilities, judge.attributes)
        checked = replace(self.plain, validation=judge.validate(probabilities))
        return replace(checked, probabilities=probabilities, equalizer=equalizer)

    def _train_one(
        self, encoder: Callable[[], Module], method: FairMethod | None, name: str
    ) -> list[Fitted]:
        torch.manual_seed(self._seed)
        model = Classifier(encoder(), len(self.judge.classes))
        module = NodeClassifierModule(
            model,
            "compared_groups",
            lr=self._lr,
            weight_decay=float(self._decay),
            encoder=None if method is None else model.encoder,
            method=method,
            balanced=True,
        )
        feed, label = NodeClassifierDataModule(self._data), f"Training: {name}"
        snapshots = _Snapshots(self._data, self._epochs, name)
        self._fitter.fit(module, feed, self._epochs, label, [snapshots], limit_val_batches=0)
        setting = "" if method is None else method.extra_repr()
        return [
            Fitted(self.judge.validate(each.numpy()), each.numpy(), setting, epoch, weights)
            for epoch, each, weights in snapshots.taken
        ]
