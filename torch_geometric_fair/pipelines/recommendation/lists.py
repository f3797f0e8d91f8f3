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
from torch_geometric_fair.metrics.links.top_targets import dot_products
from torch_geometric_fair.mixing.lists import Balance, Balancer
from torch_geometric_fair.mixing.remove import classes_and_cells
from torch_geometric_fair.mixing.secret import Secret
from torch_geometric_fair.pipelines.recommendation.training import Vectors
from torch_geometric_fair.settings.audit import LIMIT
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, column_lengths, with_loops


class Lists:
    def __init__(self, ratings: Ratings, kept: np.ndarray, final: Vectors, settings: Any) -> None:
        data = ratings.data
        self._is_one_sided, self._final = data.is_one_sided, final
        self._train = data.pairs(data.liked[:, kept])
        held, disliked = data.pairs(data.liked[:, ~kept]), data.pairs(data.disliked)
        seen_in_test = self._train + (with_loops(disliked) if data.is_one_sided else disliked)
        self._liked = self._train + held

        groups = {
            each.name: groups_of(each.padded(data.shape[0])) for each in ratings.nodes.attributes
        }
        shown = {name: dict(each.members()) for name, each in groups.items()}
        shown = shown if data.is_one_sided else ratings.item_groups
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

    def balanced(
        self,
        tested: Vectors,
        final: Vectors,
        plain: Tensor,
        attributes: list[Attribute],
        limit: float,
    ) -> list[Vectors]:
        """``plain`` and ``attributes`` have a row for each source with an edge."""
        secret, is_known = Secret(self.auditor.seed, plain.numpy()), any_known(attributes).numpy()
        classes, _ = classes_and_cells(plain.numpy(), attributes, secret)
        auditor, linked = self.auditor, np.flatnonzero(final.linked_sources)

        def balancer(vectors: Vectors, seen: Pairs) -> Balancer:
            sides = vectors.sources[linked], vectors.targets, vectors.linked_targets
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

        balance, plan = balancer(final, auditor.seen).search(min(limit, LIMIT))
        # The tested lists repeat the choice that was made for the written ones.
        first = balance if tested is final else balancer(tested, auditor.seen_in_test).fitted(plan)
        return [applied(first, tested), applied(balance, final)]

    def of_model(self, tested: Vectors, final: Vectors) -> ListStudy:
        first, second = (
            Ranker(
                dot_products(each.sources, each.targets),
                each.linked_targets,
                offsets=each.offsets,
                withheld=each.withheld,
            )
            for each in (tested, final)
        )
        study = self.auditor.study(first, second, self._final.linked_sources)
        if self._is_one_sided and study.test:
            study.test |= self.auditor.pair_scores(tested.sources, tested.targets)
        return study

    def of_baselines(self, tested: Vectors) -> dict[str, ListStudy]:
        stages = (self._train, tested.linked_targets), (self._liked, self._final.linked_targets)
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
        hopeless = int(column_lengths(self.auditor.test)[~tested.linked_targets].sum())
        note = f"{hopeless:,} test edges lead to a target that training never saw, and are misses."
        return [note] if hopeless else []


def _by_popularity(counts: np.ndarray) -> dict[str, np.ndarray]:
    top = np.argsort(-counts, kind="stable")[: -(-np.count_nonzero(counts) // 5)]
    is_top = np.isin(np.arange(len(counts)), top)
    return {"top fifth": is_top, "the rest": ~is_top}
