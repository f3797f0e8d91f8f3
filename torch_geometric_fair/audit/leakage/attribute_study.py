"""What the probes could read of one attribute, and what follows from it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from torch_geometric_fair.audit.leakage import sample_size
from torch_geometric_fair.metadata.groups import FEWEST_SHOWN
from torch_geometric_fair.metrics.degree_trend import Trend
from torch_geometric_fair.metrics.intervals import Estimate
from torch_geometric_fair.metrics.probes.chance import R2Chance, class_chances
from torch_geometric_fair.metrics.probes.targets import FOLDS, ProbeScore

Finding = Literal["leaks", "cannot tell", "not found"]

# "Not found" needs so many rows that luck stays under these scores.
NEGLIGIBLE_AUC = 0.6
NEGLIGIBLE_R2 = 0.05
# One class has fewer rows than the whole. Its luck may reach this much further, and no more.
CLASS_ALLOWANCE = 0.1
_ROUNDING_VARIANCE = 1e-10
_MOST_NAMED = 10
_FEW = 0.05  # of the people


@dataclass(frozen=True)
class ClassResult:
    """One class against the rest, by the probe that reads it best, if need be in reverse."""

    attribute: str
    name: str
    rows: int
    auc: Estimate
    luck: float
    probe: str

    @property
    def beats_chance(self) -> bool:
        return self.auc.low > 0.5

    def severity(self) -> tuple[bool, float]:
        """A small class's lucky score never comes before a large one's real leak."""
        return self.beats_chance, self.auc.value if self.beats_chance else self.auc.low


@dataclass
class AttributeStudy:
    name: str
    kind: str
    known_rows: int
    explained_variance: float
    max_rows: int
    false_alarm_rate: float  # of one probe on one view, in both directions
    classes: dict[str, int] = field(default_factory=dict)
    unprobed_classes: list[str] = field(default_factory=list)
    probed_rows: int = 0
    majority_accuracy: float | None = None
    probes: list[ProbeScore] = field(default_factory=list)
    luck: float | None = None  # the score over which a probe beats chance
    class_luck: dict[str, float] = field(default_factory=dict)  # for three or more classes
    linear_leakage: float | None = None
    is_ranked: bool = False  # a number with far values
    by_degree: Trend | None = None  # of the strongest probe
    given: list[str] = field(default_factory=list)
    comparable_share: float = 1.0  # of the rows' information, once these columns are held equal
    given_alone: Estimate | None = None
    without_given: Estimate | None = None

    @property
    def is_categorical(self) -> bool:
        return self.kind == "categorical"

    @property
    def has_many_classes(self) -> bool:
        return bool(self.class_luck)

    @property
    def chance(self) -> float:
        return 0.5 if self.is_categorical else 0.0

    @property
    def unit(self) -> str:
        return "AUC" if self.is_categorical else "R²"

    @property
    def negligible(self) -> float:
        return NEGLIGIBLE_AUC if self.is_categorical else NEGLIGIBLE_R2

    @property
    def is_linearly_erased(self) -> bool:
        # A direction can hold the attribute and still be too thin to show in the variance.
        is_unread = bool(self.probes) and self.probes[0].headline.low <= self.chance
        return is_unread and self.explained_variance < _ROUNDING_VARIANCE

    @property
    def strongest(self) -> ProbeScore | None:
        return max(self.probes, key=lambda score: score.reading.value, default=None)

    @property
    def below_chance(self) -> list[ProbeScore]:
        return [score for score in self.probes if score.is_reversed]

    @property
    def shown_classes(self) -> dict[str, int]:
        return {name: size for name, size in self.classes.items() if size >= FEWEST_SHOWN}

    @property
    def named_unprobed(self) -> list[str]:
        """None if they are many, as those of a column of names or birthdays would be."""
        return self.unprobed_classes if len(self.unprobed_classes) <= _MOST_NAMED else []

    @property
    def class_results(self) -> list[ClassResult]:
        """The worst comes first. Of two classes, which score alike, only the smaller is listed."""
        if not self.is_categorical or self.luck is None:
            return []
        probed = (name for name in self.classes if name not in self.unprobed_classes)
        lucks = self.class_luck or {min(probed, key=self.classes.__getitem__): self.luck}
        results = []
        for name, luck in lucks.items():
            aucs = {
                s.probe: s.class_aucs[name].folded(0.5) if s.class_aucs else s.reading
                for s in self.probes
            }
            probe, auc = max(aucs.items(), key=lambda item: item[1].value)
            results.append(ClassResult(self.name, name, self.classes[name], auc, luck, probe))
        return sorted(results, key=ClassResult.severity, reverse=True)

    @property
    def worst_class(self) -> ClassResult | None:
        return next(iter(self.class_results), None)

    @property
    def finding(self) -> Finding:
        if any(score.beats_chance for score in self.probes):
            return "leaks"
        is_sharp = self.luck is not None and self.luck <= self.negligible
        return "not found" if is_sharp and self.covers_classes(NEGLIGIBLE_AUC) else "cannot tell"

    @property
    def few_unchecked(self) -> int:
        """The people of classes too small to check, if they are few and all that is in doubt."""
        if self.finding != "cannot tell" or self.luck is None or self.luck > self.negligible:
            return 0
        count = sum(self.classes[name] for name in self._too_small(NEGLIGIBLE_AUC))
        return count if count <= _FEW * self.known_rows else 0

    @property
    def rows_needed(self) -> int | None:
        """For a finding other than "cannot tell"."""
        return self.rows_for(self.negligible)[0] if self.finding == "cannot tell" else None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            "classes": self.shown_classes,
            "unprobed_classes": self.named_unprobed,
            "chance": self.chance,
            "finding": self.finding,
            "worst_class": self.worst_class and asdict(self.worst_class),
            "rows_needed": self.rows_needed,
        }

    def covers_classes(self, limit: float) -> bool:
        """Whether every class has the rows to show a leak a little over ``limit``."""
        return not self._too_small(limit)

    def _too_small(self, limit: float) -> list[str]:
        blunt = [name for name, luck in self.class_luck.items() if luck > limit + CLASS_ALLOWANCE]
        return self.unprobed_classes + blunt

    def rows_for(self, limit: float) -> tuple[int | None, int | None]:
        """The known rows, in today's proportions, and the ``max_rows`` that keep luck in bounds."""
        sizes = np.array(list(self.classes.values()) if self.is_categorical else [self.known_rows])
        too_few_kinds = self.is_categorical and len(sizes) < 2
        if not self.known_rows or too_few_kinds or len(sizes) > sample_size.MAX_PROBED_CLASSES:
            return None, None

        def suffice(rows: int, max_rows: int) -> bool:
            grown = sizes * rows // self.known_rows
            return self._suffice(grown.clip(max=sample_size.rows_per_class(grown, max_rows)), limit)

        rows = sample_size.fewest_rows(lambda rows: suffice(rows, rows), self.known_rows)
        if rows is None:
            return None, None
        return rows, sample_size.fewest_rows(lambda most: suffice(rows, most), self.max_rows)

    def _suffice(self, sizes: np.ndarray, limit: float) -> bool:
        if sizes.min() < FEWEST_SHOWN or sizes.sum() < sample_size.FEWEST_ROWS:
            return False
        if not self.is_categorical:
            free_rows = (sizes.sum() - FOLDS) * self.comparable_share
            return R2Chance(free_rows, self.false_alarm_rate).level <= limit
        information = sample_size.information(sizes) * self.comparable_share
        overall, each = class_chances(information, sizes, self.false_alarm_rate)
        return overall.level <= limit and all(c.level <= limit + CLASS_ALLOWANCE for c in each)
