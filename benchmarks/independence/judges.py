"""The audit's probes, and some from outside it. No training sees any of them."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.linalg import orthogonal_procrustes
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from torch import Tensor

from torch_geometric_fair.audit.leakage.probing import Prober
from torch_geometric_fair.metadata.attributes import as_attributes


class WideNetwork:
    """Two hidden layers of 512, with a hundred times the weights of the audit's."""

    def fit(self, x, y):
        torch.manual_seed(0)
        x, y, linear = torch.tensor(x).float(), torch.tensor(y), torch.nn.Linear
        layers = linear(x.size(1), 512), linear(512, 512), linear(512, int(y.max()) + 1)
        self.net = torch.nn.Sequential(
            layers[0], torch.nn.ReLU(), layers[1], torch.nn.ReLU(), layers[2]
        )
        optimizer = torch.optim.AdamW(self.net.parameters(), 1e-3)
        for rows in torch.randint(len(x), (300, 128)):
            optimizer.zero_grad()
            F.cross_entropy(self.net(x[rows]), y[rows], weight=1 / y.bincount()).backward()
            optimizer.step()
        return self

    def predict_proba(self, x):
        return self.net(torch.tensor(x).float()).softmax(dim=1).detach().numpy()


def forest():
    return RandomForestClassifier(100, min_samples_leaf=2, class_weight="balanced", random_state=0)


def class_aucs(model, x: np.ndarray, y: np.ndarray, trained_on: np.ndarray | None = None):
    """In three folds. ``trained_on`` holds other vectors of the same nodes, to learn from."""
    folds = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(x, y):
        fitted = model.fit((x if trained_on is None else trained_on)[train], y[train])
        scores = fitted.predict_proba(x[test])
        folds.append([roc_auc_score(y[test] == c, column) for c, column in enumerate(scores.T)])
    return np.mean(folds, axis=0)


def forest_r2(x: np.ndarray, y: np.ndarray) -> float:
    model = RandomForestRegressor(100, min_samples_leaf=5, max_features="sqrt", random_state=0)
    folds = KFold(3, shuffle=True, random_state=0).split(x)
    return np.mean([r2_score(y[b], model.fit(x[a], y[a]).predict(x[b])) for a, b in folds])


def leakage(z: Tensor, attributes: dict[str, np.ndarray], seed: int) -> dict[str, float]:
    """For each attribute, the strongest of the audit's probes and a random forest."""
    found = {}
    for name, y in attributes.items():
        study = Prober([], None, 0.05, 5000, seed).study(z, *as_attributes(y))
        scores = [probe.reading.value for probe in study.probes]
        if study.is_categorical:
            aucs = class_aucs(forest(), z.numpy(), y)
            found[name] = max(*scores, aucs.mean())
            found.setdefault("weakest", min(scores))
            if len(attributes) == 1:
                found["worst class"] = max(*aucs, *(each.auc.value for each in study.class_results))
        else:
            found[name] = max(*scores, forest_r2(z.numpy(), y))
    return {"strongest": found[next(iter(attributes))], **found}


def further_probes(z: Tensor, other_seed: Tensor, y: np.ndarray) -> dict[str, float]:
    x, other = (
        each.double().numpy() - each.double().numpy().mean(axis=0) for each in (z, other_seed)
    )
    aligned = other @ orthogonal_procrustes(other, x)[0]
    return {
        "wide network": class_aucs(WideNetwork(), scale(x), y).mean(),
        "5 neighbours": class_aucs(KNeighborsClassifier(5), x, y).mean(),
        "other seed": class_aucs(forest(), x, y, trained_on=aligned).mean(),
    }
