"""A fitted model's probabilities, decisions and reasons for some people."""

import numpy as np
import polars as pl
import torch

from torch_geometric_fair.audit.decisions.scoring import decisions
from torch_geometric_fair.audit.decisions.trials import equalized
from torch_geometric_fair.inputs.people import People
from torch_geometric_fair.nn.fairness.classifier import neighbour_means
from torch_geometric_fair.pipelines.classification.model import (
    USUAL,
    DecisionModel,
    probabilities_of,
)
from torch_geometric_fair.pipelines.classification.reasons import (
    NEIGHBOURS,
    reason_columns,
    shapley_values,
)
from torch_geometric_fair.settings.classify import ClassifySettings


class Deciding:
    """``columns`` has a matrix for each feature, with a row for each of the people."""

    def __init__(self, people: People, columns: dict[str, np.ndarray]) -> None:
        self._people, self._columns = people, columns
        self.x, edges = np.hstack(list(columns.values())), people.edge_index
        self.nearby = neighbour_means(torch.from_numpy(self.x), edges).numpy()
        self._is_alone = (edges[1].bincount(minlength=len(self.x)) == 0).numpy()

    def probabilities(self, model: DecisionModel) -> np.ndarray:
        return self._scored(model, self.x, self.nearby)

    def table(
        self,
        model: DecisionModel,
        probabilities: np.ndarray,
        splits: np.ndarray,
        settings: ClassifySettings,
    ) -> pl.DataFrame:
        decided, names = decisions(probabilities), pl.Series(model.classes)
        # As a number, a decision of -1 is no formula, and needs no apostrophe.
        for kind in (pl.Int64, pl.Float64):
            numbers = names.cast(kind, strict=False)
            names = numbers if numbers.cast(pl.String).to_list() == model.classes else names
        score = probabilities[:, 1] if len(names) == 2 else probabilities.max(axis=1)
        columns = {"id": self._people.ids, "score": score, "decision": names.gather(decided)}
        reasons = self._reasons(model, decided, settings) if settings.explain else []
        return pl.DataFrame(columns | {"split": splits}).with_columns(reasons)

    def _scored(self, model: DecisionModel, x: np.ndarray, nearby: np.ndarray) -> np.ndarray:
        found = probabilities_of(model, x, nearby, self._is_alone)
        return equalized(model.equalizer, found, self._people.groups) if model.equalizer else found

    def _reasons(
        self, model: DecisionModel, decided: np.ndarray, settings: ClassifySettings
    ) -> list[pl.Series]:
        def score(both: np.ndarray) -> np.ndarray:
            return self._scored(model, *map(np.ascontiguousarray, np.hsplit(both, 2)))

        usual = model.weights.get(USUAL, torch.zeros(self.x.shape[1])).numpy()
        columns = self._columns | {NEIGHBOURS: self.nearby}
        values = shapley_values(score, columns, np.tile(usual, 2), decided, settings.seed)
        return reason_columns(values, [*columns], settings.explain)
