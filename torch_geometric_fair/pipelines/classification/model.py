"""``classify``'s model file: a GNN or trees, how its features are made, and perhaps an equaliser.

The equaliser is private: it lists each group's scores, by which a person's group can be looked up.
"""

from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.io.storage.weights import missing_private_file, open_weights, save_weights
from torch_geometric_fair.metadata.features import Feature
from torch_geometric_fair.metadata.groups import Grouping
from torch_geometric_fair.nn import ScoreEqualizer
from torch_geometric_fair.nn.fairness.classifier import Classifier, SAGELayer
from torch_geometric_fair.nn.fairness.tree_classifier import tree_probabilities
from torch_geometric_fair.utils.errors import InputError

_FORMAT, _EQUALIZER, ALONE = 4, "equalizer.", "alone."
USUAL = "usual"  # the mean inputs, which reasons are measured from


@dataclass(frozen=True, repr=False)
class DecisionModel:
    """The model of ``classify``. To decide for other people, give it to that job as ``from_``.

    Args:
        method: The method that was chosen.
        classes: The labels. Of two, the second is the positive one.
        features: How its columns become inputs. It has none if it learned from the graph alone.
        weights: Those of its GNN or its trees, and of the trees for people without an edge.
        equalizer: For the method ``equalize``.
        groupings: The classes or the cut of each sensitive attribute.
    """

    method: str
    classes: list[str]
    features: list[Feature]
    weights: dict[str, Tensor]
    equalizer: ScoreEqualizer | None
    groupings: list[Grouping] = field(default_factory=list)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a safetensors file. An equaliser goes in a private one beside it.

        Args:
            path: The file to write.
        """
        private = self.equalizer.state_dict(prefix=_EQUALIZER) if self.equalizer else {}
        features = [asdict(each) for each in self.features]
        settings: dict[str, Any] = {
            "method": self.method,
            "classes": self.classes,
            "features": features,
        }
        settings["groupings"] = list(map(asdict, self.groupings))
        save_weights(path, "classifier", _FORMAT, self.weights, settings, private)

    def __repr__(self) -> str:
        return f"DecisionModel({self.method!r}, {len(self.features)} features, {self.classes})"


def restored(path: Path, kind: str) -> DecisionModel:
    with open_weights(path, kind, _FORMAT) as (tensors, settings):
        keys = [key for key in tensors if key.startswith(_EQUALIZER)]
        equalizer = ScoreEqualizer() if keys else None
        if equalizer:
            equalizer.load_state_dict({k.removeprefix(_EQUALIZER): tensors.pop(k) for k in keys})
        features = [Feature(**each) for each in settings["features"]]
        classes = list(map(str, settings["classes"]))
        groupings = [Grouping(**each) for each in settings.get("groupings", [])]
        model = DecisionModel(
            str(settings["method"]), classes, features, tensors, equalizer, groupings
        )
        if features:
            width = sum(len(f.words) if f.words else 1 + f.marks_missing for f in features)
            x = np.zeros((2, width), np.float32)
            probabilities_of(model, x, x, np.array([True, False]))
    if missing := missing_private_file(path):
        raise InputError(f"{path} cannot decide without its equaliser, which is in {missing}")
    return model


def probabilities_of(
    model: DecisionModel, x: np.ndarray, nearby: np.ndarray, is_alone: np.ndarray
) -> np.ndarray:
    """Before any equaliser. ``nearby`` has the means of each person's neighbours."""
    own = {k: v for k, v in model.weights.items() if not k.startswith((ALONE, USUAL))}
    alone = {k.removeprefix(ALONE): v for k, v in model.weights.items() if k.startswith(ALONE)}
    if "label.bias" in own:
        found = tree_probabilities(own, np.hstack([x, nearby]))
    else:
        with torch.no_grad(), torch.random.fork_rng([]):
            network = Classifier(layer := SAGELayer(x.shape[1]), len(model.classes)).eval()
            network.load_state_dict(own)
            hidden = layer.combined(torch.from_numpy(x), torch.from_numpy(nearby))
            found = network.logits(hidden).double().softmax(dim=1).numpy()
    if alone and is_alone.any():
        found[is_alone] = tree_probabilities(alone, x[is_alone])
    if found.shape[1] != len(model.classes):
        raise InputError("its weights do not fit its classes")
    return found
