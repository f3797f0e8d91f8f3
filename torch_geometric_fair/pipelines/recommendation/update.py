"""``recommend --from``: where an update starts, and what two releases reveal together."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from torch_geometric_fair.audit.study import Auditor
from torch_geometric_fair.inputs.interactions import Interactions, Ratings
from torch_geometric_fair.io.ids import positions
from torch_geometric_fair.metadata.attributes import Attribute
from torch_geometric_fair.mixing.check import Check, Findings
from torch_geometric_fair.mixing.geometry import units
from torch_geometric_fair.mixing.remove import Removal
from torch_geometric_fair.nn import Recommender
from torch_geometric_fair.nn.embedding.fold_in import fitted_map, summaries
from torch_geometric_fair.pipelines.recommendation.newcomers import reading
from torch_geometric_fair.reporting.report import Report
from torch_geometric_fair.settings.recommend import RecommendSettings
from torch_geometric_fair.utils.errors import InputError
from torch_geometric_fair.utils.pairs import Pairs, as_pairs, contains

_PADDING = 800
_TRIES = 3


def agreed(ratings: Ratings, settings: RecommendSettings) -> RecommendSettings:
    """The settings with those of the earlier model, whose removal an update must not undo."""
    model, data = ratings.earlier, ratings.data
    if model is None:
        return settings
    if model.seen is None or model.target_vectors is None:
        raise InputError("--from needs the model's .private.safetensors file beside it")
    if model.is_one_sided != data.is_one_sided:
        raise InputError("the model of --from and the edges differ in their number of sides")
    dim = model.learned + (
        not data.is_one_sided and (model.learned > 1 or "popularity" in model.recipe)
    )
    if settings.dim not in (None, dim):
        raise InputError(f"--from has --dim {dim}, which cannot change; leave it out")
    named = {each.name.casefold() for each in ratings.nodes.attributes}
    lost = [repr(name) for name in model.recipe.get("removed", ()) if name.casefold() not in named]
    if lost or (model.groups is not None and not named):
        raise InputError(
            f"the model of --from was cleaned of {', '.join(lost) or 'an attribute'}, which an "
            "update would bring back; pass --nodes and --sensitive"
        )
    return settings.with_defaults(dim=dim, regularization=model.recipe.get("regularization"))


class Earlier:
    """A saved model, joined to the nodes of the new data that have a row in the table."""

    def __init__(self, model: Recommender, data: Interactions, has_row: list[np.ndarray]) -> None:
        assert model.seen is not None
        assert model.target_vectors is not None
        sides = (data.source_ids, model.sources), (data.target_ids, model.targets)
        self.model, self._rows = model, [positions(a, pl.Series(b)) for a, b in sides]
        self._seen = as_pairs(model.seen, (len(model.sources), len(model.targets)))
        self._vectors, self._is_old = [], []
        for rows, kept, vectors in zip(
            self._rows, has_row, (model.source_vectors, model.target_vectors), strict=True
        ):
            own = vectors.float()[rows[kept]]
            was_trained = own.any(dim=1) & (own != model.newcomer).any(dim=1)
            self._vectors.append(own[:, : model.learned].numpy())
            self._is_old.append((rows[kept] >= 0) & was_trained.numpy())
        if not all(each.any() for each in self._is_old):
            raise InputError("the edges share no source, or no target, with the model of --from")
        if data.test is not None and (count := self.has_seen(data.test).sum()):
            raise InputError(
                f"the model of --from has seen {count:,} edges of --test; test on later edges"
            )

    def has_seen(self, index: np.ndarray) -> np.ndarray:
        sources, targets = self._rows[0][index[0]], self._rows[1][index[1]]
        return contains(self._seen, sources.clip(min=0), targets) & (sources >= 0)

    def start(self, pairs: Pairs) -> Tensor:
        """Old nodes as they were. New ones lie where old ones with such partners do."""
        sides = [x * is_old[:, None] for x, is_old in zip(self._vectors, self._is_old, strict=True)]
        placed = []
        for side, edges in enumerate((pairs[:, self._is_old[1]], pairs.T.tocsr())):
            partners = sides[0] if side else sides[1][self._is_old[1]]
            inputs, is_old = summaries(edges, partners), self._is_old[side]
            placed.append(inputs @ fitted_map(inputs[is_old], sides[side][is_old]))
            sides[side][~is_old] = placed[side][~is_old]
        self._as_if_new = torch.from_numpy(placed[0])
        return torch.from_numpy(np.vstack(sides))

    def cleaned(
        self, removal: Removal, sources: Tensor, attributes: list[Attribute]
    ) -> tuple[Tensor, Removal]:
        """The new and the old by themselves, since a leak of one looks small among all. Cleaning
        the old again would move them by their group, which a comparison of the releases shows. So
        if they were clean, only their moves are cleaned, or else they stay where they were."""
        sources = self._with_new_cleaned(removal, sources, attributes)
        before, is_old = torch.from_numpy(self._vectors[0]), self.is_old
        anew = replace(removal, may_go_on=True)

        def found(z: Tensor, rows: Tensor) -> Findings:
            check = Check([a.select(rows) for a in attributes], np.random.default_rng(removal.seed))
            return check((z[rows] / units(z[rows])).numpy())

        was_clean = bool(self.model.recipe.get("removed"))
        was_clean = was_clean and found(before, is_old).excess(removal.limit) <= 0
        with suppress(InputError):  # the old ones' attribute may be unknown, or constant
            if was_clean:
                moved = before + anew(sources - before, attributes, is_old)[0]
                moved = moved if found(moved, is_old).shows_at_most(removal.limit) else before
                sources = torch.where(is_old[:, None], moved, sources)
            else:
                sources = anew(sources, attributes, is_old)[0]
        if removal.is_provable:
            return removal(sources, attributes)
        for tries_left in reversed(range(_TRIES if was_clean and not is_old.all() else 1)):
            whole = found(sources, torch.ones_like(is_old))
            if whole.shows_at_most(removal.limit) or (
                was_clean and whole.excess(removal.limit) <= 0
            ):
                return sources, replace(removal, may_go_on=False)
            if tries_left:  # the new ones move as they would among all
                sources = torch.where(is_old[:, None], sources, anew(sources, attributes)[0])
        return removal(sources, attributes)

    def _with_new_cleaned(
        self, removal: Removal, sources: Tensor, attributes: list[Attribute]
    ) -> Tensor:
        """Where they are few, old sources go along, placed as if they were new."""
        new, old = (each.nonzero()[:, 0] for each in (~self.is_old, self.is_old))
        if len(new) == 0:
            return sources
        old = old[torch.from_numpy(np.random.default_rng(removal.seed).permutation(len(old)))]
        old = old[: _PADDING * (len(new) < _PADDING // 4)]
        pool, rows = torch.cat([sources[new], self._as_if_new[old]]), torch.cat([new, old])
        with suppress(InputError):
            own = [each.select(rows) for each in attributes]
            moved = replace(removal, may_go_on=True)(pool, own)[0]
            return sources.index_put((new,), moved[: len(new)])
        return sources

    @property
    def is_old(self) -> Tensor:
        return torch.from_numpy(self._is_old[0])

    def reported(self, report: Report, sources: Tensor, auditor: Auditor) -> Report:
        before, is_old = torch.from_numpy(self._vectors[0]), self.is_old
        cosine = float(torch.cosine_similarity(before[is_old], sources[is_old]).median())
        figures: dict[str, Any] = {"old_sources": int(is_old.sum()), "median_cosine": cosine}
        figures |= {"new_sources": int((~is_old).sum())}
        figures |= {"new_targets": int((~self._is_old[1]).sum())}
        sentences = [
            "The update adds {new_sources:,} users and {new_targets:,} items, and old users "
            "keep a median cosine of {median_cosine:.2f}.".format(**figures)
        ]
        views = {
            "new": ("Among the new users", sources, ~is_old),
            "moves": ("From each old user's move between the releases", sources - before, is_old),
        }
        for key, (title, vectors, rows) in views.items() if auditor.attributes else ():
            study = auditor.study(vectors, rows=rows)
            figures[key] = study.to_dict()["leakage"]
            sentences.append(f"{title}, {reading(study)}.")
        dropped = len(self.model.sources) - int((self._rows[0] >= 0).sum())
        note = f"{dropped:,} users of the earlier model are not in the data, and are dropped."
        return report.extended(
            sentences=sentences, figures={"update": figures}, notes=[note] * bool(dropped)
        )
