"""A recommender's lists beside those of its twin without removal, and of two baselines."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from torch_geometric_fair.audit.lists.study import MOST_SOURCES, ListAuditor, ListStudy, Ranker
from torch_geometric_fair.inputs.interactions import Ratings
from torch_geometric_fair.metadata.attributes import Attribute, any_known
from torch_geometric_fair.metadata.groups import groups_of
from torch_geometric_fair.metrics.links import baselines
from torch_geometric_fair.metrics.links.list_metrics import source_scores
from torch_geometric_fair.mixing.lists import Balance, Balancer
from torch_geometric_fair.mixing.remove import classes_and_cells
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.pipelines.recommendation import items
from torch_geometric_fair.pipelines.recommendation.vectors import Vectors
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.utils.pairs import (
    Pairs,
    as_pairs,
    column_lengths,
    row_lengths,
    with_loops,
)
from torch_geometric_fair.utils.stages import announce

_TURNS = 3


class Lists:
    def __init__(self, ratings: Ratings, kept: np.ndarray, final: Vectors, settings: Any) -> None:
        data = ratings.data
        self._is_one_sided, self._final = data.is_one_sided, final
        self._floors = ratings.items.floors
        self._train = data.pairs(data.liked[:, kept])
        held, disliked = data.pairs(data.liked[:, ~kept]), data.pairs(data.disliked)
        seen_in_test = self._train + (with_loops(disliked) if data.is_one_sided else disliked)
        self._liked = self._train + held
        self.edges = [self._train, self._liked]  # of the tested and of the exported model

        groups = {
            each.name: groups_of(each.padded(data.shape[0])) for each in ratings.nodes.attributes
        }
        shown = {name: dict(each.members()) for name, each in groups.items()}
        shown = shown if data.is_one_sided else ratings.items.groups
        shown = {"popularity": _by_popularity(column_lengths(self._liked))} | shown
        self.auditor = ListAuditor(
            held if data.test is None else data.pairs(data.test),
            seen_in_test,
            seen_in_test + held,
            groups,
            shown,
            data.is_one_sided,
            settings.top,
            settings.seed,
        )

    def floored(self, tested: Vectors, final: Vectors) -> tuple[Vectors, Vectors]:
        """With the bonuses that give the written lists their least shares of exposure."""
        bonuses = items.bonuses(final, self._floors, self.auditor)
        first = items.lifted(tested, bonuses)
        return first, first if tested is final else items.lifted(final, bonuses)

    def with_floors(
        self, report: Report, unlifted: tuple[Vectors, Vectors], tested: Vectors, final: Vectors
    ) -> Report:
        if not self._floors:
            return report
        shares = [items.shares(each, self._floors, self.auditor) for each in (unlifted[1], final)]
        ndcgs = [self._ndcg(unlifted[0]), self._ndcg(tested)] if self.auditor.test.nnz else None
        return items.with_floors(report, self._floors, shares, ndcgs)

    def balanced(
        self,
        tested: Vectors,
        final: Vectors,
        plain: Tensor,
        attributes: list[Attribute],
        limit: float,
    ) -> tuple[Vectors, Vectors]:
        """``plain`` and ``attributes`` have a row for each source with an edge. Balancing can break
        a floor, and a floor the balance, so they take turns."""
        announce("Balancing the lists")
        secret, is_known = Secret(self.auditor.seed, plain.numpy()), any_known(attributes).numpy()
        classes, _ = classes_and_cells(plain.numpy(), attributes, secret)
        auditor, linked = self.auditor, np.flatnonzero(final.linked_sources)

        def balancer(vectors: Vectors, seen: Pairs) -> Balancer:
            sides = vectors.sources[linked], vectors.targets, vectors.suggestible
            k, secret = min(auditor.k, seen.shape[1]), Secret(auditor.seed, classes, seen.indices)
            return Balancer(*sides, seen[linked], classes, is_known, k, secret)

        def applied(balance: Balance, vectors: Vectors) -> Vectors:
            offsets, (rows, columns) = balance.offsets, balance.withheld.tocoo().coords
            if offsets:
                groups = np.full(len(final.sources), offsets.tables.shape[1] - 1)
                groups[linked] = offsets.groups
                offsets = offsets._replace(groups=groups)
            withheld = as_pairs(np.stack([linked[rows], columns]), auditor.seen.shape)
            return replace(vectors, offsets=offsets, withheld=withheld)

        is_one = tested is final
        for _ in range(_TURNS):
            balance, plan = balancer(final, auditor.seen).search(min(limit, LIMIT))
            # The tested lists repeat the choice that was made for the written ones.
            first = balance if is_one else balancer(tested, auditor.seen_in_test).fitted(plan)
            tested, final = self.floored(applied(first, tested), written := applied(balance, final))
            if final is written:
                break
        return tested, final

    def of_model(self, tested: Vectors, final: Vectors) -> ListStudy:
        study = self.auditor.study(tested.ranker, final.ranker, self._final.linked_sources)
        if self._is_one_sided and study.test:
            study.test |= self.auditor.pair_scores(tested.sources, tested.targets)
        return study

    def _ndcg(self, tested: Vectors) -> float:
        rows = np.flatnonzero(row_lengths(self.auditor.test))
        lists = tested.ranker.lists(rows, self.auditor.seen_in_test, self.auditor.k)
        return float(source_scores(lists, self.auditor.test[rows])[1].mean())

    def of_baselines(self, tested: Vectors) -> dict[str, ListStudy]:
        stages = (self._train, tested.suggestible), (self._liked, self._final.suggestible)
        most = min(baselines.affordable_sources(self._liked, self._is_one_sided), MOST_SOURCES)
        rankers = {
            "most_popular": [Ranker(baselines.most_popular(pairs), ok) for pairs, ok in stages],
            "common_neighbours": [
                Ranker(baselines.common_neighbours(pairs, self._is_one_sided), ok, most)
                for pairs, ok in stages
            ],
        }
        return {
            name: self.auditor.study(first, second, self._final.linked_sources)
            for name, (first, second) in rankers.items()
        }

    def notes(self, tested: Vectors) -> list[str]:
        hopeless = int(column_lengths(self.auditor.test)[~tested.suggestible].sum())
        note = f"{hopeless:,} test edges lead to a target that cannot be suggested, and are misses."
        return [note] if hopeless else []


def _by_popularity(counts: np.ndarray) -> dict[str, np.ndarray]:
    top = np.argsort(-counts, kind="stable")[: -(-np.count_nonzero(counts) // 5)]
    is_top = np.isin(np.arange(len(counts)), top)
    return {"top fifth": is_top, "the rest": ~is_top}
