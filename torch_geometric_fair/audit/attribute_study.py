"""What the probes can read of one attribute."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from torch import Tensor

from torch_geometric_fair.metrics.degree_trend import Trend, accuracy_by_degree
from torch_geometric_fair.metrics.leakage import explained_variance
from torch_geometric_fair.metrics.probes import (
    FOLDS,
    PROBES,
    ProbeScore,
    probe_classes,
    probe_number,
)
from torch_geometric_fair.utils.attributes import Attribute

Finding = Literal["leaks", "cannot tell", "not found"]

# "Not found" needs intervals that rule out scores from here up, or are narrow enough to show them.
NEGLIGIBLE_AUC = 0.6
NEGLIGIBLE_R2 = 0.05
_ROUNDING_VARIANCE = 1e-10
_MIN_ROWS = 20
_MAX_PROBED_CLASSES = 30


@dataclass
class AttributeStudy:
    name: str
    kind: str
    known_rows: int
    explained_variance: float
    classes: dict[str, int] = field(default_factory=dict)
    unprobed_classes: list[str] = field(default_factory=list)
    probed_rows: int = 0
    majority_accuracy: float | None = None
    probes: list[ProbeScore] = field(default_factory=list)
    by_degree: Trend | None = None  # of the strongest probe
    shuffled_and_erased_auc: float | None = None  # given where a probe is below chance

    @property
    def is_categorical(self) -> bool:
        return self.kind == "categorical"

    @property
    def chance(self) -> float:
        return 0.5 if self.is_categorical else 0.0

    @property
    def is_linearly_erased(self) -> bool:
        return len(self.probes) > 0 and self.explained_variance < _ROUNDING_VARIANCE

    @property
    def strongest(self) -> ProbeScore | None:
        return max(self.probes, key=lambda score: score.headline.value, default=None)

    @property
    def below_chance(self) -> list[ProbeScore]:
        return [score for score in self.probes if score.auc and score.auc.high < 0.5]

    @property
    def finding(self) -> Finding:
        if any(score.beats_chance for score in self.probes):
            return "leaks"
        negligible = NEGLIGIBLE_AUC if self.is_categorical else NEGLIGIBLE_R2
        narrow = (negligible - self.chance) / 2
        scores = [score.headline for score in self.probes]
        ruled_out = all(s.high < negligible or s.high - s.value < narrow for s in scores)
        is_complete = self.probes and not self.unprobed_classes
        return "not found" if ruled_out and is_complete else "cannot tell"

    def passes(self, max_auc: float) -> bool:
        if self.strongest is None or self.finding == "cannot tell" or self.unprobed_classes:
            return False
        if not self.is_categorical:
            return self.finding == "not found"
        return self.strongest.headline.value <= max_auc


def study_attribute(
    embeddings: Tensor,
    attribute: Attribute,
    degrees: np.ndarray | None,
    *,
    false_alarm_rate: float,
    max_rows: int,
    seed: int,
    on_probe: Callable[[], object],
) -> AttributeStudy:
    values, generator = attribute.values.numpy(), np.random.default_rng(seed)
    known = generator.permutation(np.flatnonzero(attribute.known.numpy()))
    study = AttributeStudy(
        attribute.name,
        "categorical" if attribute.categorical else "continuous",
        len(known),
        explained_variance(embeddings, attribute) if len(known) else 0.0,
    )
    rows = known[:max_rows]
    if attribute.categorical:
        rows = _sample_classes(study, attribute, known, max_rows)
    y = values[rows]
    if len(rows) < _MIN_ROWS or y.min() == y.max():
        return study

    x, rate = embeddings[rows].double().numpy(), false_alarm_rate / len(PROBES)
    study.probed_rows = len(rows)
    if not attribute.categorical:
        for probe in PROBES:
            study.probes.append(probe_number(probe, x, y, rate, seed))
            on_probe()
        return study

    values, y = np.unique(y, return_inverse=True)
    study.majority_accuracy = float(np.bincount(y).max() / len(y))
    labels, correct = [attribute.label(value) for value in values], {}
    for probe in PROBES:
        score, correct[probe] = probe_classes(probe, x, y, labels, rate, seed)
        study.probes.append(score)
        on_probe()
    if degrees is not None and study.strongest:
        study.by_degree = accuracy_by_degree(correct[study.strongest.probe], y, degrees[rows])
    if study.below_chance:
        shuffled = generator.permutation(y)
        means = np.stack([x[shuffled == number].mean(axis=0) for number in range(len(values))])
        score, _ = probe_classes("linear", x - means[shuffled], shuffled, labels, rate, seed)
        study.shuffled_and_erased_auc = score.headline.value
    return study


def _sample_classes(
    study: AttributeStudy, attribute: Attribute, known: np.ndarray, max_rows: int
) -> np.ndarray:
    """Small classes are kept whole, and large ones are cut to one size that fits ``max_rows``."""
    values = attribute.values.numpy()[known]
    classes, sizes = np.unique(values, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_PROBED_CLASSES]
    probed = np.sort(largest[sizes[largest] >= FOLDS])
    study.classes = {attribute.label(c): int(size) for c, size in zip(classes, sizes, strict=True)}
    study.unprobed_classes = [attribute.label(c) for c in np.delete(classes, probed)]

    limits = np.arange(FOLDS, min(max_rows, len(known)) + 1)
    fitting = limits[np.minimum.outer(limits, sizes[probed]).sum(axis=1) <= max_rows]
    limit = fitting.max(initial=FOLDS)
    return np.concatenate([known[:0], *(known[values == c][:limit] for c in classes[probed])])
