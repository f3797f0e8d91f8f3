"""Samples the nodes, and runs every probe on one attribute."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from torch_geometric_fair.audit.leakage import sample_size
from torch_geometric_fair.audit.leakage.attribute_study import AttributeStudy
from torch_geometric_fair.audit.leakage.given import strata_and_features
from torch_geometric_fair.audit.leakage.panel import TESTS, Panel
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics.degree_trend import accuracy_by_degree
from torch_geometric_fair.metrics.intervals import Estimate
from torch_geometric_fair.metrics.leakage import adjusted_r2, coarse, explained_variance
from torch_geometric_fair.metrics.probes.cross_validation import one_blas_thread
from torch_geometric_fair.metrics.probes.targets import NumberTarget, far_values
from torch_geometric_fair.metrics.probes.views import whitened_view


@dataclass(frozen=True)
class Prober:
    given: list[Attribute]
    degrees: np.ndarray | None
    false_alarm_rate: float  # of all probes on one attribute
    max_rows: int
    seed: int
    is_brief: bool = False

    @property
    def _rate_of_one(self) -> float:
        return self.false_alarm_rate / TESTS

    def study(self, embeddings: Tensor, attribute: Attribute) -> AttributeStudy:
        generator = np.random.default_rng(self.seed)
        known = generator.permutation(np.flatnonzero(attribute.known.numpy()))
        study = AttributeStudy(
            attribute.name,
            "categorical" if attribute.categorical else "continuous",
            len(known),
            coarse(explained_variance(embeddings, attribute)) if len(known) else 0.0,
            int(self.max_rows),
            self._rate_of_one,
            given=list(dict.fromkeys(column.name for column in self.given)),
        )
        rows = known[: self.max_rows]
        if attribute.categorical:
            rows = self._sample_classes(study, attribute, known)
        y = attribute.values.numpy()[rows]
        if len(rows) >= sample_size.FEWEST_ROWS and y.min() != y.max():
            further = known[~np.isin(known, rows)]
            if attribute.categorical:
                further = further[np.isin(attribute.values.numpy()[further], y)]
            with one_blas_thread():
                self._probe(study, embeddings, attribute, np.append(rows, further), len(rows))
        return study

    def _sample_classes(
        self, study: AttributeStudy, attribute: Attribute, known: np.ndarray
    ) -> np.ndarray:
        values = attribute.values.numpy()[known]
        classes, sizes = np.unique(values, return_counts=True)
        largest = np.argsort(-sizes, kind="stable")[: sample_size.MAX_PROBED_CLASSES]
        probed = np.sort(largest[sizes[largest] >= FEWEST_SHOWN])
        study.classes = {attribute.label(c): int(n) for c, n in zip(classes, sizes, strict=True)}
        study.unprobed_classes = [attribute.label(c) for c in np.delete(classes, probed)]
        limit = sample_size.rows_per_class(sizes[probed], self.max_rows)
        chosen = [known[:0], *(known[values == c][:limit] for c in classes[probed])]
        # In order of class, ties between equal vectors would go to the first class.
        return np.random.default_rng(self.seed).permutation(np.concatenate(chosen))

    def _probe(
        self,
        study: AttributeStudy,
        embeddings: Tensor,
        attribute: Attribute,
        rows: np.ndarray,
        sampled: int,
    ) -> None:
        x = embeddings[rows].to(torch.promote_types(embeddings.dtype, torch.float32)).numpy()
        y, labels = attribute.values.numpy()[rows], None
        if attribute.categorical:
            values, y = np.unique(y, return_inverse=True)
            labels = [attribute.label(value) for value in values]
        plain = Panel(y, labels, sampled, self._rate_of_one, self.seed, np.zeros(len(y), int))
        panel = plain
        if self.given:
            strata, features = strata_and_features(self.given, rows, sampled)
            study.without_given, study.given_alone = (_best(plain, each) for each in (x, features))
            panel = replace(plain, strata=strata, features=[features])
        target, readings = panel.target(), panel.read(x, self.is_brief)
        study.probes = [each.score for each in readings]
        study.probed_rows, study.luck = sampled, target.chance.level
        if self.given:
            study.comparable_share = float(np.min(target.information / plain.target().information))
        else:
            r2 = adjusted_r2(whitened_view(x[:sampled], plain.strata[:sampled]), target.columns)
            study.linear_leakage = 0.0 if study.is_linearly_erased else r2 and coarse(r2)
        if isinstance(target, NumberTarget):
            study.is_ranked = bool(far_values(y[:sampled]).any())
            return

        study.majority_accuracy = float(target.sizes.max() / sampled)
        study.class_luck = {target.labels[n]: c.level for n, c in enumerate(target.class_chances)}
        if self.degrees is not None:
            best = max(readings, key=lambda each: each.score.reading.value)
            correct = target.correct(-best.guesses if best.score.is_reversed else best.guesses)
            study.by_degree = accuracy_by_degree(correct, target.y, self.degrees[rows[:sampled]])


def _best(panel: Panel, x: np.ndarray) -> Estimate:
    x = x if x.size else np.zeros((len(panel.y), 1))
    return max((each.score.reading for each in panel.read(x)), key=lambda score: score.value)
