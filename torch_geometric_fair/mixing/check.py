"""The removal's own probes. They steer it, so the audit, which judges it, has others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from torch_geometric_fair.kernels.core.threads import thread_map
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.metrics.neighbours import nearest
from torch_geometric_fair.mixing import geometry
from torch_geometric_fair.mixing.channel_pairs import scores_of_best_pair, telling_pairs
from torch_geometric_fair.mixing.classes import classes_of

_SCORED_ROWS, _MOST_CLASSES, _FEWEST_MEMBERS, _FOLDS = 6000, 30, 10, 6
_SPREADS, _MARGINS, _BINS = (0.016, 0.03), (0.035, 0.01), 24
_PAIRS, _FEWEST_SCORED = 10**9, 1500
_NEIGHBOURS, _FEATURES, _TREES, _MOST_AXES = (1, 3, 10, 30), 600, 40, 256
_NEARLY_CLEAN, _CUBIC_RIDGE = 0.6, 0.3
_FEW_ROWS, _DEEP_TREES, _SPLIT_CHOICES = 3000, 120, 16
_LEAD = {"cubic": 0.025}  # it is as strong as a reader's probes, and so needs little margin


@dataclass(frozen=True)
class Findings:
    """Each probe's AUC for each class, less 0.5, and how far that varies by chance."""

    offsets: dict[str, np.ndarray]
    spreads: np.ndarray

    def excess(self, limit: float, probe: str = "") -> float:
        """Positive if a probe with this prefix reads a class beyond both the limit and chance."""
        return float(self._excesses(limit, probe).max(initial=-1))

    def total_excess(self, limit: float) -> float:
        return float(self._excesses(limit, "").clip(min=0).sum())

    def above_chance(self) -> "Findings":
        return Findings({name: x.clip(min=0) for name, x in self.offsets.items()}, self.spreads)

    def with_doubt(self, factor: float) -> "Findings":
        return Findings(self.offsets, factor * self.spreads)

    @property
    def _by_chance(self) -> np.ndarray:
        return np.sqrt(2 * np.log(8 * max(len(self.spreads), 1))) * self.spreads

    @property
    def resolution(self) -> float:
        """The AUC under which even the largest class could be read unnoticed."""
        return 0.5 + float(self._by_chance.min(initial=0.5))

    def _excesses(self, limit: float, probe: str) -> np.ndarray:
        return np.array(
            [
                np.abs(each) - np.maximum(limit - 0.5 + _LEAD.get(name, 0), self._by_chance)
                for name, each in self.offsets.items()
                if name.startswith(probe)
            ]
        )

    def shows_at_most(self, limit: float) -> bool:
        """With a margin, since a reader's probes may be stronger. On few rows, the luck of so
        many probes is most of that margin already."""
        if not self.offsets:
            return False
        return self.excess(limit - np.interp(self.spreads.min(), _SPREADS, _MARGINS)) <= 0

    @property
    def strongest(self) -> float:
        """The AUC that is furthest beyond chance, or 0.5 if nothing could be probed."""
        if not self.offsets:
            return 0.5
        highest = np.abs(list(self.offsets.values())).max(axis=0)
        return min(0.5 + float(highest[(highest - 2 * self.spreads).argmax()]), 1.0)


class Check:
    """The same rows, in random order, for any number of versions of their vectors."""

    def __init__(
        self, attributes: list[Attribute], generator: np.random.Generator, is_rough: bool = False
    ) -> None:
        self._generator, columns = generator, []
        for classes in (classes_of(each, bins=3) for each in attributes):
            sizes = np.bincount(classes[classes >= 0])
            largest = np.argsort(-sizes)[: 1 if len(sizes) == 2 else _MOST_CLASSES]
            for number in largest[
                np.minimum(sizes, sizes.sum() - sizes)[largest] >= _FEWEST_MEMBERS
            ]:
                share = sizes[number] / sizes.sum()
                columns.append(np.where(classes < 0, 0, (classes == number) - share))
        size = len(attributes[0].values)
        # With more rows, the margin covers what a reader's trees gain over the quick ones.
        self._grows_deep_trees = size <= _FEW_ROWS and not is_rough
        self._columns = np.array(columns, np.float32).reshape(-1, size).T
        # Members of small classes come first, so that they are among those that are scored.
        rarity = np.abs(self._columns).max(axis=1, initial=0) + 1e-3
        self._order = np.argsort(generator.exponential(size=size) / rarity)
        self._scored = min(size, _SCORED_ROWS, max(_PAIRS // size, _FEWEST_SCORED))
        generator.shuffle(self._order[: self._scored])
        self._columns = self._columns[self._order]
        self._folds, self._members = np.arange(size) % _FOLDS, self._columns[: self._scored] > 0

    def telling_pairs(self, x: np.ndarray) -> np.ndarray:
        if self._members.size == 0:
            return np.zeros((0, 2), int)
        return telling_pairs(x[self._order[: self._scored]], self._members)

    def __call__(
        self,
        x: np.ndarray,
        seen_as: np.ndarray | None = None,
        is_lost: Callable[[Findings], bool] = lambda _: False,
    ) -> Findings:
        """Trees also look along the axes that ``seen_as`` maps ``x`` to. The slow probes are
        left out if the others show that ``x`` is lost."""
        if self._columns.size == 0:
            return Findings({}, np.zeros(0))
        x, scores = x[self._order], {}
        x -= x.mean(axis=0)
        white = geometry.whitened(x)
        for name, view in (("raw", x), ("whitened", white)):
            near = nearest(view[: self._scored], view, min(_NEIGHBOURS[-1], len(x) // 2))
            for k in _NEIGHBOURS:
                scores[f"neighbours {k} {name}"] = self._columns[near[:, :k]].mean(axis=1).round(6)
            scores[f"features {name}"] = self._random_features(view[: self._scored])
        scores["linear"], scores["second moments"] = self._moments(white[:, :_MOST_AXES])
        shown = x[: self._scored] if seen_as is None else x[: self._scored] @ seen_as
        scores["channels"] = self._histograms(shown)
        found, seed = self._findings(scores), int(self._generator.integers(2**31))
        if is_lost(found):
            return found
        slow = {"trees": self._trees(np.hstack([shown, white[: self._scored]]), seed)}
        if found.excess(_NEARLY_CLEAN) <= 0:
            slow["cubic"] = self._cubic(geometry.unit(white[: self._scored]))
            slow["pairs"] = scores_of_best_pair(shown, self._members, self._folds[: len(shown)] % 3)
        found = self._with(found, slow)
        if self._grows_deep_trees and found.excess(_NEARLY_CLEAN) <= 0 and not is_lost(found):
            return self._with(found, {"deep trees": self._deep_trees(shown, seed)})
        return found

    def _with(self, found: Findings, scores: dict[str, np.ndarray]) -> Findings:
        return Findings(found.offsets | self._findings(scores).offsets, found.spreads)

    def _random_features(self, x: np.ndarray) -> np.ndarray:
        first, second = x[self._generator.integers(len(x), size=(2, _FEATURES))]
        features = x @ geometry.unit(first - second).T
        features = np.maximum(features - features[self._generator.integers(len(x))], 0)
        features = (features - features.mean(axis=0)) / features.std(axis=0).clip(min=1e-12)
        columns, folds = self._columns[: len(x)], self._folds[: len(x)]
        gram, products = features.T @ features, features.T @ columns
        scores = np.empty(columns.shape)
        for rows in geometry.members(folds):
            own = features[rows]
            targets = products - own.T @ columns[rows]
            scores[rows] = own @ geometry.ridge_solution(gram - own.T @ own, _FEATURES, targets)
        return scores

    def _moments(self, white: np.ndarray) -> np.ndarray:
        """How far a row lies along the other folds' difference in means, and in second moments."""
        scores = np.empty((2, self._scored, self._columns.shape[1]))
        folds, padded = (
            geometry.members(self._folds),
            np.pad(white, ((0, 0), (0, 1)), constant_values=1),
        )
        for number, column in enumerate(self._columns.T):
            sums = np.stack([(padded[rows].T * column[rows]) @ padded[rows] for rows in folds])
            for rows, others in zip(folds, sums.sum(axis=0) - sums, strict=True):
                tested = rows[rows < self._scored]
                own = white[tested]
                scores[0, tested, number] = own @ others[-1, :-1]
                scores[1, tested, number] = np.einsum("ij,ij->i", own @ others[:-1, :-1], own)
        return scores

    def _cubic(self, directions: np.ndarray) -> np.ndarray:
        """Ridge regression on all products of up to three channels. It finds what is left between
        the features that were matched, which is most where the rows' lengths vary widely."""
        kernel = (directions @ directions.T + 1) / 2
        kernel *= kernel * kernel
        columns, thirds = self._columns[: len(kernel)], self._folds[: len(kernel)] % 3
        scores = np.empty(columns.shape)
        for third in range(3):
            tested, taught = np.flatnonzero(thirds == third), np.flatnonzero(thirds != third)
            system = kernel[np.ix_(taught, taught)]
            weights = geometry.ridge_solution(system, _CUBIC_RIDGE, columns[taught])
            scores[tested] = kernel[np.ix_(tested, taught)] @ weights
        return scores

    def _histograms(self, x: np.ndarray) -> np.ndarray:
        """The sum, over the channels, of how the other folds lean within a row's bin."""
        bins = (rankdata(x, "min", axis=0) - 1) * _BINS // len(x) + _BINS * np.arange(x.shape[1])
        starts, shape = np.arange(0, x.size + 1, x.shape[1]), (len(x), _BINS * x.shape[1])
        held = scipy.sparse.csr_array((np.ones(x.size), bins.ravel().astype(int), starts), shape)
        columns = self._columns[: len(x)]
        sums, scores = held.T @ columns, np.empty(columns.shape)
        for rows in geometry.members(self._folds[: len(x)]):
            scores[rows] = held[rows] @ (sums - held[rows].T @ columns[rows])
        return scores

    def _trees(self, x: np.ndarray, seed: int) -> np.ndarray:
        columns = self._columns[: len(x)]
        scores, y = np.empty(columns.shape), columns[:, 0] if columns.shape[1] == 1 else columns

        def score(half: np.ndarray) -> None:
            forest = ExtraTreesRegressor(
                _TREES, min_samples_leaf=5, max_features="sqrt", random_state=seed
            )
            forest.fit(np.asfortranarray(x[~half]), y[~half])
            scores[half] = forest.predict(x[half]).reshape(half.sum(), -1)

        thread_map(score, (self._folds[: len(x)] % 2 == side for side in (0, 1)))
        return scores

    def _deep_trees(self, x: np.ndarray, seed: int) -> np.ndarray:
        """They find small patches along the channels. A row is scored by those that lacked it."""
        forest = ExtraTreesRegressor(
            _DEEP_TREES,
            min_samples_leaf=2,
            max_features=min(_SPLIT_CHOICES, x.shape[1]),
            bootstrap=True,
            oob_score=True,
            random_state=seed,
        )
        return forest.fit(x, self._columns.squeeze()).oob_prediction_.reshape(len(x), -1)

    def _findings(self, scores: dict[str, np.ndarray]) -> Findings:
        """Rows are ranked within their fold, and only where their attribute is known."""
        table = np.stack(list(scores.values()), axis=2)
        offsets, information = np.zeros(table.shape[1:]), np.full(table.shape[1], 1e-9)
        for rows in geometry.members(self._folds[: self._scored]):
            for number, column in enumerate(self._columns[rows].T):
                known, inside = rows[column != 0], column[column != 0] > 0
                places = rankdata(table[known, number], axis=0) / (len(known) + 1) - 0.5
                offsets[number] += places[inside].sum(axis=0)
                information[number] += inside.sum() * (~inside).sum() / (len(known) + 1)
        if len(information) > 1:  # a slight lean of all classes is no chance either
            offsets = np.vstack([offsets, offsets.sum(axis=0)])
            information = np.append(information, information.sum())
        by_probe = dict(zip(scores, offsets.T / information, strict=True))
        return Findings(by_probe, np.sqrt(1 / (6 * information)))
