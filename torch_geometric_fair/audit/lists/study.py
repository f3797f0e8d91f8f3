"""Everything that is measured on one way to rank targets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from torch_geometric_fair.metadata.groups import FEWEST_SHOWN, Groups
from torch_geometric_fair.metrics import dyadic_parity
from torch_geometric_fair.metrics.intervals import Estimate, auc_with_influence, difference_interval
from torch_geometric_fair.metrics.links import list_metrics as measures
from torch_geometric_fair.metrics.links.list_leakage import read_by_group
from torch_geometric_fair.metrics.links.offsets import Offsets, lists_with
from torch_geometric_fair.metrics.links.top_targets import Tiles
from torch_geometric_fair.utils.pairs import Pairs, contains, row_lengths
from torch_geometric_fair.utils.stages import announce

STANDARD_LENGTH = 20
UNKNOWN = "(unknown)"
MOST_SOURCES = 10_000
_MOST_PAIRS, _BLOCK_SCORES = 100_000, 2**23


@dataclass(frozen=True)
class Ranker:
    tiles: Tiles
    allowed: np.ndarray
    most_sources: int = MOST_SOURCES
    offsets: Offsets | None = None
    withheld: Pairs | None = None

    def lists(self, rows: np.ndarray, seen: Pairs, k: int) -> np.ndarray:
        block = min(max(_BLOCK_SCORES // max(seen.shape), 1), 128)
        seen = seen if self.withheld is None else seen + self.withheld
        return lists_with(
            self.offsets, self.tiles, rows, seen, k, self.allowed, block
        ).targets.numpy()


@dataclass(frozen=True)
class GivenLists:
    """Those of another system, with a row for each source."""

    targets: np.ndarray
    allowed: np.ndarray
    most_sources: int = 10 * MOST_SOURCES

    def lists(self, rows: np.ndarray, seen: Pairs, k: int) -> np.ndarray:
        return np.pad(self.targets[rows], ((0, 0), (0, k)), constant_values=-1)[:, :k]


Lister = Ranker | GivenLists


@dataclass
class ListStudy:
    """The figures are plain, for ``report.json``."""

    lists: dict[str, Any]
    test: dict[str, Any] | None = None
    ndcg: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the tested sources

    def to_dict(self) -> dict[str, Any]:
        return {"test": self.test, "lists": self.lists}


@dataclass(frozen=True)
class ListAuditor:
    """Measures any number of rankers in the same way, on the same sources."""

    test: Pairs
    seen_in_test: Pairs
    seen: Pairs  # what the final lists leave out
    groups: dict[str, Groups]
    target_groups: dict[str, dict[Any, np.ndarray]]  # masks, which may overlap
    is_one_sided: bool
    k: int
    seed: int

    def study(self, tested: Lister, final: Lister, sources: np.ndarray) -> ListStudy:
        """``final`` makes the lists that people get, which are looked at for the ``sources``."""
        announce("Measuring the lists")
        rows = self._sample(sources)[: final.most_sources]
        study = ListStudy(self._shown(final, rows))
        if len(rows := self._tested[: tested.most_sources]):
            lists = tested.lists(rows, self.seen_in_test, max(self.k, STANDARD_LENGTH))
            study.test = {"sources": len(rows), "intervals": {}}
            for k in sorted({self.k, STANDARD_LENGTH}):
                recall, ndcg = measures.source_scores(lists[:, :k], self.test[rows])
                for name in ("ndcg", "recall"):
                    mean = measures.mean_scores(recall, ndcg)[name]
                    study.test[f"{name}@{k}"] = mean["value"]
                    study.test["intervals"][f"{name}@{k}"] = mean
            recall, study.ndcg = measures.source_scores(lists[:, : self.k], self.test[rows])
            study.test["groups"] = {
                name: measures.scores_by_group(recall, study.ndcg, _shown_of(groups, rows))
                for name, groups in self.groups.items()
            }
        return study

    def cost(self, before: ListStudy, after: ListStudy) -> list[dict[str, Any]]:
        """NDCG before and after, for all and for each group. Each source is its own control."""
        rows = self._tested[: len(after.ndcg)]
        parts: list[tuple[Any, Any, np.ndarray]] = [(None, None, np.full(len(rows), True))]
        for name, groups in self.groups.items():
            parts += [(name, *each) for each in _shown_of(groups, rows).members()]
            if (is_unknown := groups.codes[rows] < 0).sum() >= FEWEST_SHOWN:
                parts.append((name, UNKNOWN, is_unknown))
        return [
            {
                "attribute": name,
                "group": label,
                "sources": int(members.sum()),
                "before": float(before.ndcg[members].mean()),
                "after": float(after.ndcg[members].mean()),
                "change": vars(difference_interval((after.ndcg - before.ndcg)[members])),
            }
            for name, label, members in parts
            if members.any()
        ]

    def pair_scores(self, sources: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """On one side: test edges against as many unlinked pairs, by the sigmoid of their score."""
        generator, edges = np.random.default_rng(self.seed), np.stack(self.test.tocoo().coords)
        edges = generator.permutation(edges[:, edges[0] < edges[1]], axis=1)[:, :_MOST_PAIRS]
        others = generator.choice(
            np.flatnonzero(row_lengths(self.seen) > 1), (2, 4 * edges.shape[1])
        )
        is_linked = contains(self.seen, *others) | contains(self.test, *others)
        pairs = np.hstack([edges, others[:, ~is_linked][:, : edges.shape[1]]])
        if pairs.size == edges.size:
            return {}
        scores = np.einsum("eij,eij->i", sources[pairs], targets[pairs[::-1]], dtype=float) / 2
        gaps = {}
        for name, groups in self.groups.items():
            ends = groups.codes[pairs]
            if len(np.unique((ends[0] == ends[1])[ends.min(axis=0) >= 0])) == 2:
                gaps[name] = dyadic_parity(expit(scores), pairs, groups.codes)
        auc = auc_with_influence(scores, np.arange(len(scores)) < edges.shape[1])[0]
        return {"link_auc": auc, "dyadic_parity": gaps}

    @property
    def _tested(self) -> np.ndarray:
        return self._sample(row_lengths(self.test) > 0)

    def _sample(self, sources: np.ndarray) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(sources))

    def _among(self, name: str, allowed: np.ndarray) -> Groups:
        return Groups(np.where(allowed, self.groups[name].codes, -1), self.groups[name].labels)

    def _shown(self, ranker: Lister, rows: np.ndarray) -> dict[str, Any]:
        lists = ranker.lists(rows, self.seen, self.k)
        own = {name: groups.select(rows) for name, groups in self.groups.items()}
        aucs, worst = probed(lists, own, self.seed)
        shown = {
            name: {
                label: mask & ranker.allowed
                for label, mask in each.items()
                if (mask & ranker.allowed).sum() >= FEWEST_SHOWN
            }
            for name, each in self.target_groups.items()
        }
        return {
            "sources": len(rows),
            "coverage": measures.coverage(lists, int(ranker.allowed.sum())),
            "top_share": measures.top_share(lists, int(ranker.allowed.sum())),
            "probe_auc": aucs,
            "worst_group": worst,
            "same_group": {
                name: measures.same_group(lists, each, self._among(name, ranker.allowed))
                for name, each in own.items()
                if self.is_one_sided
            },
            "exposure": {
                name: measures.exposure(lists, each) for name, each in shown.items() if each
            },
        }


def probed(
    lists: np.ndarray, groups: dict[str, Groups], seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """For each attribute, the probe's AUC, and the group that it reads best."""
    probes = {name: read_by_group(lists, each.codes, seed) for name, each in groups.items()}
    means = {name: each.pop(None, None) for name, each in probes.items()}
    worst = {name: _worst(each, groups[name]) for name, each in probes.items()}
    return {name: each and vars(each) for name, each in means.items()}, worst


def _worst(readings: dict[Any, Estimate], groups: Groups) -> dict[str, Any] | None:
    """Of the groups that are read beyond chance, the one that is read best."""
    sure = [code for code, each in readings.items() if each.low > 0.5]
    code = max(sure, key=lambda each: readings[each].value, default=None)
    return None if code is None else {"group": groups.labels[code], **vars(readings[code])}


def _shown_of(groups: Groups, rows: np.ndarray) -> Groups:
    return groups.select(rows).without_small()
