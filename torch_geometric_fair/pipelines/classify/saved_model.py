"""``classify``'s model file: the GNN, how its features are made, and perhaps an equaliser.

The equaliser is private: it lists each group's scores, by which a person's group can be looked up.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from torch_geometric_fair.io.storage.weights import missing_private_file, open_weights, save_weights
from torch_geometric_fair.metadata.features import Feature
from torch_geometric_fair.nn import ScoreEqualizer
from torch_geometric_fair.nn.fairness.classifier import Classifier, SAGELayer
from torch_geometric_fair.utils.errors import InputError

_FORMAT, _EQUALIZER = 2, "equalizer."


@dataclass(frozen=True)
class SavedModel:
    method: str
    classes: list[str]
    features: list[Feature]  # none if it learned from the graph's structure alone
    weights: dict[str, Tensor]
    equalizer: ScoreEqualizer | None

    def probabilities(self, data: Data) -> np.ndarray:
        with torch.no_grad():
            return self._network(data.num_features)(data).double().softmax(dim=1).numpy()

    def save(self, path: Path) -> None:
        private = self.equalizer.state_dict(prefix=_EQUALIZER) if self.equalizer else {}
        features = [asdict(each) for each in self.features]
        settings = {"method": self.method, "classes": self.classes, "features": features}
        save_weights(path, "classifier", _FORMAT, self.weights, settings, private)

    @classmethod
    def load(cls, path: Path) -> "SavedModel":
        with open_weights(path, "classifier", _FORMAT) as (tensors, settings):
            keys = [key for key in tensors if key.startswith(_EQUALIZER)]
            equalizer = ScoreEqualizer() if keys else None
            if equalizer:
                equalizer.load_state_dict(
                    {k.removeprefix(_EQUALIZER): tensors.pop(k) for k in keys}
                )
            features = [Feature(**each) for each in settings["features"]]
            classes = list(map(str, settings["classes"]))
            model = cls(str(settings["method"]), classes, features, tensors, equalizer)
            if features:
                model._network(
                    sum(len(f.words) if f.words else 1 + f.marks_missing for f in features)
                )
        if missing := missing_private_file(path):
            raise InputError(f"{path} cannot decide without its equaliser, which is in {missing}")
        if not features:
            raise InputError(f"{path} learned from one graph's structure alone; train it anew")
        return model

    def _network(self, num_features: int) -> Classifier:
        network = Classifier(SAGELayer(num_features), len(self.classes))
        network.load_state_dict(self.weights)
        return network.eval()
