"""The audit's probes, and some from outside it. No training sees any of them."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from torch import Tensor

from torch_geometric_fair.audit.leakage.probing import Prober
from torch_geometric_fair.metadata.attributes import as_attributes


def forest():
    return RandomForestClassifier(100, min_samples_leaf=2, class_weight="balanced", random_state=0)


def class_aucs(model, x: np.ndarray, y: np.ndarray):
    """In three folds."""
    folds = []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(x, y):
        fitted = model.fit(x[train], y[train])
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
